package odps_test

import (
	"reflect"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/test/odpstest"
	"github.com/rowhaul/haul/odps"
	"github.com/rowhaul/haul/record"
)

func TestDescribeTellsCommentsDefaultsAndTheKey(t *testing.T) {
	s := odpstest.Start(t, "create table t (id bigint) partitioned by (pt string)")
	s.Inject(odpstest.Describe, odpstest.Always(odpstest.Rewrite(func([]byte) []byte {
		return []byte(`<Table><Comment>orders</Comment><Schema>{
			"columns": [{"name": "id", "type": "bigint", "comment": "number", "hasDefaultValue": true, "defaultValue": "7"}],
			"partitionKeys": [{"name": "pt", "type": "string"}], "Reserved": "{\"PrimaryKey\": [\"id\"]}"}</Schema></Table>`)
	}))...)
	schema, got, err := haul.Describe(t.Context(), odps.Reader{Service: service(s.Project), Table: "t"})
	must(t, err)
	want := record.Table{Comment: "orders", Indexes: []record.Index{{Columns: []string{"id", "pt"}, Primary: true, Unique: true}}}
	if !reflect.DeepEqual(got, want) || schema[0].Comment != "number" || schema[0].Native.Default != "7" {
		t.Errorf("got %+v and %+v", schema, got)
	}
}

package mysql_test

import (
	"strings"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/test/mysqltest"
	"github.com/rowhaul/haul/mysql"
	"github.com/rowhaul/haul/reader"
)

func TestTextThatMayBeBinaryIsNoDecimalForBit(t *testing.T) {
	for _, db := range []*mysqltest.DB{mysqltest.MySQL(t), mysqltest.MariaDB(t)} {
		db.Exec("CREATE TABLE t (b BIT(8))")
		for text, want := range map[string]string{"00000101": "", "010": "", "10000000": "", "101": "101", "00000001": "1", "00": "0", "012": "12"} {
			_, err := haul.Run(t.Context(), haul.Job{
				Reader: reader.Memory(haul.Schema{{Name: "b", Kind: haul.KindString}}, haul.Row(text)),
				Writer: mysql.Writer{DSN: db.DSN, Table: "t", Before: []string{"TRUNCATE t"}},
			})
			got := db.Value("SELECT COALESCE(MAX(b + 0), '') FROM t")
			if got != want || (want == "") != (err != nil && strings.Contains(err.Error(), "bad row")) {
				t.Errorf("%s: got %q, %v, want %q", text, got, err, want)
			}
		}
	}
}

package odps

import (
	"context"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/test/odpstest"
	"github.com/rowhaul/haul/reader"
)

// nearlyFull begins with a session that has room for two more blocks.
type nearlyFull struct{ Writer }

func (n nearlyFull) StartWriter(ctx context.Context, env haul.Env) (haul.WriteCloser, error) {
	started, err := n.Writer.StartWriter(ctx, env)
	if err != nil {
		return nil, err
	}
	t, err := started.(*writing).target(ctx, "", true)
	t.blocks = blocksPerSession - 2
	return started, err
}

func TestBlocksBeyondOneSessionOverwriteOnce(t *testing.T) {
	s := odpstest.Start(t, "create table t (id bigint)")
	s.Insert("t", "", odpstest.Row{int64(-1)})
	const rows = 5000
	_, err := haul.Run(t.Context(), haul.Job{
		Reader: reader.Generate(haul.Schema{{Name: "id"}}, rows, func(i int64, record haul.Record) { record[0] = haul.Long(i) }),
		Writer: nearlyFull{Writer{
			Service: Service{Endpoint: s.Endpoint, Project: s.Name, AccessID: s.AccessID, AccessKey: s.AccessKey},
			Table:   "t", Mode: Overwrite, BlockBytes: 8 << 10,
		}},
	})
	got := s.Rows("t")[""]
	if err != nil || len(got) != rows || s.Calls(odpstest.Commit) != 2 {
		t.Fatalf("%d rows in %d commits: %v", len(got), s.Calls(odpstest.Commit), err)
	}
	for i, row := range got {
		if row[0] != int64(i) {
			t.Fatalf("row %d is %v", i, row)
		}
	}
}

package odpstest

import (
	"bytes"
	_ "embed"
	"fmt"
	"os/exec"
	"testing"

	"github.com/rowhaul/haul/internal/test/testenv"
)

// EveryType is the columns of a table for [Project.PyODPS], with the partition column pt.
const EveryType = "(id bigint not null, ti tinyint, si smallint, i int, bi bigint, f float, d double, b boolean, " +
	"de decimal(38,18), s string, c char(4), vc varchar(4), bin binary, " +
	"day date, dt datetime, ts timestamp, ntz timestamp_ntz, j json, " +
	"a array<bigint>, m map<string,array<double>>, st struct<name:string,born:date,ok:boolean,raw:binary>) partitioned by (pt string)"

//go:embed pyodps.py
var script string

// PyODPS has the official Python client "upload" the rows that pyodps.py spells out to a partition
// of an [EveryType] table, or "compare" the partition with them. The encoding is raw, zlib or snappy.
func (p Project) PyODPS(t testing.TB, action, table, partition, encoding string) error {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), testenv.Get(t, "PYODPS"), "-c", script, action, table, partition, encoding)
	// Nothing is inherited, so the client has no other endpoint, proxy or credentials to find.
	cmd.Env = []string{
		"TZ=UTC", "HOME=" + t.TempDir(), "ODPS_ENDPOINT=" + p.Endpoint, "ODPS_TUNNEL_ENDPOINT=" + p.TunnelEndpoint,
		"PROJECT=" + p.Name, "ACCESS_ID=" + p.AccessID, "ACCESS_KEY=" + p.AccessKey,
	}
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("PyODPS could not %s: %w\n%s", action, err, bytes.TrimSpace(output))
	}
	return nil
}

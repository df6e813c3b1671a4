package datax_test

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/datax"
	"github.com/rowhaul/haul/internal/test/clickhousetest"
	"github.com/rowhaul/haul/internal/test/odpstest"
	"github.com/rowhaul/haul/internal/test/systemtest"
)

// States hold a hash of the identity, in which the first release spelt that a job file rounds.
func TestRoundingOfClickhouseMongoAndODPSNeedsRoundAndLeavesTheIdentity(t *testing.T) {
	for name, target := range map[string]func(*testing.T) (parameters, spelt string){
		"clickhousewriter": func(t *testing.T) (string, string) {
			db := clickhousetest.HTTP(t)
			db.Exec("CREATE TABLE t (n Int32) ENGINE = Log")
			return strings.Trim(clickhouseParameters(db, "t", ""), "{}"), `columns ["*"] cut fractions true empty as null true`
		},
		"mongodbwriter": func(t *testing.T) (string, string) {
			_, at := mongoFixture(t)
			return at + `, "column": [{"name": "n", "type": "int"}]`, `drop false delete none lenient true, "n" 16 false "" false`
		},
		"odpswriter": func(t *testing.T) (string, string) {
			s := odpstest.Start(t, "create table t (n bigint)")
			return fmt.Sprintf(`"odpsServer": %q, "project": %q, "accessId": %q, "accessKey": %q, "table": "t", "column": ["*"], "truncate": true`,
				s.Endpoint, s.Name, s.AccessID, s.AccessKey), `overwrite true round true empty as null false before [] after []`
		},
	} {
		t.Run(name, func(t *testing.T) {
			parameters, spelt := target(t)
			for _, round := range []string{"", `, "round": true`} {
				job := parseJob(t, jobText("streamreader", `{"sliceRecordCount": 1, "column": [{"type": "double", "value": "1.5"}]}`, name, "{"+parameters+round+"}"), datax.Options{}).Job
				if _, err := haul.Run(t.Context(), job); (err == nil) != (round != "") || err != nil && !errors.Is(err, haul.ErrInexact) {
					t.Errorf("with %q, the error is %v", round, err)
				}
				w, err := job.Streams[0].Writer.(haul.WriterStarter).StartWriter(t.Context(), haul.Env{Zone: time.UTC, Logger: slog.Default()})
				systemtest.Must(t, err)
				if identity := w.(haul.WriterWithTraits).WriterTraits().Identity; !strings.HasSuffix(identity, spelt) {
					t.Errorf("with %q, the identity is %s", round, identity)
				}
				systemtest.Must(t, w.Close(t.Context()))
			}
		})
	}
}

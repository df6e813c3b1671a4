//go:build linux

package chaos

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestTheChecksFailWhenAPromiseIsBroken(t *testing.T) {
	rewriteJob := func(old, replacement string) func(*play, []string, bool) []string {
		return func(p *play, args []string, _ bool) []string {
			path := filepath.Join(p.dir, "job.json")
			job, err := os.ReadFile(path)
			must(p.t, err)
			must(p.t, os.WriteFile(path, []byte(strings.Replace(string(job), old, replacement, 1)), 0o600))
			return args
		}
	}
	for _, c := range []struct {
		name     string
		target   *store
		fault    *fault
		sabotage func(*play, []string, bool) []string
		want     []string
	}{
		{"a reader that skips a row", sqLite, &fault{}, rewriteJob(`"column"`, `"where": "id <> 77", "column"`), []string{"lacks 1 rows", "3999 written"}},
		{"a writer that keeps old rows", localFiles, &fault{}, rewriteJob("truncate", "append"), []string{"has 30 too many"}},
		{"a rerun without --state", mysqlPlain, killInPublish, dropState, []string{"it left", "preSql, preSql", "still publishing"}},
		{"a writer that deletes first", localFiles, fullDisk, deleteOldFiles, []string{"30 old rows are gone"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			tr := strike(c.target, target, c.fault)
			tr.sabotage = c.sabotage
			p := tr.setUp(t, randomFor(t))
			if c.fault.strike == nil {
				p.strikeAt(0)
			} else if !p.strikeAt(1) {
				t.Skip("the fault missed")
			}
			_, err := p.judge()
			for _, want := range c.want {
				if err == nil || !strings.Contains(err.Error(), want) {
					t.Errorf("want %q, got %v", want, err)
				}
			}
		})
	}
}

func TestTheChecksFailWhenARefreshLeavesAGap(t *testing.T) {
	p := strike(sqLite, target, &fault{}).in(refresh).setUp(t, randomFor(t))
	must(t, p.checkOldOrNew())
	p.places[target].fill(p.want[:1])
	if err := p.checkOldOrNew(); err == nil {
		t.Error("old and new rows together pass")
	}
}

func dropState(_ *play, args []string, rerun bool) []string {
	if rerun {
		return args[:slices.Index(args, "--state")]
	}
	return args
}

func deleteOldFiles(p *play, args []string, _ bool) []string {
	f := p.places[target].(*folder)
	for _, name := range f.list(true) {
		must(p.t, os.Remove(filepath.Join(f.dir, name)))
	}
	return args
}

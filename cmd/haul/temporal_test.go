//go:build unix

package main

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/colinmarc/hdfs/v2"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/test/mysqltest"
	"github.com/rowhaul/haul/internal/test/testenv"
)

const (
	sourceRows  = 24_000
	sourceQuery = "SELECT id, v FROM source"
)

func TestWorkersAreLostWhileCopyingToATableWithNoKey(t *testing.T) {
	t.Parallel()
	db := mysqltest.MySQL(t)
	db.Exec("CREATE TABLE target (id INT, v VARCHAR(50))", "INSERT INTO target VALUES (0, 'old')", "CREATE TABLE done (n INT)")
	copyWithFaults(t, db, mysqlPlugin(db, "mysqlwriter", "target", `"preSql": ["DELETE FROM target"], "postSql": ["INSERT INTO done VALUES (1)"]`))
	wantSameRows(t, db.Rows("SELECT * FROM target"), db.Rows(sourceQuery))
	if got := db.Value("SELECT (SELECT COUNT(*) FROM done), (SELECT COUNT(*) FROM haul_markers_v1 WHERE run <> '(ended)')"); got != "1|0" {
		t.Errorf("the runs of postSql and the markers left are %s", got)
	}
}

func TestWorkersAreLostWhileCopyingToHDFS(t *testing.T) {
	t.Parallel()
	db, address, dir := mysqltest.MySQL(t), testenv.Get(t, "HDFS"), "/tmp/"+rand.Text()
	client, err := hdfs.New(address)
	must(t, err)
	t.Cleanup(func() { must(t, errors.Join(client.RemoveAll(dir), client.Close())) })
	copyWithFaults(t, db, fmt.Sprintf(`{"name": "hdfswriter", "parameter": {"defaultFS": "hdfs://%s", "path": %q, "fileName": "part", "fileType": "text",
		"writeMode": "append", "fieldDelimiter": "|", "column": [{"name": "id", "type": "int"}, {"name": "v", "type": "string"}]}}`, address, dir))

	entries, err := client.ReadDir(dir)
	must(t, err)
	var rows []string
	for _, entry := range entries {
		content, err := client.ReadFile(path.Join(dir, entry.Name())) // which fails for a staging folder
		must(t, err)
		rows = append(rows, strings.Split(strings.TrimSuffix(string(content), "\n"), "\n")...)
	}
	wantSameRows(t, rows, db.Rows(sourceQuery))
}

func wantSameRows(t *testing.T, got, want []string) {
	t.Helper()
	slices.Sort(got)
	slices.Sort(want)
	if len(want) != sourceRows || !slices.Equal(got, want) {
		t.Errorf("the target's %d rows are not the source's %d", len(got), len(want))
	}
}

func mysqlPlugin(db *mysqltest.DB, name, table, more string) string {
	return fmt.Sprintf(`{"name": %q, "parameter": {"username": %q, "password": "${env:DB_PASSWORD}", "column": ["id", "v"], %s,
		"connection": [{"table": [%q], "jdbcUrl": "jdbc:mysql://%s/%s"}]}}`, name, db.User, more, table, db.Addr, db.Name)
}

// copyWithFaults runs a job on three workers. In the middle of their splits, one worker and the
// client are killed, and another worker is frozen until the third has redone its split.
func copyWithFaults(t *testing.T, db *mysqltest.DB, writer string) {
	dir, server := install(t), []string{"--temporal", testenv.Get(t, "TEMPORAL"), "--config-file", os.DevNull}
	queued := slices.Concat(server, []string{"--task-queue", rand.Text()})
	db.Exec("CREATE TABLE source (id INT PRIMARY KEY, v VARCHAR(50)) SELECT n id, MD5(n) v FROM " + mysqltest.Series(sourceRows))
	job := fmt.Sprintf(`{"job": {"setting": {"speed": {"channel": 3, "record": 6000}, "splitRows": 4000}, "content": [{"reader": %s, "writer": %s}]}}`,
		mysqlPlugin(db, "mysqlreader", "source", `"splitPk": "id"`), writer)
	must(t, os.WriteFile(filepath.Join(dir, "job.json"), []byte(job), 0o666))

	var workers []*process
	for range 3 {
		w := start(t, dir, []string{"DB_PASSWORD=" + db.Password}, "worker", queued, "--slots", "1", "--metrics", "127.0.0.1:0", "--log-level", "debug")
		w.await(w.output, "Started Worker")
		workers = append(workers, w)
	}
	killed, frozen, healthy := workers[0], workers[1], workers[2]
	client := start(t, dir, nil, "run", queued, "--lost-after", "3s", "--verify", "job.json")
	id := client.await(client.output, `id=(\S+)`)
	for _, w := range []*process{killed, frozen} {
		w.await(w.metrics, `haul_rows_written_total\{name="job"\} [1-9]`)
	}
	must(t, errors.Join(killed.Process.Kill(), frozen.Process.Signal(syscall.SIGSTOP), client.Process.Kill()))
	for split := range 3 {
		healthy.await(func() string { return killed.output() + frozen.output() + healthy.output() }, fmt.Sprintf(`committed a split.* split=%d `, split))
	}
	must(t, frozen.Process.Signal(syscall.SIGCONT))

	attached := start(t, dir, nil, "attach", server, "--report", "report.json", id)
	if err := attached.Wait(); err != nil {
		t.Fatalf("%v\n%s\n%s\n%s", err, attached.output(), frozen.output(), healthy.output())
	}
	// Whatever the woken worker still does, it has done once it has stopped.
	for _, w := range []*process{frozen, healthy} {
		if err := errors.Join(w.Process.Signal(syscall.SIGTERM), w.Wait()); err != nil {
			t.Errorf("a worker ended with %v:\n%s", err, w.output())
		}
	}
	var report haul.Report
	text, err := os.ReadFile(filepath.Join(dir, "report.json"))
	must(t, errors.Join(err, json.Unmarshal(text, &report)))
	if report.Read != sourceRows || report.Written != sourceRows || report.Retries == 0 || !report.Streams[0].Verified {
		t.Errorf("%s", text)
	}
	t.Log(attached.output())
}

// process is a haul command that is killed when its test ends.
type process struct {
	*exec.Cmd
	t   *testing.T
	log string
}

func start(t *testing.T, dir string, env []string, command string, server []string, args ...string) *process {
	t.Helper()
	log, err := os.CreateTemp(dir, command)
	must(t, err)
	p := &process{exec.CommandContext(t.Context(), filepath.Join(dir, "haul"), slices.Concat([]string{command}, server, args)...), t, log.Name()}
	p.Dir, p.Env, p.Stdout, p.Stderr = dir, append([]string{"HOME=" + dir}, env...), log, log
	must(t, errors.Join(p.Start(), log.Close()))
	t.Cleanup(func() { _ = p.Wait() }) // it was killed, or has been waited for
	return p
}

func (p *process) output() string {
	text, err := os.ReadFile(p.log)
	must(p.t, err)
	return string(text)
}

func (p *process) metrics() string {
	response, err := http.Get(p.await(p.output, `url=(\S+)`))
	must(p.t, err)
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	must(p.t, err)
	return string(page)
}

// await returns the pattern's last group, once text has it.
func (p *process) await(text func() string, pattern string) string {
	p.t.Helper()
	for deadline := time.Now().Add(3 * time.Minute); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if match := regexp.MustCompile(pattern).FindStringSubmatch(text()); match != nil {
			return match[len(match)-1]
		}
	}
	p.t.Fatalf("%s never came:\n%s", pattern, p.output())
	return ""
}

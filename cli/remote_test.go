package cli_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rowhaul/haul/cli"
	"github.com/rowhaul/haul/datax"
	"github.com/rowhaul/haul/internal/test/testenv"
)

// transcript is the output of a command that is still running.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (s *transcript) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(p)
}

func (s *transcript) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

func find(t *testing.T, text, pattern string) string {
	t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(text)
	if match == nil {
		t.Fatalf("nothing matches %s in:\n%s", pattern, text)
	}
	return match[1]
}

// await returns the pattern's last group, once text has it.
func await(t *testing.T, text func() string, pattern string) string {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if match := regexp.MustCompile(pattern).FindStringSubmatch(text()); match != nil {
			return match[len(match)-1]
		}
	}
	t.Fatalf("%s never came:\n%s", pattern, text())
	return ""
}

// background runs a command until the test ends, or until interrupt, which returns its exit code.
// Only such a command has the variables SEVEN and SECRET.
func background(t *testing.T, args ...string) (output *transcript, interrupt func() int) {
	ctx, cancel := context.WithCancel(t.Context())
	output, code := new(transcript), make(chan int, 1)
	command := cli.Command{
		Readers: map[string]datax.ReaderPlugin{"listreader": listReader}, Stdout: output, Stderr: output,
		LookupEnv: func(name string) (string, bool) {
			value, set := map[string]string{"SEVEN": "7", "SECRET": `hunter"2`}[name]
			return value, set
		},
	}
	go func() { code <- command.Run(ctx, args...) }()
	interrupt = sync.OnceValue(func() int {
		cancel()
		return <-code
	})
	t.Cleanup(func() { interrupt() })
	return output, interrupt
}

// scraper reads the metrics that a command serves.
func scraper(t *testing.T, output *transcript) func() string {
	url := await(t, output.String, `url=(\S+)`)
	return func() string {
		response, err := http.Get(url)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		page, err := io.ReadAll(response.Body)
		if err != nil {
			t.Fatal(err)
		}
		return string(page)
	}
}

// withWorker starts one in a namespace that is not the default, and returns the flags that reach it.
func withWorker(t *testing.T) (remote func(command string, args ...string) []string, log *transcript) {
	server, queue := []string{"--temporal", testenv.Get(t, "TEMPORAL"), "--namespace", "other", "--config-file", os.DevNull}, rand.Text()
	remote = func(command string, args ...string) []string {
		if command != "attach" {
			args = append(args, "--task-queue", queue)
		}
		return append(append([]string{command}, server...), args...)
	}
	log, _ = background(t, remote("worker", "--rejects", "bad", "--metrics", "127.0.0.1:0")...)
	return remote, log
}

func quietJob(reader, setting string) string {
	return fmt.Sprintf(`{"job": {"setting": {%s}, "content": [{"reader": %s, "writer": {"name": "streamwriter", "parameter": {"print": false}}}]}}`, setting, reader)
}

const (
	threeValues = `{"name": "listreader", "parameter": {"values": [1, "${env:SEVEN}", "$word"]}}`
	manyRows    = `{"name": "streamreader", "parameter": {"sliceRecordCount": 900000, "column": [{"value": "x"}]}}`
)

func TestRunOnWorkers(t *testing.T) {
	inFolder(t, "job.json", quietJob(threeValues, `"speeed": 1, "errorLimit": {"record": 1}`), "limited.json", quietJob(threeValues, `"errorLimit": {"record": 0}`))
	remote, log := withWorker(t)

	report, summary := run(t, 0, remote("run", "-p", "-Dword=oops", "--report", "-", "job.json")...)
	wantText(t, summary, `unknown key`, `100%  3 rows`, `Copied 2 rows in`, `read 3, written 2, rejected 1; 1 of 1 split committed`)
	wantText(t, report, `"status": "succeeded"`, `"published": true`)
	rejects, err := os.ReadFile(filepath.Join("bad", find(t, summary, `1 bad row NOT COPIED; see (\S+) on the workers`)))
	if err != nil {
		t.Fatal(err)
	}
	wantText(t, string(rejects), `^\{.*"record":\["oops"\].*\}\n$`)
	wantText(t, scraper(t, log)(), `haul_rows_written_total\{name="job"\} 2\n`, `haul_splits_committed_total\{name="job"\} 1\n`)

	_, again := run(t, 0, remote("attach", find(t, summary, `id=(\S+)`))...)
	wantText(t, again, `Copied 2 rows in`)
	_, missing := run(t, 1, remote("attach", "nothing")...)
	wantText(t, missing, `not found`)

	_, failed := run(t, 1, remote("run", "-p", "-Dword=oops", "limited.json")...)
	wantText(t, failed, `The job failed after`, `haul: split 0: too many bad rows; .* log of the worker \d+@`)
	wantText(t, log.String(), `rejected the first: column n: .*oops`)
}

func TestInterruptCancelsARemoteJobForAllWhoFollowIt(t *testing.T) {
	inFolder(t, "job.json", quietJob(manyRows, `"speed": {"record": 100}`))
	remote, log := withWorker(t)
	first, interruptFirst := background(t, remote("run", "job.json")...)
	await(t, scraper(t, log), `haul_rows_read_total\{name="job"\} [1-9]`)
	second, interruptSecond := background(t, remote("run", "job.json")...)
	await(t, second.String, `running already`)

	if code := interruptSecond(); code != 1 {
		t.Errorf("exit code %d", code)
	}
	wantText(t, second.String(), `The job was cancelled after`, `read [1-9][\d,]*, written 0; 0 of 1 split`)
	await(t, first.String, `The job was cancelled after`)
	if interruptFirst() != 1 {
		t.Error("the first client succeeded")
	}
}

func TestJobsThatWorkersCannotRun(t *testing.T) {
	database := func(name, password, url string) string {
		return quietJob(fmt.Sprintf(`{"name": %q, "parameter": {"username": "u", "password": %q, "column": ["*"], "snapshot": %t,
			"connection": [{"table": ["t"], "jdbcUrl": [%q]}]}}`, name, password, name == "postgresqlreader", url), "")
	}
	unused := httptest.NewServer(nil)
	defer unused.Close()
	inFolder(t)
	remote, _ := withWorker(t)
	for want, job := range map[string]string{
		`parameter.password: holds a secret.*\$\{env:NAME\}`:      database("sqlitereader", "hunter2", "jdbc:sqlite:a.db"),
		`on a worker: .*environment variable ABSENT is not set`:   database("sqlitereader", "${env:ABSENT}", "jdbc:sqlite:a.db"),
		`an SQLite database cannot span machines`:                 database("sqlitereader", "", "jdbc:sqlite:a.db"),
		`a snapshot cannot span machines`:                         database("postgresqlreader", "", "jdbc:postgresql://"+unused.Listener.Addr().String()+"/never"),
		`standard output, cannot span machines`:                   listJob("1", ""),
		`a local path cannot span machines.*"shared": true`:       quietJob(`{"name": "txtfilereader", "parameter": {"path": "a.csv", "column": ["*"]}}`, ""),
		`whole number, not "\$\{env:SECRET\}"`:                    quietJob(manyRows, `"speed": {"channel": "${env:SECRET}"}`),
		`haul check --connect`:                                    quietJob(manyRows, `"dryRun": true`),
		`job.json:1:\d+: job.content\[0\].reader.name: .*nothing`: quietJob(`{"name": "nothing"}`, ""),
	} {
		if err := os.WriteFile("job.json", []byte(job), 0o666); err != nil {
			t.Fatal(err)
		}
		_, stderr := run(t, 1, remote("run", "job.json")...)
		wantText(t, stderr, want)
	}
}

func TestFlagsThatTemporalWouldIgnoreAreRefused(t *testing.T) {
	for want, args := range map[string]string{
		"--namespace needs --temporal": "run --namespace x job.json",
		"--state does not go":          "run --temporal= --state dir job.json",
		"--rejects does not go":        "run --temporal= --rejects bad job.json",
		"--speed-file does not go":     "run --temporal= --speed-file speed job.json",
		"name the server":              "run --temporal= job.json",
		"--temporal HOST:PORT":         "worker",
		"--slots must":                 "worker --slots 0",
	} {
		_, stderr := run(t, 2, strings.Fields(args)...)
		wantText(t, stderr, want)
	}
}

func TestMetricsOfALocalRun(t *testing.T) {
	inFolder(t, "slow.json", quietJob(manyRows, `"speed": {"record": 100}`))
	output, _ := background(t, "run", "--metrics", "127.0.0.1:0", "slow.json")
	await(t, scraper(t, output), `(?s)go_goroutines.*haul_rows_read_total\{name="slow"\} [1-9]`)
	_, stderr := run(t, 1, "run", "--metrics", "no port", "slow.json")
	wantText(t, stderr, "--metrics: ")
}

func TestWorkersWriteToAPathThatTheyShare(t *testing.T) {
	job := func(setting string) string {
		return fmt.Sprintf(`{"job": {"setting": {%s}, "content": [{"reader": %s, "writer": {"name": "txtfilewriter",
			"parameter": {"path": "out", "fileName": "n", "writeMode": "append", "shared": true}}}]}}`, setting, threeValues)
	}
	inFolder(t, "job.json", job(""), "limited.json", job(`"errorLimit": {"percentage": 0.1}`))
	remote, _ := withWorker(t)
	_, stderr := run(t, 1, remote("run", "-p", "-Dword=oops", "limited.json")...)
	wantText(t, stderr, `too many bad rows: 1 of 3`)
	if !errors.Is(os.Remove("out"), os.ErrNotExist) {
		t.Error("the failed job left its folder")
	}
	run(t, 0, remote("run", "-p", "-Dword=3", "job.json")...)
	files, err := filepath.Glob("out/*")
	if err != nil || len(files) != 1 {
		t.Fatal(files, err)
	}
	if rows, err := os.ReadFile(files[0]); err != nil || string(rows) != "1\n7\n3\n" {
		t.Errorf("%q, %v", rows, err)
	}
}

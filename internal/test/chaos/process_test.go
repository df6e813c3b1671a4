//go:build linux

package chaos

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

var (
	prebuilt = flag.String("haul", "", "the command to test, in place of one that is built now")
	earlier  = flag.String("earlier", "", "an earlier release, whose struck runs the command must finish")
)

// scratch is a folder that outlasts the tests.
var scratch string

func TestMain(m *testing.M) {
	var err error
	if scratch, err = os.MkdirTemp("", "chaos"); err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	m.Run()
}

var command = sync.OnceValues(func() (string, error) {
	if *prebuilt != "" {
		return *prebuilt, nil
	}
	path := filepath.Join(scratch, "haul")
	if out, err := exec.Command("go", "build", "-ldflags=-s", "-o", path, "../../../cmd/haul").CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, out)
	}
	return path, nil
})

// patience is how long a run may take before it counts as hung. It is no measure of speed.
const patience = 4 * time.Minute

// process is one run of the command.
type process struct {
	cmd    *exec.Cmd
	report bytes.Buffer
	// alarmed is closed once haul has said that it redoes a split, or has ended.
	alarmed, ended chan struct{}
	alarm          func()
	hung           bool

	mu     sync.Mutex
	stderr strings.Builder
}

func start(t *testing.T, dir string, limit time.Duration, rerun bool, args ...string) *process {
	path, err := command()
	must(t, err)
	if *earlier != "" && !rerun {
		path = *earlier
	}
	p := &process{cmd: exec.CommandContext(t.Context(), path, args...), alarmed: make(chan struct{}), ended: make(chan struct{})}
	p.alarm = sync.OnceFunc(func() { close(p.alarmed) })
	p.cmd.Dir, p.cmd.Env = dir, []string{"HOME=" + dir, "TMPDIR=" + dir}
	p.cmd.Stdout, p.cmd.Stderr = &p.report, p
	must(t, p.cmd.Start())
	watchdog := time.AfterFunc(limit, func() { _ = p.cmd.Process.Signal(syscall.SIGQUIT) }) // which prints where it waits
	go func() {
		_ = p.cmd.Wait() // ProcessState tells
		p.hung = !watchdog.Stop()
		close(p.ended)
		p.alarm()
	}()
	return p
}

func (p *process) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stderr.Write(data)
	if strings.Contains(p.stderr.String(), "redoing a split") {
		p.alarm()
	}
	return len(data), nil
}

// The methods below wait for the end.

func (p *process) log() string {
	<-p.ended
	return p.stderr.String()
}

// said reports whether the log has one of these texts, in any letter case.
func (p *process) said(texts ...string) bool {
	log := strings.ToLower(p.log())
	return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(log, text) })
}

func (p *process) succeeded() bool {
	<-p.ended
	return p.cmd.ProcessState.Success()
}

func (p *process) killed() bool {
	<-p.ended
	return p.cmd.ProcessState.Sys().(syscall.WaitStatus).Signal() == syscall.SIGKILL
}

type report struct {
	Status, Error            string
	Read, Written, Unchanged int
}

// reported is empty if there is no report.
func (p *process) reported() (r report) {
	<-p.ended
	_ = json.Unmarshal(p.report.Bytes(), &r)
	return r
}

// failedClearly reports whether it exited as a failed job does, and said why.
func (p *process) failedClearly() bool {
	r := p.reported()
	return p.cmd.ProcessState.ExitCode() == 1 && r.Status == "failed" && r.Error != "" && !p.said("panic")
}

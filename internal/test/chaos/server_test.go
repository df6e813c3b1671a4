//go:build linux

package chaos

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/rowhaul/haul/internal/test/testenv"
)

// ownServer is a server that only one test uses, and may therefore break.
type ownServer struct {
	name, state string
	variables   map[string]string
}

func startServer(t *testing.T, name string) *ownServer {
	// Where the shared one runs, its programs are installed.
	testenv.Get(t, strings.ToUpper(name))
	state, err := os.MkdirTemp(scratch, "") //nolint:usetesting // t.TempDir is too long for a socket's path
	must(t, err)
	s := &ownServer{name: name, state: state, variables: map[string]string{}}
	t.Cleanup(func() {
		_, err := s.script(`"$0" stop "$1"`)
		must(t, err)
	})
	out, err := s.script(`"$0" start "$1" >&2 && unset "${!HAUL_TEST_@}" && eval "$("$0" env)" && for v in "${!HAUL_TEST_@}"; do echo "$v=${!v}"; done`)
	must(t, err)
	for line := range strings.Lines(out) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		s.variables[strings.TrimPrefix(name, "HAUL_TEST_")] = value
	}
	return s
}

func (s *ownServer) script(line string) (string, error) {
	cmd := exec.Command("bash", "-c", line, "../../../scripts/servers.sh", s.name)
	cmd.Env = append(os.Environ(), "HAUL_STATE="+s.state, "CI=true")
	out, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", s.name, err, out)
	}
	return string(out), err
}

func (s *ownServer) env(name string) string { return s.variables[name] }

// restart kills the server, and does not wait for it to be ready again.
func (s *ownServer) restart() error {
	_, err := s.script(`"$0" restart "$1"`)
	return err
}

// crash is restart as a fault: it fails if there is nothing to kill.
func (s *ownServer) crash() error {
	if _, err := s.pids(); err != nil {
		return err
	}
	return s.restart()
}

// fillDisk makes the server's writes to any file fail beyond that size, until it is restarted.
func (s *ownServer) fillDisk(size int64) error {
	pids, err := s.pids()
	for _, pid := range pids {
		limitFiles(pid, size)
	}
	return err
}

// pids fails if it finds none, lest a fault that struck nothing count as survived.
func (s *ownServer) pids() (pids []int, err error) {
	out, err := s.script(`"$0" pids "$1"`)
	for field := range strings.FieldsSeq(out) {
		if pid, err := strconv.Atoi(field); err == nil {
			pids = append(pids, pid)
		}
	}
	if err == nil && len(pids) == 0 {
		err = fmt.Errorf("%s has no process to strike", s.name)
	}
	return pids, err
}

// limitFiles stands in for a full disk, as ulimit -f does. The process may have ended.
func limitFiles(pid int, size int64) {
	_ = unix.Prlimit(pid, unix.RLIMIT_CORE, &unix.Rlimit{}, nil)
	_ = unix.Prlimit(pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: uint64(size), Max: uint64(size)}, nil)
}

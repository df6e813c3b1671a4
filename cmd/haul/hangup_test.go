//go:build unix

package main

import (
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/rowhaul/haul/internal/test/testenv"
)

func TestHangupCancelsUnlessItIsIgnored(t *testing.T) {
	// A child then begins with the default, even if the tests run under nohup.
	caught := make(chan os.Signal, 1)
	signal.Notify(caught, syscall.SIGHUP)
	defer signal.Stop(caught)

	for script, want := range map[string]int{`exec "$0" datax -p -Drows=100000000 job.json`: 143, `trap '' HUP; exec "$0" datax -p -Drows=3000 job.json`: 0} {
		dir := install(t)
		command := exec.CommandContext(t.Context(), "sh", "-c", script, filepath.Join(dir, "haul"))
		command.Dir = dir
		must(t, command.Start())
		staged := func() int { entries, _ := os.ReadDir(filepath.Join(dir, "out")); return len(entries) }
		testenv.Eventually(t, "the job to stage something", func() bool { return staged() > 0 })
		must(t, command.Process.Signal(syscall.SIGHUP))
		if err := command.Wait(); command.ProcessState.ExitCode() != want || (staged() == 0) != (want != 0) {
			t.Errorf("%s: ended with %v and left %d files", script, err, staged())
		}
	}
}

func TestDataXScriptFindsTheSitesFile(t *testing.T) {
	python, err := exec.LookPath("python3")
	if err != nil {
		t.Skip("datax.py needs python3")
	}
	home := t.TempDir()
	must(t, os.Rename(install(t), filepath.Join(home, "bin")))
	must(t, os.Mkdir(filepath.Join(home, "conf"), 0o777))
	must(t, os.WriteFile(filepath.Join(home, "conf", "core.json"), []byte(`{"job": {"setting": {"speed": {"channel": 3}}}}`), 0o666))
	command := exec.CommandContext(t.Context(), python, "datax.py", "job.json", "-p-Drows=1")
	command.Dir = filepath.Join(home, "bin")
	output, err := command.CombinedOutput()
	if rows, _ := os.ReadFile(filepath.Join(command.Dir, "out", "rows")); err != nil || string(rows) != strings.Repeat("x\n", 3) {
		t.Errorf("wrote %q and ended with %v:\n%s", rows, err, output)
	}
}

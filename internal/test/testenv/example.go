package testenv

import (
	"os"
	"path/filepath"
	"testing"
)

// RunExample runs an Example that needs a server, and so has no Output comment, and compares what
// it prints. It replaces os.Stdout meanwhile, so the test must not be parallel.
func RunExample(t *testing.T, example func(), want string) {
	t.Helper()
	out, err := os.Create(filepath.Join(t.TempDir(), "stdout"))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = out.Close() }()
	func() {
		defer func(stdout *os.File) { os.Stdout = stdout }(os.Stdout)
		os.Stdout = out
		example()
	}()
	if got, err := os.ReadFile(out.Name()); err != nil || string(got) != want {
		t.Errorf("the example printed %q, want %q (%v)", got, want, err)
	}
}

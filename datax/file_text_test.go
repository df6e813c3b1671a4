package datax_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rowhaul/haul/internal/test/systemtest"
)

func TestLaterFilesWithAColumnMoreNeedRagged(t *testing.T) {
	dir := t.TempDir()
	systemtest.Must(t, os.WriteFile(filepath.Join(dir, "old"), []byte("1\ta\n"), 0o666))
	systemtest.Must(t, os.WriteFile(filepath.Join(dir, "wide"), []byte("2\tb\tx\n"), 0o666))
	parameters := fmt.Sprintf(`"path": %q, %s%s`, dir, localText, firstTwo)
	_, _, err := readPaths(t, "hdfsreader", "{"+parameters+"}")
	for _, part := range []string{"/old", "/wide", `"ragged": true`} {
		if !strings.Contains(fmt.Sprint(err), part) {
			t.Errorf("got the error %v, want one with %q", err, part)
		}
	}
	if got, _, err := readPaths(t, "hdfsreader", `{"ragged": true, `+parameters+"}"); err != nil || got != "[\"1\" \"a\"]\n[\"2\" \"b\"]\n" {
		t.Errorf("got %s, %v", got, err)
	}
}

package cli

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// keepRejects copies an earlier run's bad rows to a new file beside path, and returns its name if there were any.
func keepRejects(path string) (string, error) {
	info, unknown := os.Stat(path)
	if unknown != nil || !info.Mode().IsRegular() || strings.HasPrefix(path, "/dev/std") || strings.HasPrefix(path, "/dev/fd/") {
		return "", nil //nolint:nilerr // opening the file tells what is wrong
	}
	earlier, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = earlier.Close() }() // nothing was written
	start, err := io.ReadAll(io.LimitReader(earlier, 4096))
	if err != nil || !bytes.Contains(start, []byte(`"stage"`)) {
		return "", err
	}
	kept, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+info.ModTime().Format(".20060102-150405-*"))
	if err != nil {
		return "", err
	}
	_, err = io.Copy(kept, io.MultiReader(bytes.NewReader(start), earlier))
	if err = errors.Join(err, kept.Sync(), kept.Close()); err == nil {
		if err = os.Rename(path+".replayed", kept.Name()+".replayed"); errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
	}
	if err != nil {
		return "", errors.Join(err, os.Remove(kept.Name()))
	}
	return kept.Name(), nil
}

package ftp_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/file"
	"github.com/rowhaul/haul/format/text"
	"github.com/rowhaul/haul/ftp"
	"github.com/rowhaul/haul/internal/test/ftptest"
	"github.com/rowhaul/haul/internal/test/systemtest"
	"github.com/rowhaul/haul/writer"
)

func TestAFileWithSeveralNamesIsReadOnce(t *testing.T) {
	check := func(t *testing.T, system file.System, f systemtest.Folder, local string) {
		f.Write("dt=15/a", []byte("a\n"))
		f.Write("dt=16/a", []byte("a\n"))
		for link, target := range map[string]string{"a-latest": "dt=16", "latest": "dt=16", "latest.txt": "dt=15/a"} {
			must(t, os.Symlink(target, filepath.Join(local, link)))
			defer func() { must(t, os.Remove(filepath.Join(local, link))) }()
		}
		var got writer.Memory
		r := file.Reader{FS: system, Paths: []string{f.Path}, Format: text.Format{}, Columns: []file.Column{{Name: "dt", Partition: true}}}
		_, err := haul.Run(t.Context(), haul.Job{Reader: r, Writer: &got})
		if rows := got.Records(); err != nil || len(rows) != 2 || rows[0][0].String() != "15" || rows[1][0].String() != "16" {
			t.Errorf("got %v, %v", rows, err)
		}
	}
	onEach(t, func(t *testing.T, s server, f systemtest.Folder) { check(t, s.system(nil, 0), f, s.local) })
	f := systemtest.NewFolder(t, file.Local{}, t.TempDir())
	check(t, file.Local{}, f, f.Path)
}

func TestAFolderThatTheLoginCannotSeeFailsTheRun(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only a test run by root has a server that is someone else")
	}
	s := servers(t)["vsftpd"]
	f := systemtest.NewFolder(t, s.system(nil, 0), s.root)
	f.Write("open/in/a", []byte("a\n"))
	f.Write("locked/in/a", []byte("b\n"))
	locked := filepath.Join(s.local, filepath.Base(f.Path), "locked")
	must(t, os.Chmod(locked, 0))
	defer func() { must(t, os.Chmod(locked, 0o755)) }()
	for _, pattern := range []string{"", "*/in/a", "*/in/*", "**/a", "{open,locked}/*"} {
		_, err := haul.Run(t.Context(), haul.Job{Reader: file.Reader{FS: s.system(nil, 0), Paths: []string{f.Join(pattern)}, Format: text.Format{}}, Writer: writer.Discard{}})
		if !errors.Is(err, fs.ErrPermission) {
			t.Errorf("%q: got %v", pattern, err)
		}
	}
}

func TestAServerIsTheSameHoweverItIsSpelt(t *testing.T) {
	plain, secure := ftptest.FTP(t), ftptest.SFTP(t)
	t.Setenv("HOME", t.TempDir())
	seen := map[string]int{}
	for _, host := range []string{"127.0.0.1", "localhost"} {
		for _, system := range []file.System{
			ftp.Server{Address: strings.Replace(plain.Address, "127.0.0.1", host, 1), User: plain.User, Password: plain.Password},
			ftp.SFTPServer{Address: strings.Replace(secure.Address, "127.0.0.1", host, 1), User: secure.User, Password: secure.Password, AcceptUnknownHost: true},
		} {
			server, _, err := connect(t, system).(file.Resolver).Resolve(t.Context(), ".")
			must(t, err)
			seen[server]++
		}
	}
	if len(seen) != 2 {
		t.Errorf("got %v", seen)
	}
}

func TestANewHostIsRememberedOrRefused(t *testing.T) {
	server, home := ftptest.SFTP(t), t.TempDir()
	server.KnownHosts, server.AddUnknownHost = "", true
	t.Setenv("HOME", home)
	connect(t, server)
	server.AddUnknownHost = false
	connect(t, server)

	must(t, os.RemoveAll(home+"/.ssh"))
	must(t, os.Symlink("nowhere/at/all", home+"/.ssh"))
	server.AddUnknownHost = true
	_, err := server.Connect(t.Context(), systemtest.Env())
	systemtest.WantError(t, err, "hostKeyFingerprint")
}

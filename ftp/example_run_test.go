package ftp_test

import (
	"os"
	"testing"

	"github.com/rowhaul/haul/internal/test/ftptest"
	"github.com/rowhaul/haul/internal/test/systemtest"
	"github.com/rowhaul/haul/internal/test/testenv"
)

func TestExample(t *testing.T) {
	server := ftptest.SFTP(t)
	outbox := systemtest.NewFolder(t, server, ftptest.Root)
	outbox.Write("orders-1.csv", []byte("id,total\n1,9.50\n2,20\n"))
	outbox.Write("orders-2.csv", []byte("id,total\n3,1\n"))

	home := t.TempDir()
	t.Chdir(home)
	must(t, os.Mkdir(".ssh", 0o700))
	must(t, os.Symlink(server.KnownHosts, ".ssh/known_hosts"))
	t.Setenv("HOME", home)
	t.Setenv("SFTP_ADDRESS", server.Address)
	t.Setenv("SFTP_USER", server.User)
	t.Setenv("SFTP_PASSWORD", server.Password)
	t.Setenv("SFTP_OUTBOX", outbox.Path)
	testenv.RunExample(t, Example, "3 rows\n")
}

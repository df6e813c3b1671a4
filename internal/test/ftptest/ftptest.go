// Package ftptest gives tests the servers of scripts/servers/ftp.sh.
package ftptest

import (
	"net"
	"path/filepath"
	"testing"

	"github.com/rowhaul/haul/ftp"
	"github.com/rowhaul/haul/internal/test/testenv"
)

// The login to both servers, and a folder in which it may write.
const (
	User     = "haul"
	Password = "haul-secret"
	Root     = "/upload"
)

// FTP returns ProFTPD as an FTP server.
func FTP(t testing.TB) ftp.Server {
	t.Helper()
	return ftp.Server{Address: testenv.Get(t, "FTP"), User: User, Password: Password}
}

// SFTP returns ProFTPD as an SFTP server, with the same files.
func SFTP(t testing.TB) ftp.SFTPServer {
	t.Helper()
	return ftp.SFTPServer{Address: testenv.Get(t, "SFTP"), User: User, Password: Password, KnownHosts: testenv.Get(t, "SFTP_KNOWN_HOSTS")}
}

// Local returns where a path of these servers lies on the local disk.
func Local(t testing.TB, path string) string {
	t.Helper()
	return filepath.Join(testenv.Get(t, "FTP_ROOT"), path)
}

// HostPort splits an address, for job files.
func HostPort(address string) (host, port string) {
	host, port, _ = net.SplitHostPort(address)
	return host, port
}

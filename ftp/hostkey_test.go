package ftp_test

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/ftp"
	"github.com/rowhaul/haul/internal/test/ftptest"
	"github.com/rowhaul/haul/internal/test/systemtest"
	"github.com/rowhaul/haul/internal/test/testenv"
)

func TestChecksTheHostKey(t *testing.T) {
	// The server has an RSA key too, and this file lists only that one.
	rsaOnly := ftptest.SFTP(t)
	address := rsaOnly.Address
	text, err := os.ReadFile(ftptest.Local(t, "../host.key.pub"))
	must(t, err)
	key, _, _, _, err := ssh.ParseAuthorizedKey(text)
	must(t, err)
	fingerprint := ssh.FingerprintSHA256(key)
	stranger, err := ssh.NewPublicKey(ed25519.NewKeyFromSeed(make([]byte, 32)).Public())
	must(t, err)
	t.Setenv("HOME", t.TempDir())
	hosts := func(line string) string {
		path := filepath.Join(t.TempDir(), "known_hosts")
		must(t, os.WriteFile(path, []byte(line+"\n"), 0o600))
		return path
	}

	for name, c := range map[string]struct {
		server           ftp.SFTPServer
		failure, warning string
	}{
		"Listed":           {server: ftp.SFTPServer{KnownHosts: hosts(knownhosts.Line([]string{address}, key))}},
		"OtherTypeListed":  {server: rsaOnly},
		"Fingerprint":      {server: ftp.SFTPServer{Fingerprint: fingerprint}},
		"WrongFingerprint": {server: ftp.SFTPServer{Fingerprint: ssh.FingerprintSHA256(stranger), AcceptUnknownHost: true}, failure: "host key is " + fingerprint},
		"Unknown":          {failure: fingerprint + " is not in"},
		"UnknownAccepted":  {server: ftp.SFTPServer{AcceptUnknownHost: true}, warning: fingerprint},
		"Changed":          {server: ftp.SFTPServer{KnownHosts: hosts(knownhosts.Line([]string{address}, stranger)), AcceptUnknownHost: true}, failure: "differs"},
		"Revoked":          {server: ftp.SFTPServer{KnownHosts: hosts("@revoked * " + string(text)), AcceptUnknownHost: true}, failure: "revoked"},
		"MissingFile":      {server: ftp.SFTPServer{KnownHosts: hosts("") + ".missing", AcceptUnknownHost: true}, failure: "read the known hosts"},
	} {
		t.Run(name, func(t *testing.T) {
			var log bytes.Buffer
			c.server.Address, c.server.User, c.server.Password = address, ftptest.User, ftptest.Password
			conn, err := c.server.Connect(t.Context(), haul.Env{Logger: slog.New(slog.NewTextHandler(&log, nil))})
			if c.failure == "" {
				must(t, err)
				must(t, conn.Close(t.Context()))
			} else if systemtest.WantError(t, err, c.failure); errors.Is(err, haul.ErrRetryable) {
				t.Errorf("%v is retryable", err)
			}
			if got := log.String(); !strings.Contains(got, c.warning) || c.warning == "" && got != "" {
				t.Errorf("logged %q, want %q", got, c.warning)
			}
		})
	}
}

func TestLogsInWithAKey(t *testing.T) {
	text, err := os.ReadFile(testenv.Get(t, "SFTP_KEY"))
	must(t, err)
	key, err := ssh.ParsePrivateKey(text)
	must(t, err)
	server := ftptest.SFTP(t)
	server.Password, server.Keys = "", []ssh.Signer{key}
	_, err = connect(t, server).Stat(t.Context(), ftptest.Root)
	must(t, err)
}

package ftp

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"math"
	"net"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/file"
	"github.com/rowhaul/haul/internal/step"
	"github.com/rowhaul/haul/internal/store/remote"
)

// SFTPServer is an SSH server with SFTP. It needs Address, User, and a Password or Keys.
// The server's key is checked before any secret is sent.
type SFTPServer struct {
	// Address is "host" or "host:port", by default port 22.
	Address        string
	User, Password string
	// Keys are tried before the password. They come from [ssh.ParsePrivateKey], or from an agent.
	Keys []ssh.Signer

	// KnownHosts is the path of a file in OpenSSH's format. The default is ~/.ssh/known_hosts.
	KnownHosts string
	// Fingerprint is the server's key as `ssh-keygen -l` prints it, "SHA256:...". It takes the place of KnownHosts.
	Fingerprint string
	// AddUnknownHost adds a server that KnownHosts does not list to that file, as ssh's accept-new does,
	// so that any other key is refused from then on. If the file cannot be written, the server is refused.
	AddUnknownHost bool
	// AcceptUnknownHost logs a warning, and goes on, if KnownHosts does not list the server.
	// A key that differs from a listed one, or from the first one seen in the run, is always refused.
	AcceptUnknownHost bool

	// Timeout bounds each wait for the server. The default is one minute.
	Timeout time.Duration
	// Dial opens the TCP connections. The default is a [net.Dialer].
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
}

var (
	_ file.System = SFTPServer{}
	_ file.Namer  = SFTPServer{}
)

// Connect checks the server's key and logs in.
func (s SFTPServer) Connect(ctx context.Context, env haul.Env) (_ file.Conn, err error) {
	if s.Address, err = withPort(s.Address, "22"); err != nil {
		return nil, err
	}
	s.Timeout = remote.Timeout(s.Timeout)
	config := &ssh.ClientConfig{User: s.User}
	if len(s.Keys) > 0 {
		config.Auth = append(config.Auth, ssh.PublicKeys(s.Keys...))
	}
	if s.Password != "" {
		config.Auth = append(config.Auth, ssh.Password(s.Password), ssh.KeyboardInteractive(s.answer))
	}
	if s.User == "" || config.Auth == nil {
		return nil, errors.New("sftp: a user and either a password or a key are required")
	}
	if config.HostKeyCallback, config.HostKeyAlgorithms, err = s.hostCheck(env.Logger); err != nil {
		return nil, err
	}
	c := &conn{protocol: "sftp", dial: s.Dial, timeout: s.Timeout}
	c.logIn = func(sockets *remote.Sockets) (session, error) { return s.logIn(sockets, config) }
	return c.connect(ctx, s.User, s.Address)
}

// URL implements [file.Namer].
func (s SFTPServer) URL(path string) string { return urlOf("sftp", s.User, s.Address, "22", path) }

// answer serves servers that ask for the password through PAM.
func (s SFTPServer) answer(_, _ string, questions []string, _ []bool) ([]string, error) {
	return slices.Repeat([]string{s.Password}, len(questions)), nil
}

// window is how much is asked for, or sent, without waiting for a reply.
const window = 1 << 20

type sftpSession struct {
	client  *sftp.Client
	hostKey string
	stop    func()
}

func (s SFTPServer) logIn(sockets *remote.Sockets, config *ssh.ClientConfig) (session, error) {
	conn, err := sockets.Dial(s.Address)
	if err != nil {
		return nil, err
	}
	var hostKey atomic.Pointer[string] // it is shown again whenever the session's keys are renewed
	noting := *config
	noting.HostKeyCallback = func(host string, address net.Addr, key ssh.PublicKey) error {
		hostKey.Store(new(ssh.FingerprintSHA256(key)))
		return config.HostKeyCallback(host, address, key)
	}
	secured, channels, requests, err := ssh.NewClientConn(conn, s.Address, &noting)
	if err != nil {
		return nil, err
	}
	client, err := sftp.NewClient(ssh.NewClient(secured, channels, requests), sftp.UseConcurrentWrites(true))
	if err != nil {
		return nil, err
	}
	alive, stop := context.WithCancel(context.Background())
	// SSH always has a read pending, which would time out on an idle login. The pings also find
	// an SFTP process that hangs behind a live SSH server.
	go func() {
		for step.Sleep(alive, s.Timeout/3) == nil {
			watchdog := time.AfterFunc(s.Timeout, sockets.Close)
			_, _ = client.Getwd()
			watchdog.Stop()
		}
	}()
	return sftpSession{client, *hostKey.Load(), stop}, nil
}

func (s sftpSession) logOut() {
	s.stop()
	_ = s.client.Close() // its socket is closed already
}

func (s sftpSession) home() (string, error)                  { return s.client.Getwd() }
func (s sftpSession) peer() string                           { return s.hostKey }
func (s sftpSession) resolve(name string) (string, error)    { return s.client.RealPath(name) }
func (s sftpSession) stat(name string) (fs.FileInfo, error)  { return s.client.Stat(name) }
func (s sftpSession) list(dir string) ([]fs.FileInfo, error) { return s.client.ReadDir(dir) }
func (s sftpSession) mkdir(dir string) error                 { return s.client.Mkdir(dir) }
func (s sftpSession) rename(from, to string) error           { return s.client.Rename(from, to) }

func (s sftpSession) replace(from, to string) error {
	if _, ok := s.client.HasExtension("posix-rename@openssh.com"); !ok {
		return errors.ErrUnsupported
	}
	return s.client.PosixRename(from, to)
}

func (s sftpSession) remove(name string, isDir bool) error {
	if isDir {
		return s.client.RemoveDirectory(name)
	}
	return s.client.Remove(name)
}

func (s sftpSession) download(name string, offset int64) (io.ReadCloser, error) {
	f, err := s.client.Open(name)
	if err != nil {
		return nil, err
	}
	return struct {
		io.Reader
		io.Closer
	}{bufio.NewReaderSize(io.NewSectionReader(f, offset, math.MaxInt64-offset), window), f}, nil
}

func (s sftpSession) upload(name string) (io.WriteCloser, error) {
	f, err := s.client.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL)
	if err != nil {
		return nil, err
	}
	return sftpUpload{bufio.NewWriterSize(f, window), f}, nil
}

type sftpUpload struct {
	*bufio.Writer
	file *sftp.File
}

func (u sftpUpload) Close() error { return cmp.Or(u.Flush(), u.file.Close()) }

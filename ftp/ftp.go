// Package ftp is FTP and SFTP servers as a [file.System], so that every format can be read from
// and written to them.
//
// A path that does not start with a slash lies below the folder in which a login starts. Each open
// file has a login of its own. Every transfer is checked against the file's size on the server.
package ftp

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/textproto"
	"path"
	"time"

	goftp "github.com/jlaffaye/ftp"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/file"
	"github.com/rowhaul/haul/internal/store/remote"
)

// Server is a plain FTP server, used in passive and binary mode. Only Address is required.
type Server struct {
	// Address is "host" or "host:port", by default port 21.
	Address string
	// User is by default "anonymous". The password and the data travel unencrypted.
	User, Password string
	// Timeout bounds each wait for the server. The default is one minute.
	Timeout time.Duration
	// Dial opens the TCP connections. The default is a [net.Dialer].
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
}

var (
	_ file.System = Server{}
	_ file.Namer  = Server{}
)

// Connect logs in.
func (s Server) Connect(ctx context.Context, _ haul.Env) (_ file.Conn, err error) {
	if s.Address, err = withPort(s.Address, "21"); err != nil {
		return nil, err
	}
	s.User = cmp.Or(s.User, "anonymous")
	c := &conn{protocol: "ftp", dial: s.Dial, timeout: remote.Timeout(s.Timeout), logIn: s.logIn}
	return c.connect(ctx, s.User, s.Address)
}

// URL implements [file.Namer].
func (s Server) URL(path string) string {
	return urlOf("ftp", cmp.Or(s.User, "anonymous"), s.Address, "21", path)
}

type ftpSession struct {
	server  *goftp.ServerConn
	address string
	// The library drops the lines of a listing that it cannot parse, and the text of a good reply.
	// While a folder is listed, both are copied here.
	listing, replies *bytes.Buffer
}

func (s Server) logIn(sockets *remote.Sockets) (_ session, err error) {
	f := &ftpSession{address: s.Address}
	f.server, err = goftp.Dial(s.Address, goftp.DialWithDialFunc(func(_, address string) (net.Conn, error) {
		copyTo := &f.replies
		if f.server != nil {
			copyTo = &f.listing
			if s.Dial != nil { // the library aims at the peer of the first connection, which may be a proxy
				host, _, _ := net.SplitHostPort(s.Address)
				_, port, _ := net.SplitHostPort(address)
				address = net.JoinHostPort(host, port)
			}
		}
		conn, err := sockets.Dial(address)
		if err == nil && f.server == nil && s.Dial == nil {
			f.address = conn.RemoteAddr().String()
		}
		return tapped{conn, copyTo}, err
	}))
	if err != nil {
		return nil, err
	}
	return f, f.server.Login(s.User, s.Password)
}

type tapped struct {
	net.Conn
	copyTo **bytes.Buffer
}

func (t tapped) Read(p []byte) (int, error) {
	n, err := t.Conn.Read(p)
	if copied := *t.copyTo; copied != nil {
		copied.Write(p[:n])
		if copied.Len() > maxListing {
			return n, fmt.Errorf("the listing is longer than the limit of %d MiB", maxListing>>20)
		}
	}
	return n, err
}

// RemoteAddr is always a TCP address, as the library demands.
func (t tapped) RemoteAddr() net.Addr {
	if address, ok := t.Conn.RemoteAddr().(*net.TCPAddr); ok {
		return address
	}
	return new(net.TCPAddr)
}

func (f *ftpSession) home() (string, error) { return f.server.CurrentDir() }
func (f *ftpSession) logOut()               {}

// peer is the address that was reached, since an FTP server says nothing of itself.
func (f *ftpSession) peer() string { return f.address }

func (f *ftpSession) resolve(name string) (string, error) {
	err := f.server.ChangeDir(name)
	if err == nil {
		return f.server.CurrentDir()
	} else if refused(err) {
		_, err = f.stat(name)
	}
	return "", cmp.Or(err, errNotAFolder)
}

func (f *ftpSession) mkdir(dir string) error       { return f.server.MakeDir(dir) }
func (f *ftpSession) rename(from, to string) error { return f.server.Rename(from, to) }

// replace takes a refusal of the new name for that of a server which does not overwrite, as on Windows.
func (f *ftpSession) replace(from, to string) error {
	err := f.rename(from, to)
	if reply, ok := errors.AsType[*textproto.Error](err); ok && (reply.Code == 550 || reply.Code == 553) {
		return errors.Join(errors.ErrUnsupported, err)
	}
	return err
}

func (f *ftpSession) remove(name string, isDir bool) error {
	if !isDir {
		return f.server.Delete(name)
	}
	// Windows cannot remove the folder that a login is in.
	if err := f.server.ChangeDir(path.Dir(name)); err != nil {
		return err
	}
	return f.server.RemoveDir(name)
}

func (f *ftpSession) stat(name string) (fs.FileInfo, error) {
	info := entry{name: path.Base(name)}
	if err := f.server.ChangeDir(name); !refused(err) {
		info.mode = fs.ModeDir
		return info, err
	}
	size, err := f.server.FileSize(name)
	if refused(err) && !errors.Is(classify(err), fs.ErrPermission) {
		return nil, fmt.Errorf("%w: %w", fs.ErrNotExist, err)
	}
	info.size = size
	if err == nil && f.server.IsGetTimeSupported() {
		if info.modified, err = f.server.GetTime(name); refused(err) {
			err = nil
		}
	}
	return info, err
}

func (f *ftpSession) download(name string, offset int64) (io.ReadCloser, error) {
	response, err := f.server.RetrFrom(name, uint64(offset))
	return ftpDownload{response, f.server}, err
}

type ftpDownload struct {
	*goftp.Response
	server *goftp.ServerConn
}

// Close returns nil if the login is fit for more. A server protests when a transfer is left early.
func (d ftpDownload) Close() error {
	err := d.Response.Close()
	if _, protested := errors.AsType[*textproto.Error](err); protested {
		return d.server.NoOp()
	}
	return err
}

// ftpUpload turns the library's pull into a push: as a source for io.Copy, it borrows the data connection.
type ftpUpload struct {
	io.Reader // never called, since io.Copy prefers WriteTo
	data      io.Writer
	opened    chan struct{}
	finished  chan struct{}
	result    chan error
}

func (f *ftpSession) upload(name string) (io.WriteCloser, error) {
	u := &ftpUpload{opened: make(chan struct{}), finished: make(chan struct{}), result: make(chan error, 1)}
	go func() { u.result <- f.server.Stor(name, u) }()
	select {
	case <-u.opened:
		return u, nil
	case err := <-u.result:
		return nil, err
	}
}

func (u *ftpUpload) WriteTo(data io.Writer) (int64, error) {
	u.data = data
	close(u.opened)
	<-u.finished
	return 0, nil
}

// Write gives the server's reason, such as a full disk, if it hangs up.
func (u *ftpUpload) Write(p []byte) (int, error) {
	n, err := u.data.Write(p)
	if netErr, ok := errors.AsType[net.Error](err); ok && !netErr.Timeout() {
		if reply, ok := errors.AsType[*textproto.Error](u.Close()); ok {
			return n, reply
		}
	}
	return n, err
}

func (u *ftpUpload) Close() error {
	select {
	case <-u.finished:
		return fs.ErrClosed
	default:
		close(u.finished)
		return <-u.result
	}
}

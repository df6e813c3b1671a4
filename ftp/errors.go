package ftp

import (
	"errors"
	"fmt"
	"io/fs"
	"net/textproto"
	"regexp"

	goftp "github.com/jlaffaye/ftp"
	"github.com/pkg/sftp"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/store/remote"
)

// forbidden tells a lack of rights from the other causes that share its reply code.
var forbidden = regexp.MustCompile(`(?i)\b(permission|access) (is )?denied\b|\bnot permitted\b|\bforbidden filename\b`)

// classify marks transient errors and refused permissions.
func classify(err error) error {
	reply, isReply := errors.AsType[*textproto.Error](err)
	_, isGarbled := errors.AsType[textproto.ProtocolError](err)
	switch {
	case err == nil, errors.Is(err, haul.ErrRetryable), errors.Is(err, fs.ErrPermission), errors.Is(err, fs.ErrNotExist):
		return err
	case isReply && forbidden.MatchString(reply.Msg):
		return fmt.Errorf("%w: %w", fs.ErrPermission, err)
	case isReply && reply.Code < 500 && reply.Code != goftp.Status452, // 452 is a full disk
		isGarbled, remote.Lost(err), errors.Is(err, sftp.ErrSSHFxConnectionLost):
		return haul.Retryable(err)
	}
	return err
}

// refused reports whether an FTP server has said that a file is not available.
func refused(err error) bool {
	reply, ok := errors.AsType[*textproto.Error](err)
	return ok && reply.Code == goftp.StatusFileUnavailable
}

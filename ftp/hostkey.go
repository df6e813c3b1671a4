package ftp

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

// hostCheck returns the check of the server's key, and the types of key to ask for, best first.
func (s SFTPServer) hostCheck(logger *slog.Logger) (ssh.HostKeyCallback, []string, error) {
	if s.Fingerprint != "" {
		return func(_ string, _ net.Addr, key ssh.PublicKey) error { return matches(key, s.Fingerprint) }, algorithms(nil), nil
	}
	path, known, err := readKnownHosts(s.KnownHosts)
	if err != nil {
		return nil, nil, fmt.Errorf("sftp: read the known hosts: %w", err)
	}
	var once sync.Once
	var first string
	var notAdded error
	check := func(_ string, _ net.Addr, key ssh.PublicKey) error {
		err, shown := known(s.Address, new(net.TCPAddr), key), ssh.FingerprintSHA256(key)
		mismatch, ok := errors.AsType[*knownhosts.KeyError](err)
		switch {
		case !ok:
			return err
		case len(mismatch.Want) > 0:
			return fmt.Errorf("the server's host key %s differs from the one in %s:%d", shown, path, mismatch.Want[0].Line)
		case !s.AcceptUnknownHost && !s.AddUnknownHost:
			return fmt.Errorf("the server's host key %s is not in %s; add it there, or give it as the fingerprint (hostKeyFingerprint)", shown, path)
		}
		once.Do(func() {
			first = shown
			message := "the SFTP server's host key is unknown, and was accepted unchecked"
			if s.AddUnknownHost {
				notAdded, message = addHost(path, s.Address, key), "the SFTP server is new, and its host key was added to "+path
			}
			if notAdded == nil && logger != nil {
				logger.Warn(message, "address", s.Address, "fingerprint", shown)
			}
		})
		if notAdded != nil { // the cause is not wrapped, or it would be taken for the server's answer
			return fmt.Errorf("the server's host key %s is unknown, and cannot be kept for the next run (%s); give it as the fingerprint (hostKeyFingerprint)", shown, notAdded.Error())
		}
		return matches(key, first)
	}

	// Shown a key that no one has, the file tells which keys it has for this host.
	nobodys, err := ssh.NewPublicKey(make(ed25519.PublicKey, ed25519.PublicKeySize))
	if err != nil {
		return nil, nil, err
	}
	var listed []knownhosts.KnownKey
	if mismatch, ok := errors.AsType[*knownhosts.KeyError](known(s.Address, new(net.TCPAddr), nobodys)); ok {
		listed = mismatch.Want
	}
	return check, algorithms(listed), nil
}

func matches(key ssh.PublicKey, fingerprint string) error {
	if shown := ssh.FingerprintSHA256(key); shown != strings.TrimRight(strings.TrimSpace(fingerprint), "=") {
		return fmt.Errorf("the server's host key is %s (%s), not %s", shown, key.Type(), fingerprint)
	}
	return nil
}

func addHost(path, address string, key ssh.PublicKey) error {
	if path == "" {
		return errors.New("the user has no home folder")
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	line := knownhosts.Line([]string{address}, key) + "\n"
	if text, _ := os.ReadFile(path); len(text) > 0 && text[len(text)-1] != '\n' {
		line = "\n" + line
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	written, err := f.WriteString(line)
	if err != nil && written > 0 { // half a line would make the whole file unreadable
		if end, seekErr := f.Seek(0, io.SeekCurrent); seekErr == nil {
			err = errors.Join(err, f.Truncate(end-int64(written)))
		}
	}
	return errors.Join(err, f.Close())
}

// defaultKnownHosts is empty for a user with no home. Schedulers often leave HOME unset.
func defaultKnownHosts() string {
	home, err := os.UserHomeDir()
	if err != nil {
		current, err := user.Current()
		if err != nil || current.HomeDir == "" {
			return ""
		}
		home = current.HomeDir
	}
	return filepath.Join(home, ".ssh", "known_hosts")
}

// readKnownHosts takes a default file that is missing for an empty one.
func readKnownHosts(path string) (string, ssh.HostKeyCallback, error) {
	files := []string{path}
	if path == "" {
		path = defaultKnownHosts()
		if _, err := os.Stat(path); errors.Is(err, os.ErrNotExist) {
			files = nil
		} else {
			files[0] = path
		}
	}
	known, err := knownhosts.New(files...)
	return path, known, err
}

// algorithms are in OpenSSH's order, so that a server with several keys shows the one that users
// know. The types that are listed for the host come first.
func algorithms(listed []knownhosts.KnownKey) []string {
	all := []string{
		ssh.KeyAlgoED25519, ssh.KeyAlgoECDSA256, ssh.KeyAlgoECDSA384, ssh.KeyAlgoECDSA521,
		ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256, ssh.KeyAlgoRSA,
	}
	isListed := func(algorithm string) bool {
		if strings.Contains(algorithm, "rsa") {
			algorithm = ssh.KeyAlgoRSA
		}
		return slices.ContainsFunc(listed, func(k knownhosts.KnownKey) bool { return k.Key.Type() == algorithm })
	}
	unlisted := slices.DeleteFunc(slices.Clone(all), isListed)
	return append(slices.DeleteFunc(all, func(a string) bool { return !isListed(a) }), unlisted...)
}

package cli_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"net"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/rowhaul/haul/internal/test/testenv"
)

// behindTLS puts a proxy that wants a client's certificate before the test server, which has no TLS
// of its own. It returns the address, and a certificate and a key that serve both sides.
func behindTLS(t *testing.T, server string) (address, certificate, key string) {
	donor := httptest.NewTLSServer(nil)
	donor.Close()
	private, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	listener, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: donor.TLS.Certificates, NextProtos: []string{"h2"}, ClientAuth: tls.RequireAnyClientCert})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	relay := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		to.Close()
	}
	go func() {
		for outer, err := listener.Accept(); err == nil; outer, err = listener.Accept() {
			if inner, err := net.Dial("tcp", server); err == nil {
				go relay(inner, outer)
				go relay(outer, inner)
			}
		}
	}()
	encode := func(kind string, der []byte) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
	}
	return listener.Addr().String(), encode("CERTIFICATE", donor.Certificate().Raw), encode("PRIVATE KEY", private)
}

func TestTLSByFlagsAndByProfile(t *testing.T) {
	address, certificate, key := behindTLS(t, testenv.Get(t, "TEMPORAL"))
	inFolder(t, "cert.pem", certificate, "key.pem", key, "temporal.toml", `
		[profile.secure]
		namespace = "absent"
		tls = {server_ca_cert_path = "cert.pem", client_cert_path = "cert.pem", client_key_path = "key.pem"}`)
	const reached, refused = "workflow not found", "reach Temporal at"
	for flags, want := range map[string]string{
		"--tls-ca-path cert.pem --tls-cert-path cert.pem --tls-key-path key.pem":      reached,
		"--config-file temporal.toml --profile secure":                                "Namespace absent is not found",
		"--config-file temporal.toml --profile secure --namespace other":              reached,
		"--config-file temporal.toml --profile secure --tls-server-name else.invalid": "certificate is valid for",
		"--tls":                  "unknown authority",
		"--tls-ca-path cert.pem": refused,
	} {
		_, stderr := run(t, 1, append([]string{"attach", "nothing", "--temporal", address, "--config-file", os.DevNull}, strings.Fields(flags)...)...)
		wantText(t, stderr, want)
	}
}

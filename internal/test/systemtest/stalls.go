package systemtest

import (
	"context"
	"errors"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/file"
	"github.com/rowhaul/haul/internal/test/testenv"
)

// Dial opens a file system's connections.
type Dial = func(ctx context.Context, network, address string) (net.Conn, error)

// Through returns a Dial that puts a proxy before each of the server's ports.
func Through(t testing.TB, newFilter func() testenv.Filter) Dial {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, testenv.Proxy(t, address, newFilter))
	}
}

// WantError requires an error whose message holds every part.
func WantError(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %v, want one with %q", err, part)
		}
	}
}

// Stalls checks that a network which goes silent in the middle of a read or a write ends in a
// transient error, and that cancelling ends the wait. The folder's file of that name has several megabytes.
func Stalls(t *testing.T, f Folder, name string, newSystem func(Dial, time.Duration) file.System) {
	for op, transfer := range map[string]func(ctx context.Context, conn file.Conn, target string) error{
		"Read": func(ctx context.Context, conn file.Conn, _ string) error {
			return errorOf(ReadFile(ctx, conn, f.Join(name)))
		},
		"Write": func(ctx context.Context, conn file.Conn, target string) error {
			return WriteFile(ctx, conn, f.Join(target), Noise(3<<20))
		},
	} {
		for ending, want := range map[string]error{"TimesOut": haul.ErrRetryable, "IsCancelled": context.Canceled} {
			t.Run(op+ending, func(t *testing.T) {
				t.Parallel()
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				timeout, onFreeze := 1500*time.Millisecond, func() {}
				if ending == "IsCancelled" {
					timeout, onFreeze = time.Hour, cancel
				}
				var passed atomic.Int64
				conn, err := newSystem(Through(t, func() testenv.Filter {
					return func(_ bool, data []byte) testenv.Action {
						if passed.Add(int64(len(data))) < 500_000 {
							return testenv.Pass
						}
						onFreeze()
						return testenv.Freeze
					}
				}), timeout).Connect(ctx, Env())
				Must(t, err)
				if err := transfer(ctx, conn, ending); !errors.Is(err, want) {
					t.Errorf("got %v, want %v", err, want)
				}
				Must(t, conn.Close(t.Context()))
			})
		}
	}
}

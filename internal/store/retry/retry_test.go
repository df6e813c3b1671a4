package retry_test

import (
	"context"
	"errors"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/store/retry"
)

func TestDo(t *testing.T) {
	transient := connector.Retryable(io.EOF)
	for name, c := range map[string]struct {
		policy    retry.Policy
		errs      []error
		want      error
		wantCalls int
	}{
		"succeeds later":                       {retry.Policy{First: time.Second}, []error{transient, transient, nil}, nil, 3},
		"stops at a lasting error":             {retry.Policy{First: time.Second}, []error{transient, io.ErrShortWrite}, io.ErrShortWrite, 2},
		"keeps to its tries":                   {retry.Policy{First: time.Second, Tries: 2}, []error{transient, transient}, io.EOF, 2},
		"tries once":                           {retry.Policy{First: time.Second, Tries: 1}, []error{transient}, io.EOF, 1},
		"counts time from the first failure":   {retry.Policy{First: time.Second, Within: 30 * time.Second}, []error{transient, transient}, io.EOF, 2},
		"returns the cause of a context's end": {retry.Policy{First: 10 * time.Hour}, []error{transient}, context.DeadlineExceeded, 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
			defer cancel()
			calls := 0
			err := c.policy.Do(ctx, retry.Transient, func() error {
				time.Sleep(time.Minute)
				calls++
				return c.errs[calls-1]
			})
			if !errors.Is(err, c.want) || calls != c.wantCalls {
				t.Errorf("%s: got %v after %d calls", name, err, calls)
			}
		})
	}
}

func TestUntil(t *testing.T) {
	for _, c := range []struct {
		doneAt   int
		err      error
		wantErr  error
		wantPoll int
	}{{3, nil, nil, 3}, {9, nil, retry.ErrGaveUp, 5}, {9, io.EOF, io.EOF, 1}} {
		polls := 0
		err := retry.Policy{Tries: 5}.Until(t.Context(), func() (bool, error) {
			polls++
			return polls == c.doneAt, c.err
		})
		if !errors.Is(err, c.wantErr) || polls != c.wantPoll {
			t.Errorf("%+v: got %v after %d polls", c, err, polls)
		}
	}
}

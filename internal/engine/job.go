package engine

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"regexp"
	"strconv"
	"time"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/record"
	"github.com/rowhaul/haul/run"
)

const (
	maxWorkers         = 1024
	resumableSplitRows = 1_000_000
)

// Job has the fields of haul.Job, which documents them and converts to it.
type Job struct {
	Reader           connector.Reader
	Transforms       []connector.Transform
	Writer           connector.Writer
	Incremental      connector.Incremental
	Round            bool
	Streams          []connector.Stream
	SharedTargets    bool
	RequireEmpty     bool
	AllowEmpty       bool
	Workers          int
	Limiter          *run.Limiter
	ErrorLimit       run.ErrorLimit
	Retry            run.Retry
	StallTimeout     time.Duration
	SplitRows        int64
	State            connector.StateStore
	ResumeWithin     time.Duration
	Fingerprint      string
	Resumable        bool
	Distributed      bool
	Verify           bool
	OnReject         func(run.Rejection) error
	OnProgress       func(run.Progress)
	ProgressInterval time.Duration
	Zone             *time.Location
	Notation         *record.Notation
	Logger           *slog.Logger
	RunID            string
}

var runIDPattern = regexp.MustCompile(`^\w{0,64}$`)

func (j Job) validate() error {
	switch {
	case len(j.Streams) > 0 && (j.Reader != nil || j.Writer != nil || len(j.Transforms) > 0 || j.Incremental != connector.Incremental{}):
		return errors.New("a job has either Streams or its own Reader, Transforms, Writer and Incremental")
	case j.Workers < 0 || j.Workers > maxWorkers:
		return fmt.Errorf("%d workers: the number must be from 1 to %d", j.Workers, maxWorkers)
	case j.Retry.Attempts < 0 || j.Retry.Backoff < 0 || j.Retry.MaxBackoff < 0:
		return errors.New("the retry policy has a negative field")
	case j.SplitRows < 0:
		return errors.New("the number of rows in a split is negative")
	case j.ResumeWithin < 0:
		return errors.New("the time within which a run is resumed is negative")
	case j.ProgressInterval < 0:
		return errors.New("the progress interval is negative")
	case !runIDPattern.MatchString(j.RunID):
		return fmt.Errorf("the run ID %q is not up to 64 letters, digits and underscores", j.RunID)
	case j.ErrorLimit.Rows < 0 || !(j.ErrorLimit.Fraction >= 0 && j.ErrorLimit.Fraction <= 1):
		return fmt.Errorf("the error limit %+v needs a count that is not negative and a fraction from 0 to 1", j.ErrorLimit)
	case j.Limiter.Rate().Rows < 0 || j.Limiter.Rate().Bytes < 0:
		return errors.New("the rate limit is negative")
	}
	return nil
}

// withDefaults fills in every default, and moves a plain job's connectors into Streams.
func (j Job) withDefaults() Job {
	if len(j.Streams) == 0 {
		j.Streams = []connector.Stream{{Reader: j.Reader, Transforms: j.Transforms, Writer: j.Writer, Incremental: j.Incremental}}
	}
	j.Resumable = j.Resumable || j.Distributed || j.State != nil
	if j.Resumable {
		j.SplitRows = cmp.Or(j.SplitRows, resumableSplitRows)
	}
	j.Workers = cmp.Or(j.Workers, 1)
	j.Retry.Attempts = cmp.Or(j.Retry.Attempts, 4)
	j.Retry.Backoff = cmp.Or(j.Retry.Backoff, 500*time.Millisecond)
	j.Retry.MaxBackoff = cmp.Or(j.Retry.MaxBackoff, max(30*time.Second, j.Retry.Backoff))
	j.StallTimeout = cmp.Or(j.StallTimeout, time.Hour)
	j.ResumeWithin = cmp.Or(j.ResumeWithin, 12*time.Hour)
	j.ProgressInterval = cmp.Or(j.ProgressInterval, time.Second)
	j.Zone = cmp.Or(j.Zone, time.UTC)
	j.Logger = cmp.Or(j.Logger, slog.New(slog.DiscardHandler))
	j.RunID = cmp.Or(j.RunID, time.Now().UTC().Format("20060102_150405_")+strconv.FormatUint(rand.Uint64()|1<<63, 36))
	return j
}

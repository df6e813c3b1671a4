// Package metrics counts what haul jobs do, for Prometheus.
//
// Register one [Collector], and instrument each job before it runs.
package metrics

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/rowhaul/haul"
)

// Collector is a [prometheus.Collector] for any number of jobs, which may run at the same time.
type Collector struct {
	series []series
}

// series is a counter for each job's name, and the part of a run's progress that it follows.
type series struct {
	*prometheus.CounterVec
	value func(haul.Progress) float64
}

// New returns a collector that has counted nothing.
func New() *Collector {
	c := new(Collector)
	add := func(name, help string, labels prometheus.Labels, value func(haul.Progress) float64) {
		options := prometheus.CounterOpts{Namespace: "haul", Name: name, Help: help, ConstLabels: labels}
		// Prometheus gives the label "job" to what it scrapes.
		c.series = append(c.series, series{prometheus.NewCounterVec(options, []string{"name"}), value})
	}
	count := func(name, help string, value func(haul.Progress) int64) {
		add(name, help, nil, func(p haul.Progress) float64 { return float64(value(p)) })
	}
	count("rows_read_total", "Rows read from sources.", func(p haul.Progress) int64 { return p.Read })
	count("rows_written_total", "Rows given to targets.", func(p haul.Progress) int64 { return p.Written })
	count("rows_rejected_total", "Bad rows.", func(p haul.Progress) int64 { return p.Rejected })
	count("rows_filtered_total", "Rows dropped by a transform.", func(p haul.Progress) int64 { return p.Filtered })
	count("rows_ignored_total", "Rows that a writer left out as it was asked to.", func(p haul.Progress) int64 { return p.Ignored })
	count("rows_unchanged_total", "Rows that a mirror's target had already.", func(p haul.Progress) int64 { return p.Unchanged })
	count("bytes_total", "Size of the values given to writers.", func(p haul.Progress) int64 { return p.Bytes })
	count("retries_total", "Attempts at splits that were redone.", func(p haul.Progress) int64 { return int64(p.Retries) })
	count("splits_total", "Splits to be copied.", func(p haul.Progress) int64 { return int64(p.Splits) })
	count("splits_committed_total", "Splits that have committed.", func(p haul.Progress) int64 { return int64(p.Committed) })

	wait := func(side string, seconds func(haul.Progress) float64) {
		add("wait_seconds_total", "Time spent waiting, summed over the workers.", prometheus.Labels{"for": side}, seconds)
	}
	wait("reader", func(p haul.Progress) float64 { return p.WaitForReader.Seconds() })
	wait("writer", func(p haul.Progress) float64 { return p.WaitForWriter.Seconds() })
	wait("limiter", func(p haul.Progress) float64 { return p.WaitForLimiter.Seconds() })
	return c
}

// Instrument returns the job with an OnProgress that counts one run of it under that name, and then
// calls the job's own. Each run needs its own call.
// The counters are as fresh as the job's ProgressInterval.
func (c *Collector) Instrument(name string, job haul.Job) haul.Job {
	next, counted := job.OnProgress, make([]float64, len(c.series))
	counters := make([]prometheus.Counter, len(c.series))
	for i, s := range c.series {
		counters[i] = s.WithLabelValues(strings.ToValidUTF8(name, "\uFFFD"))
	}
	job.OnProgress = func(p haul.Progress) {
		for i, s := range c.series {
			// Progress falls back when a split is redone. A counter waits for it to catch up.
			if value := s.value(p); value > counted[i] {
				counters[i].Add(value - counted[i])
				counted[i] = value
			}
		}
		if next != nil {
			next(p)
		}
	}
	return job
}

// Describe implements [prometheus.Collector].
func (c *Collector) Describe(out chan<- *prometheus.Desc) {
	for _, s := range c.series {
		s.Describe(out)
	}
}

// Collect implements [prometheus.Collector].
func (c *Collector) Collect(out chan<- prometheus.Metric) {
	for _, s := range c.series {
		s.Collect(out)
	}
}

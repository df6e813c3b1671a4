package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/datax"
)

// dataxLog prints the lines of DataX's log that users' scripts search.
type dataxLog struct {
	out   io.Writer
	jobID int64
	level slog.Level

	transforms                                     bool
	readerRejects, transformRejects, rejectedBytes atomic.Int64
	transformNanos                                 atomic.Int64
}

func (l *dataxLog) log(level slog.Level, source, format string, args ...any) {
	if level >= l.level {
		printf(l.out, "%s [job-%d] %-5s %s - %s\n", time.Now().Format("2006-01-02 15:04:05.000"), l.jobID, level, source, fmt.Sprintf(format, args...))
	}
}

func (l *dataxLog) logger() *slog.Logger { return slog.New(dataxHandler{dataxLog: l}) }

func (l *dataxLog) watch(file *datax.File) {
	for _, warning := range file.Warnings {
		l.log(slog.LevelWarn, "Engine", "%v", warning)
	}
	for _, stream := range file.Job.Streams {
		for i, transform := range stream.Transforms {
			l.transforms, stream.Transforms[i] = true, timed{transform, &l.transformNanos}
		}
	}
	file.Job.ProgressInterval = lineInterval
	file.Job.OnProgress = func(p haul.Progress) {
		l.log(slog.LevelInfo, "StandAloneJobContainerCommunicator", "%s", l.progressLine(p))
	}
	keep := file.Job.OnReject
	file.Job.OnReject = func(r haul.Rejection) error {
		switch r.Stage {
		case "reader":
			l.readerRejects.Add(1)
		case "transform":
			l.transformRejects.Add(1)
		}
		for _, v := range r.Record {
			l.rejectedBytes.Add(int64(len(v.Append(nil))))
		}
		return keep(r)
	}
}

// timed adds up the time that a transform takes.
type timed struct {
	haul.Transform
	nanos *atomic.Int64
}

func (t timed) Bind(in haul.Schema, env haul.Env) (haul.Schema, func(haul.Record) (haul.Record, error), error) {
	out, apply, err := t.Transform.Bind(in, env)
	return out, func(record haul.Record) (haul.Record, error) {
		start := time.Now()
		record, err := apply(record)
		t.nanos.Add(int64(time.Since(start)))
		return record, err
	}, err
}

func (t timed) Reads(in haul.Schema, env haul.Env) ([]int, bool) {
	return connector.ColumnsRead(in, env, t.Transform)
}

// transformed counts as DataX does, filtered records included.
func (l *dataxLog) transformed(c haul.Counts) int64 {
	return c.Read - l.readerRejects.Load() - l.transformRejects.Load()
}

func (l *dataxLog) progressLine(p haul.Progress) string {
	records, seconds := p.Read-p.Filtered, wholeSeconds(p.Elapsed)
	line := fmt.Sprintf("Total %d records, %d bytes | Speed %s/s, %d records/s | Error %d records, %d bytes |  All Task WaitWriterTime %s |  All Task WaitReaderTime %s | ",
		records, p.Bytes, dataxSize(p.Bytes/seconds), records/seconds, p.Rejected, l.rejectedBytes.Load(), dataxTime(p.WaitForWriter), dataxTime(p.WaitForReader))
	if l.transforms {
		// The misspelling is DataX's.
		line += fmt.Sprintf("Transfermor Success %d records | Transformer Error %d records | Transformer Filter %d records | Transformer usedTime %s | ",
			l.transformed(p.Counts), l.transformRejects.Load(), p.Filtered, dataxTime(time.Duration(l.transformNanos.Load())))
	}
	return line + fmt.Sprintf("Percentage %.2f%%", p.Fraction*100)
}

func (l *dataxLog) summarize(result outcome) {
	for _, line := range changes(result) {
		l.log(slog.LevelWarn, "JobContainer", "%s", line)
	}
	switch {
	case errors.Is(result.err, haul.ErrErrorLimit):
		l.failure("Framework-14", result.err)
	case result.err != nil && result.file == nil:
		l.failure("Framework-03", result.err)
	case result.err != nil:
		l.failure("Framework-13", result.err)
	case result.file.DryRun:
		l.log(slog.LevelInfo, "JobContainer", "PreCheck通过")
	default:
		l.log(slog.LevelInfo, "JobContainer", "DataX jobId [%d] completed successfully.", l.jobID)
		l.success(result.Report, cmp.Or(result.file.Job.Zone, time.UTC))
	}
}

func (l *dataxLog) failure(code string, err error) {
	l.log(slog.LevelError, "Engine", "\n\n经DataX智能分析,该任务最可能的错误原因是:\nCode:[%s], Description:[%v]", code, err)
}

func (l *dataxLog) success(r haul.Report, zone *time.Location) {
	line := func(label string, value any) string { return fmt.Sprintf("\n%-26s: %19v", label, value) }
	started, seconds := r.Started.In(zone), wholeSeconds(r.Elapsed)
	l.log(slog.LevelInfo, "JobContainer", "%s\n", line("任务启动时刻", started.Format(time.DateTime))+
		line("任务结束时刻", started.Add(r.Elapsed).Format(time.DateTime))+
		line("任务总计耗时", fmt.Sprintf("%ds", r.Elapsed/time.Second))+
		line("任务平均流量", dataxSize(r.Bytes/seconds)+"/s")+
		line("记录写入速度", fmt.Sprintf("%drec/s", (r.Written+r.Ignored+r.Unchanged)/seconds))+
		line("读出记录总数", r.Read-r.Filtered)+
		line("读写失败总数", r.Rejected))
	if l.transforms && r.Read > 0 {
		l.log(slog.LevelInfo, "JobContainer", "%s\n", line("Transformer成功记录总数", l.transformed(r.Counts))+
			line("Transformer失败记录总数", l.transformRejects.Load())+
			line("Transformer过滤记录总数", r.Filtered))
	}
}

func wholeSeconds(d time.Duration) int64 { return max(int64(d/time.Second), 1) }

func dataxTime(d time.Duration) string { return humanize.FormatFloat("#,###.###", d.Seconds()) + "s" }

func dataxSize(bytes int64) string {
	for i, unit := range slices.Backward([]string{"KB", "MB", "GB", "TB"}) {
		if size := int64(1024) << (10 * i); bytes >= size {
			return fmt.Sprintf("%.2f%s", float64(bytes)/float64(size), unit)
		}
	}
	return fmt.Sprintf("%dB", bytes)
}

// dataxHandler puts haul's own log into DataX's layout.
type dataxHandler struct {
	*dataxLog
	attrs []slog.Attr
}

func (h dataxHandler) Enabled(_ context.Context, level slog.Level) bool { return level >= h.level }
func (h dataxHandler) WithGroup(string) slog.Handler                    { return h }

func (h dataxHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return dataxHandler{h.dataxLog, slices.Concat(h.attrs, attrs)}
}

func (h dataxHandler) Handle(_ context.Context, record slog.Record) error {
	words := []string{record.Message}
	for _, attr := range slices.AppendSeq(slices.Clone(h.attrs), record.Attrs) {
		words = append(words, attr.String())
	}
	h.log(record.Level, "haul", "%s", strings.Join(words, " "))
	return nil
}

package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/rowhaul/haul"
)

const rejectVersion = 1

// rejectJSON is one line of a reject file.
type rejectJSON struct {
	Version int    `json:"version"`
	Run     string `json:"run"`
	Stream  string `json:"stream,omitempty"`
	// Table is the target of a copy of one table, whose stream has no name.
	Table string `json:"table,omitempty"`
	// Cursor is that of an incremental stream, whose later runs read the row again.
	Cursor string `json:"cursor,omitempty"`
	Split  string `json:"split"`
	Stage  string `json:"stage"`
	Column string `json:"column"`
	Reason string `json:"reason"`
	// Columns is absent from the files of earlier releases.
	Columns []string          `json:"columns,omitempty"`
	Record  []json.RawMessage `json:"record"`
	// Kinds tells a string from a decimal, a date or base64.
	Kinds []haul.Kind `json:"kinds"`
}

// rejectFile is unbuffered: a bad row is in the file before the job can publish without it.
type rejectFile struct {
	file    *os.File
	pattern string // names the file that the first bad row makes, if the user named none
	used    bool
	table   string
}

// openRejects adds to the file of a resumable job, since it may hold an earlier process's rows of this run.
func openRejects(path, job string, now time.Time, resumable bool) (*rejectFile, error) {
	if path == "" {
		return &rejectFile{pattern: fmt.Sprintf("%.50s.%s-*.rejects.jsonl", jobName(job), now.Format("20060102-150405"))}, nil
	}
	file, err := openPrivate(path, resumable)
	if err != nil {
		return nil, fmt.Errorf("--rejects: %w", err)
	}
	return &rejectFile{file: file}, nil
}

// openRunsRejects is [openRejects] for a run that must not wipe an earlier one's rows, which may not be replayed yet.
func openRunsRejects(path, job string, resumable bool, line *copyLine, logger *slog.Logger) (*rejectFile, error) {
	if !resumable {
		kept, err := keepRejects(path)
		if resumable = err != nil; resumable {
			logger.Warn("could not set an earlier run's bad rows aside, so this run's are added to them", "path", path, "error", err)
		} else if kept != "" {
			logger.Warn("moved an earlier run's bad rows to a file of their own", "path", kept)
		}
	}
	rejects, err := openRejects(path, job, time.Now(), resumable)
	if err == nil && line != nil {
		rejects.table = line.table
	}
	return rejects, err
}

func (f *rejectFile) add(r haul.Rejection, cursor string) (err error) {
	if f.file == nil {
		if f.file, err = os.CreateTemp(".", f.pattern); err != nil {
			return fmt.Errorf("%w; name a file for bad rows with --rejects", err)
		}
	}
	f.used = true
	line := rejectJSON{rejectVersion, r.RunID, r.Stream, f.table, cursor, r.Split, r.Stage, r.Column, r.Reason, r.Columns, []json.RawMessage{}, []haul.Kind{}}
	for _, v := range r.Record {
		if !utf8.Valid(v.Raw()) {
			v = haul.Bytes(v.Raw()) // JSON would replace what made the row bad
		}
		cell, err := withOffset(v).MarshalJSON()
		if err != nil {
			return err
		}
		line.Record, line.Kinds = append(line.Record, cell), append(line.Kinds, v.Kind())
	}
	encoder := json.NewEncoder(f.file)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(line)
}

// withOffset spells out the offset of a datetime that stands for a moment.
func withOffset(v haul.Value) haul.Value {
	offset, known := v.Offset()
	if !known || v.Kind() != haul.KindDateTime {
		return v
	}
	return haul.String(v.String() + strings.TrimSuffix(time.Unix(0, 0).In(time.FixedZone("", offset)).Format("-07:00:00"), ":00"))
}

// close returns the file's full name if it holds any row.
func (f *rejectFile) close() (name string, err error) {
	if f.file == nil {
		return "", nil
	}
	if f.used {
		name, err = filepath.Abs(f.file.Name())
	}
	return name, errors.Join(err, f.file.Close())
}

package cli

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/file"
	"github.com/rowhaul/haul/internal/cell/dateformat"
	"github.com/rowhaul/haul/internal/store/oneshot"
	"github.com/rowhaul/haul/mysql"
)

// addAll sorts the lines into rows and those that are still bad. It fails for one that cannot be a row of the stream.
func (s *replayStream) addAll(ctx context.Context, lines []rejectLine) error {
	if len(lines) > 0 {
		s.narrowTo(lines[0].Columns)
	}
	for _, line := range lines {
		schema := s.source
		if line.Stage == stageWriter {
			schema = s.schema
		}
		row, err := s.arrange(line, schema)
		if err == nil && row != nil {
			err = s.restoreOffsets(ctx, row, schema)
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", line.number, err)
		}
		if row, err = s.transform(line, row); err != nil {
			line.RunID, line.Reason = s.env.RunID, fmt.Sprintf("line %d: %v", line.number, err)
			s.stillBad = append(s.stillBad, line.Rejection)
		} else if row == nil {
			s.filtered++
		} else {
			s.rows, s.origins[keyOf(row)] = append(s.rows, row), line.number
		}
	}
	return nil
}

// narrowTo goes by the columns that the rows were read with, where the source has others by now, or hides some.
func (s *replayStream) narrowTo(names []string) {
	if !s.allColumns || len(s.steps) > 0 || len(names) == 0 || len(names) == len(s.source) {
		return
	}
	var schema haul.Schema
	for _, name := range names {
		column := haul.Column{Name: name}
		if at := s.source.Index(name); at >= 0 {
			column = s.source[at]
		}
		schema = append(schema, column)
	}
	s.source, s.schema = schema, schema
}

// arrange puts a line's values in the schema's order. It returns none for a line of text that the reader could not cut into columns.
func (s *replayStream) arrange(line rejectLine, schema haul.Schema) (haul.Record, error) {
	if line.Stage == stageReader && line.Column == "" && (len(line.Record) != cmp.Or(len(line.Columns), len(schema)) || len(s.fileColumns()) > 0) {
		return nil, nil
	}
	if len(line.Record) != len(schema) {
		return nil, fmt.Errorf("it has %s for the columns %s", count(int64(len(line.Record)), "value"), strings.Join(schema.Names(), ", "))
	}
	if _, fromFiles := s.Reader.(file.Reader); fromFiles && line.Columns == nil && s.allColumns && s.source.Index("column0") != 0 {
		return nil, fmt.Errorf(`it does not name its values, and the files may have changed since: add "columns", such as ["%s"]`, strings.Join(schema.Names(), `","`))
	}
	row := slices.Clone(line.Record)
	if line.Columns == nil || slices.Equal(line.Columns, schema.Names()) {
		return row, nil
	}
	for i, column := range schema {
		at := slices.Index(line.Columns, column.Name)
		if at < 0 || schema.Index(column.Name) != i {
			return nil, fmt.Errorf("its columns are not the job's, which are %s", strings.Join(schema.Names(), ", "))
		}
		row[i] = line.Record[at]
	}
	return row, nil
}

func (s *replayStream) fileColumns() []file.Column {
	files, _ := s.Reader.(file.Reader)
	return files.Columns
}

// transform takes a row through the steps that it has not passed. It returns none for one that is filtered out.
func (s *replayStream) transform(line rejectLine, row haul.Record) (_ haul.Record, err error) {
	for _, i := range s.unspelt {
		if i < len(row) && row[i].Kind() == haul.KindString {
			return nil, haul.BadRow(s.schema[i].Name, errors.New(`text for a binary column may be Base64 or not: give SOURCE too, or change its kind to "bytes"`))
		}
	}
	if line.Stage == stageWriter {
		return row, nil
	}
	if line.Stage == stageReader {
		if err := s.finishReading(line, row); err != nil {
			return nil, err
		}
	}
	if len(s.steps) == 0 {
		return row, nil // the run converts it, and knows what the writer takes as it is
	}
	for i := range row {
		column := &s.source[i]
		if row[i], err = s.env.Notation.Apply(row[i], column.Kind, s.env.Zone); err == nil {
			row[i], _, err = row[i].Fit(column.Kind, s.env.Zone, s.Round)
		}
		if err != nil {
			return nil, haul.BadRow(column.Name, err)
		}
	}
	for _, apply := range s.steps {
		if row, err = apply(row); row == nil || err != nil {
			return nil, err
		}
	}
	row = slices.Clone(row)
	for i := range row {
		row[i] = row[i].Clone() // a transform may reuse its buffers
	}
	return row, nil
}

// finishReading does what the reader had left to do when it rejected the row.
func (s *replayStream) finishReading(line rejectLine, row haul.Record) error {
	if row == nil && line.Columns != nil {
		return fmt.Errorf(`it holds a line's raw fields: make "record" the values of %s`, strings.Join(line.Columns, ", "))
	}
	if row == nil {
		return fmt.Errorf(`it holds a line's raw fields: make "record" the values of %s, and "stage" "transform"`, strings.Join(s.source.Names(), ", "))
	}
	at := s.source.Index(line.Column)
	if line.Columns != nil {
		at = slices.Index(line.Columns, line.Column)
	}
	if at >= 0 && line.Record[at].IsNull() && line.kinds[at] == haul.KindNull {
		return haul.BadRow(line.Column, errors.New(`it has no value: give one, or for NULL change its kind to "string"`))
	}
	for i, column := range s.fileColumns() {
		if i >= len(row) || row[i].IsNull() {
			continue
		}
		if column.Base64 && row[i].Kind() == haul.KindString {
			binary, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(row[i].String(), "="))
			if err != nil {
				return haul.BadRow(s.source[i].Name, err)
			}
			row[i] = haul.Bytes(binary)
		}
		if column.Null != nil && row[i].Equal(haul.String(*column.Null)) {
			row[i] = haul.Null()
		}
		if column.Pattern != "" && !row[i].IsNull() && !row[i].Kind().HasDay() {
			pattern, err := dateformat.Compile(column.Pattern)
			if err == nil {
				row[i], err = pattern.Read(row[i])
			}
			if err != nil {
				return haul.BadRow(s.source[i].Name, err)
			}
		}
	}
	return nil
}

// restoreOffsets has MySQL say which moment a TIMESTAMP stands for, where an edit or an earlier release has left only its wall clock.
func (s *replayStream) restoreOffsets(ctx context.Context, row haul.Record, schema haul.Schema) error {
	for i, column := range schema {
		if _, known := row[i].Offset(); known || !column.Zoned || column.Native.Store != string(storeMySQL) || row[i].IsNull() {
			continue
		}
		clock, err := row[i].Convert(haul.KindDateTime, s.env.Zone)
		if err != nil { // the run rejects it
			continue
		}
		source, ok := s.Reader.(mysql.Reader)
		if !ok {
			return fmt.Errorf("the time zone of %s is not known: end the value in its offset, such as +08:00", column.Name)
		}
		minute := clock.String()[:len("2006-01-02 15:04")]
		if _, asked := s.offsets[minute]; !asked {
			query := mysql.Reader{DSN: source.DSN, Session: source.Session, WallClock: true}
			if len(source.Shards) > 0 {
				query.DSN = source.Shards[0].DSN
			}
			// The text is haul's own spelling of a datetime.
			query.Query = fmt.Sprintf("SELECT TIMESTAMPDIFF(SECOND, CONVERT_TZ('%s', @@session.time_zone, '+00:00'), '%[1]s')", minute)
			var unread error
			err := oneshot.Each(ctx, query, func(answer haul.Record) { s.offsets[minute], unread = answer[0].Long() })
			if err = errors.Join(err, unread); err != nil {
				return fmt.Errorf("ask the source for the time zone of %s: %w", column.Name, err)
			}
		}
		row[i] = clock.WithOffset(int(s.offsets[minute]))
	}
	return nil
}

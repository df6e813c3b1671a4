package cli

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/record"
)

const stageReader, stageTransform, stageWriter = "reader", "transform", "writer"

// rejectLine is a bad row that was read back, perhaps after someone has mended it.
type rejectLine struct {
	haul.Rejection
	number int
	table  string
	cursor string
	kinds  []haul.Kind
}

// readRejects returns the bad rows of the file's last run.
func readRejects(path string) (rejections []haul.Rejection, _ error) {
	lines, err := readRejectLines(path)
	if err != nil {
		return nil, fmt.Errorf("--rejects: %w", err)
	}
	for _, line := range lines {
		if len(rejections) > 0 && rejections[0].RunID != line.RunID {
			rejections = nil
		}
		rejections = append(rejections, line.Rejection)
	}
	return rejections, nil
}

func readRejectLines(path string) ([]rejectLine, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }() // nothing was written
	lines, err := parseRejects(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return lines, nil
}

// parseRejects also takes rows that an editor or jq has spread over several lines.
func parseRejects(from io.Reader) (lines []rejectLine, _ error) {
	text := &lineCounter{from: bufio.NewReader(transform.NewReader(from, unicode.BOMOverride(transform.Nop)))}
	for decoder := json.NewDecoder(text); ; {
		var raw json.RawMessage
		err := decoder.Decode(&raw)
		if errors.Is(err, io.EOF) {
			return lines, nil
		}
		if err != nil {
			rest, _ := io.ReadAll(decoder.Buffered()) // from memory
			return nil, fmt.Errorf("line %d is not JSON: %w", text.lineOf(bytes.TrimSpace(rest)), err)
		}
		line := rejectLine{number: text.lineOf(raw)}
		if err := line.parse(raw); err != nil {
			return nil, fmt.Errorf("line %d: %w", line.number, err)
		}
		lines = append(lines, line)
	}
}

// lineCounter gives at most one line at a time, so that a decoder is never further than the line that it needs.
type lineCounter struct {
	from *bufio.Reader
	// ended counts the line ends so far, and last those before the last character that is no blank.
	ended, last int
}

func (c *lineCounter) Read(p []byte) (n int, _ error) {
	for n < len(p) {
		b, err := c.from.ReadByte()
		if err != nil {
			return n, err
		}
		p[n], n = b, n+1
		if b == '\n' {
			c.ended++
			break
		}
		if b > ' ' {
			c.last = c.ended
		}
	}
	return n, nil
}

// lineOf returns the line on which the text that was read last begins.
func (c *lineCounter) lineOf(text []byte) int { return c.last + 1 - bytes.Count(text, []byte("\n")) }

func (l *rejectLine) parse(raw []byte) error {
	var row rejectJSON
	err := json.Unmarshal(raw, &row)
	// A line of text may have had too few or too many fields, all of which are strings.
	isRaw := row.Stage == stageReader && row.Column == ""
	isText := !slices.ContainsFunc(row.Kinds, func(kind haul.Kind) bool { return kind != haul.KindString && kind != haul.KindNull })
	if row.Stage != stageWriter && isText && len(row.Kinds) != len(row.Record) {
		row.Kinds = slices.Repeat([]haul.Kind{haul.KindString}, len(row.Record))
	}
	switch {
	case !utf8.Valid(raw):
		return errors.New("it is not UTF-8: save the file in that encoding")
	case err != nil && raw[0] == '{':
		if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			return fmt.Errorf("%q must not be a JSON %s", wrong.Field, wrong.Value)
		}
		return err
	case row.Version != rejectVersion:
		return fmt.Errorf("it is not a bad row of version %d", rejectVersion)
	case len(row.Kinds) != len(row.Record):
		return fmt.Errorf(`"record" has %s, and "kinds" has %d`, count(int64(len(row.Record)), "value"), len(row.Kinds))
	case row.Columns != nil && len(row.Columns) != len(row.Record) && !isRaw:
		return fmt.Errorf(`"record" has %s, and "columns" has %d`, count(int64(len(row.Record)), "value"), len(row.Columns))
	case !slices.Contains([]string{stageReader, stageTransform, stageWriter}, row.Stage):
		return errors.New(`"stage" must be reader, transform or writer`)
	}
	l.Rejection = haul.Rejection{
		RunID: row.Run, Stream: row.Stream, Split: row.Split, Stage: row.Stage, Column: row.Column, Reason: row.Reason, Columns: row.Columns,
	}
	l.kinds, l.table, l.cursor = row.Kinds, row.Table, row.Cursor
	for i, cell := range row.Record {
		v, err := parseCell(row.Kinds[i], cell)
		if err != nil {
			return fmt.Errorf("value %d: %w", i+1, err)
		}
		l.Record = append(l.Record, v)
	}
	return nil
}

// parseCell goes by the value where its kind no longer fits. Its column will judge it.
func parseCell(kind haul.Kind, cell json.RawMessage) (haul.Value, error) {
	text := string(cell)
	switch {
	case text == "null":
		return haul.Null(), nil
	case kind == haul.KindBytes:
		var binary []byte
		if cell[0] != '"' || json.Unmarshal(cell, &binary) != nil {
			return haul.Null(), errors.New(`it is not Base64; if it is text, change its kind to "string"`)
		}
		return haul.Bytes(binary), nil
	case cell[0] == '"':
		if err := json.Unmarshal(cell, &text); err != nil {
			return haul.Null(), err
		}
	case kind == haul.KindNull:
		for _, likely := range []haul.Kind{haul.KindLong, haul.KindDecimal, haul.KindBool} {
			if v, err := haul.Parse(likely, cell, nil); err == nil {
				return v, nil
			}
		}
	}
	if kind == haul.KindDateTime {
		for _, layout := range []string{"Z07:00", "Z07:00:00"} {
			if t, err := time.Parse(time.DateTime+layout, strings.Replace(text, "T", " ", 1)); err == nil {
				return record.ZonedDateTime(t), nil
			}
		}
	}
	// A value that the kind would cut, or put in a zone, is left for the job's own rules.
	if v, err := haul.Parse(kind, []byte(text), nil); err == nil && (!kind.HasDay() || v.String() == text) {
		return v, nil
	}
	return haul.String(text), nil
}

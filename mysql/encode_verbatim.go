package mysql

import (
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/record"
)

// TakesVerbatim asks for what only MySQL holds: dates such as 0000-00-00, which come as text,
// and text that has no Unicode form, which comes as bytes.
func (writeDialect) TakesVerbatim(_ int, from record.Native) bool {
	mayBeDate := slices.Contains([]string{"date", "datetime", "timestamp"}, parseType(from.Type).name) || from.Type == ""
	return from.Store == "mysql" && (lossyCharset(from.Charset) || mayBeDate)
}

// takesInvalidDates allows for shards of different kinds, which leave the source's kind open.
func (f *field) takesInvalidDates() bool {
	return f.Source.Native.Verbatim && (f.Source.Kind >= haul.KindDate || f.Source.Kind == haul.KindNull && f.kind.HasDay())
}

var printedDate = regexp.MustCompile(`^\d{4}-(0\d|1[0-2])-([0-2]\d|3[01])( ([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d{1,6})?)?$`)

// isInvalidDate reports whether v is a date that only MySQL holds. A shard of text may give any other text.
func (f *field) isInvalidDate(v haul.Value) bool {
	if v.Kind() != haul.KindString || !f.takesInvalidDates() {
		return false
	}
	_, err := v.Convert(haul.KindDateTime, nil)
	return f.Source.Kind != haul.KindNull || err != nil && printedDate.Match(v.Raw())
}

func (f *field) getsEncodedText() bool {
	return f.Source.Native.Verbatim && lossyCharset(f.Source.Native.Charset)
}

func (f *field) takesEncodedText() bool {
	return f.getsEncodedText() && f.Charset == f.Source.Native.Charset
}

// allowInvalidDates changes an sql_mode if the source may have such dates. All other dates are checked before they are sent.
func (l *loader) allowInvalidDates(modes []string) []string {
	if !slices.ContainsFunc(l.fields, func(f field) bool { return f.takesInvalidDates() }) {
		return modes
	}
	modes = slices.DeleteFunc(modes, func(mode string) bool { return mode == "TRADITIONAL" || strings.HasPrefix(mode, "NO_ZERO_") })
	return append(modes, "ALLOW_INVALID_DATES")
}

// invalidDate returns a date such as 2024-00-10 as the column will print it.
func (f *field) invalidDate(v haul.Value) (string, error) {
	day, clock, _ := strings.Cut(v.String(), " ")
	clock, fraction, _ := strings.Cut(clock, ".")
	fraction = strings.TrimRight(fraction, "0")
	if clock == "" {
		clock = "00:00:00"
	}
	switch {
	case f.kind == haul.KindTime, len(fraction) > f.size, f.kind == haul.KindDate && clock != "00:00:00", strings.Trim(day+clock+fraction, "0123456789-:") != "":
		return "", fmt.Errorf("%s cannot hold %v", f.Type, v)
	case f.kind == haul.KindDate:
		return day, nil
	case f.size > 0:
		clock += "." + fraction + strings.Repeat("0", f.size-len(fraction))
	}
	return day + " " + clock, nil
}

// appendEncodedText spells bytes in the source's character set. LOAD DATA would convert them, so it gets them from appendEncodedFields.
func (l *loader) appendEncodedText(dst []byte, f *field, data []byte) ([]byte, error) {
	switch {
	case !f.takesEncodedText():
		return nil, errNoUnicode(f.Source.Native.Charset)
	case l.infile:
		return dst, nil
	}
	return l.appendHex(dst, data), nil
}

// appendEncodedFields ends a line for LOAD DATA with one more field for each of l.encodedText.
func (l *loader) appendEncodedFields(dst []byte, row haul.Record) []byte {
	for _, f := range l.encodedText {
		if v := row[f.Position]; v.Kind() == haul.KindBytes {
			dst = hex.AppendEncode(append(dst, '\t'), v.Raw())
		} else {
			dst = append(dst, "\t\\N"...)
		}
	}
	return dst
}

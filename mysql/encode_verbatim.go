package mysql

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/record"
)

// TakesVerbatim asks for what only MySQL holds: dates such as 0000-00-00, which come as text,
// and text that has no Unicode form, which comes as bytes.
func (writeDialect) TakesVerbatim(_ int, from record.Native) bool {
	mayBeDate := slices.Contains([]string{"date", "datetime", "timestamp"}, parseType(from.Type).name) || from.Type == "" && from.Charset == ""
	return from.Store == "mysql" && (lossyCharset(from.Charset) || mayBeDate)
}

func (f *field) takesInvalidDates() bool {
	return f.Source.Native.Verbatim && f.Source.Kind >= haul.KindDate
}

func (f *field) getsEncodedText() bool {
	return f.Source.Native.Verbatim && f.Source.Kind == haul.KindString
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

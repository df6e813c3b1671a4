package datax

import (
	"cmp"
	"io"
	"os"
	"slices"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/java/javadate"
	"github.com/rowhaul/haul/internal/java/javazone"
)

const dataxZone = "GMT+8"

// Settings is what a plugin may need to know of the whole job.
type Settings struct {
	// Strict is [Options.Strict]: where a parameter is absent, take the Go API's default and not DataX's.
	Strict bool
	// Round and OnDelimiter are the job's, or else the site's, for writers that do not give their own.
	Round       bool
	OnDelimiter string
	// Zone is common.column.timeZone.
	Zone *time.Location
	// Channels is the number of workers.
	Channels int
	// LookupEnv, Stdin and Stdout are those of [Options], and are never nil.
	LookupEnv func(name string) (string, bool)
	Stdin     io.Reader
	Stdout    io.Writer
}

func (l *loader) jobSettings(channels int, setting, column Param) Settings {
	l.options.Strict = setting.Get("strict").Bool(false) || l.options.Strict
	s := Settings{Strict: l.options.Strict, Channels: channels, LookupEnv: l.options.LookupEnv, Stdin: l.options.Stdin, Stdout: l.options.Stdout}
	s.Round, s.OnDelimiter = setting.Get("round").Bool(false), onDelimiter(setting, "reject")
	if l.lenient() {
		s.Round, s.OnDelimiter = true, "replace"
	}
	if s.LookupEnv == nil {
		s.LookupEnv = func(string) (string, bool) { return "", false }
	}
	if s.Stdin == nil {
		s.Stdin = os.Stdin
	}
	if s.Stdout == nil {
		s.Stdout = os.Stdout
	}

	defaultZone := dataxZone
	if s.Strict {
		defaultZone = "UTC"
	}
	var err error
	if s.Zone, err = javazone.Load(column.Get("timeZone").Text(defaultZone)); err != nil {
		column.Get("timeZone").Failf("%v", err)
		s.Zone = time.UTC
	}

	return s
}

// notation maps the rest of common.column. A pattern that is DataX's default counts as absent, so
// that a copy of core.json drops no fraction of a second.
func notation(column Param) *haul.Notation {
	column.Accept("locale")
	pattern := func(p Param, standard string) string {
		text := p.Text(standard)
		if _, err := javadate.Compile(text); err != nil {
			p.Failf("%v", err)
		} else if text != standard {
			return text
		}
		return ""
	}
	s := haul.Spellings{
		DateTime: pattern(column.Get("datetimeFormat"), "yyyy-MM-dd HH:mm:ss"),
		Date:     pattern(column.Get("dateFormat"), "yyyy-MM-dd"),
		Time:     pattern(column.Get("timeFormat"), "HH:mm:ss"),
		Charset:  columnCharset(column.Get("encoding")),
		Base64:   column.Get("bytesFormat").Choice("", "base64") != "",
	}
	for _, p := range column.Get("extraFormats").List() {
		s.Extra = append(s.Extra, cmp.Or(pattern(p, "yyyyMMdd"), "yyyyMMdd"))
	}
	if s.DateTime+s.Date+s.Time == "" && s.Charset == nil && !s.Base64 && !slices.ContainsFunc(s.Extra, func(extra string) bool { return extra != "yyyyMMdd" }) {
		return nil
	}
	n, err := haul.NewNotation(s)
	if err != nil {
		column.Failf("%v", err)
	}
	return n
}

// rounds reports whether a writer may drop the digits, fractions and times of day that its columns lack.
func rounds(writer Param) bool { return writer.Get("round").Bool(writer.Settings().Round) }

// lenient reports whether the job keeps the defaults of [Options.Legacy].
func (l *loader) lenient() bool { return l.options.Legacy && !l.options.Strict }

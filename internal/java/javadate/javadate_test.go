package javadate

import (
	"testing"
	"time"
)

var east = time.FixedZone("GMT+08:00", 8*3600)

func compile(t testing.TB, pattern string) *Pattern {
	t.Helper()
	p, err := Compile(pattern)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestAppend(t *testing.T) {
	moment := time.Date(2024, 12, 30, 0, 5, 9, 12345678, east)
	for pattern, want := range map[string]string{
		"yyyyMMddHHmmssSSS":            "20241230000509012",
		"yyyy-MM-dd HH:mm:ss.SSSSSS":   "2024-12-30 00:05:09.012345",
		"YYYY/M/d H:m:s.S":             "2024/12/30 0:5:9.012",
		"yy年MM月dd日":                    "24年12月30日",
		"EEE, d MMM yyyy hh:mm a Z":    "Mon, 30 Dec 2024 12:05 AM +0800",
		"EEEE MMMM DDD u kk KK":        "Monday December 365 1 24 00",
		"yyyy-MM-dd'T'HH:mm:ssXXX":     "2024-12-30T00:05:09+08:00",
		"h 'o''clock' '' X XX z G yyy": "0 o'clock ' +08 +0800 GMT+08:00 AD 2024",
	} {
		if got := string(compile(t, pattern).Append(nil, moment)); got != want {
			t.Errorf("%s: got %q, want %q", pattern, got, want)
		}
	}
}

func TestParse(t *testing.T) {
	for _, c := range [][3]string{
		{"yyyyMMddHHmmssSSS", "20240229235958007", "2024-02-29T23:59:58.007+08:00"},
		{"yyyy-MM-dd", "2024-1-2", "2024-01-02T00:00:00+08:00"},
		{"yyyy-MM-dd", "0001-01-01", "0001-01-01T00:00:00+08:00"},
		{"yyyy-MM-dd HH:mm:ss.SSS", "2020-04-28 20:46:54.922357", "2020-04-28T20:46:54.922357+08:00"},
		{"yyyy-MM-dd hh:mm", "2024-01-02 12:30", "2024-01-02T12:30:00+08:00"},
		{"dd/MMM/yy h:mm a", "02/jan/24 12:30 am", "2024-01-02T00:30:00+08:00"},
		{"yyyy-MM-dd'T'HH:mmX", "2024-01-02T00:00Z", "2024-01-02T08:00:00+08:00"},
		{"EEE MMMM d yyyy z", "Tue January 2 2024 GMT-05:30", "2024-01-02T13:30:00+08:00"},
		{"yyyyDDD", "2024060", "2024-02-29T00:00:00+08:00"},
		{"HH:mm MM/dd/yyyy", "10:20 03/04/2024", "2024-03-04T10:20:00+08:00"},
		{"mm:ss", "20:30", "1970-01-01T00:20:30+08:00"},
		{"HH:mm:ss", "10:20:30", "1970-01-01T10:20:30+08:00"},
		{"yyyy-MM-dd", "2023-02-29", ""},
		{"yyyy-MM-dd", "2024-13-01", ""},
		{"yyyy-MM-dd", "24-01-01", ""},
		{"yyyy-MM-dd", "0000-01-01", ""},
		{"yyyy-MM-dd", "2024-01-02 10:20:30", ""},
		{"yyyy-MM-dd HH:mm", "2024-01-02 10:60", ""},
		{"yyyyMMdd", "20241", ""},
		{"yyyyDDD", "2023366", ""},
		{"EEE yyyy-MM-dd", "Mon 2024-01-02", ""},
		{"yyyy z", "2024 CST", ""},
		{"h a", "13 PM", ""},
	} {
		got, err := compile(t, c[0]).Parse(c[1], east)
		if (err != nil) != (c[2] == "") || err == nil && got.Format(time.RFC3339Nano) != c[2] {
			t.Errorf("%q as %s: got %v, %v; want %q", c[1], c[0], got, err, c[2])
		}
	}
}

func TestCompileRefuses(t *testing.T) {
	for _, pattern := range []string{"", "yyyy-MM-ddTHH", "yyyy 'open", "yyyy-ww", "XXXX",
		"yyyy-mm-dd", "yyyymmdd HH:mm", "dd/mm/yyyy", "yyyy-MM-dd HH:MM:ss", "yyyy-MM-dd hh:MM", "yyyy-MM-DD", "HH:mm:SS",
	} {
		if _, err := Compile(pattern); err == nil {
			t.Errorf("%q was accepted", pattern)
		}
	}
}

func TestNoAllocation(t *testing.T) {
	p, buffer := compile(t, "yyyy-MM-dd HH:mm:ss.SSSXXX"), make([]byte, 0, 64)
	if n := testing.AllocsPerRun(10, func() {
		parsed, _ := p.Parse("2024-01-02 10:20:30.123+01:00", east)
		p.Append(buffer, parsed)
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func FuzzParse(f *testing.F) {
	f.Add("yyyy-MM-dd'T'HH:mm:ss.SSSXXX", "2024-01-02T10:20:30.123+01:00")
	f.Add("EEE MMM d yy h a", "Tue Jan 2 24 1 PM")
	exact := compile(f, "yyyyMMddHHmmssSSSSSSSSS")
	f.Fuzz(func(t *testing.T, pattern, text string) {
		p, err := Compile(pattern)
		if err != nil {
			return
		}
		parsed, err := p.Parse(text, nil)
		if err != nil || parsed.Year() < 1 || parsed.Year() > 9999 {
			return
		}
		p.Append(nil, parsed)
		if again, err := exact.Parse(string(exact.Append(nil, parsed)), nil); err != nil || !again.Equal(parsed) {
			t.Errorf("%v came back as %v, %v", parsed, again, err)
		}
	})
}

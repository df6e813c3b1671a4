package pipe

import (
	"strings"
	"testing"

	"github.com/rowhaul/haul/connector"
)

func TestRunsShareALockIfTheirScopesMayOverlap(t *testing.T) {
	today := strings.NewReplacer("{0}", "2025-01-15", "{1}", "2025-01-16", "{7}", "2025-01-22", "{day}", "20250115", "{n}", "1000")
	tomorrow := strings.NewReplacer("{0}", "2025-01-16", "{1}", "2025-01-17", "{7}", "2025-01-23", "{day}", "20250116", "{n}", "2000000")
	for scope, shared := range map[string]bool{
		"dt = '{0}'":                                           false,
		"n > 0 AND dt = {day}":                                 false,
		"m = 202501 and dt = {day}":                            false,
		"partition p{day}":                                     false,
		"at >= '{0}' and at < '{1}'":                           false,
		"at < '{1}' and at >= '{0}'":                           false,
		"dt between '{0}' and '{0}'":                           false,
		"id >= {n} and id < {n} + 10":                          false,
		"tenant = {n} and dt >= '{0}'":                         false,
		"at BETWEEN '{0} 00:00:00' AND '{0} 23:59:59.999'":     false,
		"at >= '{0} 10:00' and at < '{0} 10:15'":               false,
		"at >= '{0}' and at < date_add('{0}', interval 1 day)": false,
		`{"at":{"$gte":{"$date":"{0}T16:00:00Z"},"$lt":{"$date":"{1}T16:00:00Z"}}}`: false,
		`{"a":{"$gt":0},"dt":"{0}"}`: false,

		"dt >= '{0}'":                                          true,
		"tenant = 5 and dt > {day}":                            true,
		"id >= {n}":                                            true,
		"dt between '{0}' and '{1}'":                           true,
		"at >= '{0}' and at <= '{1}'":                          true,
		"at >= '{0}' and at < '{7}'":                           true,
		"dt in ('{0}', '{1}')":                                 true,
		"(dt = '{0}') OR (dt = '{1}')":                         true,
		"at >= '{0} 10:00' and at < '{0} 13:00'":               true,
		"dt between date_sub('{0}', interval 7 day) and '{0}'": true,
		"dt > '{0}'::date - 30 and dt <= '{0}'":                true,
		`{"at":{"$gte":{"$date":"{0}T00:00:00Z"}}}`:            true,
		`{"id":{"$gt":{n}}}`:                                   true,
	} {
		a, b := LockPart(connector.Target{Scope: today.Replace(scope)}), LockPart(connector.Target{Scope: tomorrow.Replace(scope)})
		if a == b != shared {
			t.Errorf("%s: the locks are %s and %s", scope, a, b)
		}
	}
	for _, month := range []string{"dt >= '2025-02-01' and dt < '2025-03-01'", "dt between 20250201 and 20250228"} {
		if got := LockPart(connector.Target{Scope: month}); got != month {
			t.Errorf("%s has the lock %s", month, got)
		}
	}
}

func FuzzLockPart(f *testing.F) {
	f.Add("at between '2025-01-15 00:00:00' and '2025/a1=1/b22=15/c333=3'")
	f.Fuzz(func(t *testing.T, scope string) {
		if got := LockPart(connector.Target{Scope: scope}); got == "" != (scope == "") {
			t.Errorf("%q has the lock %q", scope, got)
		}
	})
}

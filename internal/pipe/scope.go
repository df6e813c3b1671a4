package pipe

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/rowhaul/haul/connector"
)

// MustHoldAll reports whether a full load means to replace the target's scope with its rows, given whether
// some of them are there. Otherwise the scope is only being cleared out, and the load appends.
func (p *Pipe) MustHoldAll(t connector.Target, holdsSome bool) bool {
	if p.Incremental.Column != "" || t.Purges || t.Amends || negation.MatchString(t.Scope) {
		return false
	}
	days := datesIn(t.Scope)
	if holdsSome && (len(days) > 0 || recent.MatchString(t.Scope)) {
		return true
	}
	scope, reads := words(t.Scope), []string{p.Reads.Traits().Identity}
	for _, source := range p.Sources {
		if strings.Contains(words(source.Filter), scope) {
			return true
		}
		reads = append(reads, source.Name, source.Filter)
	}
	return slices.ContainsFunc(datesIn(strings.Join(reads, " ")), func(read date) bool { return slices.ContainsFunc(days, read.sameDay) })
}

var (
	// negation matches a scope that keeps one day, and recent one that begins at a time which the server works out.
	negation   = regexp.MustCompile(`(?i)^[^<>=]+(?:<>|!=)[^<>=]+$`)
	recent     = regexp.MustCompile(`(?i)(?:>|between\b)[^<>]*\b(?:now|curdate|current_date|current_timestamp|today|yesterday)\b`)
	wordOrSign = regexp.MustCompile(`[\pL\pN_]+|[<>=!]+`)
)

// reachesToday reports whether the rows "before some date" are all but the last two days', as those of "dt <= '${dt}'" are.
func reachesToday(scope string) bool {
	dates := datesIn(scope)
	return len(dates) == 1 && !laterDays.MatchString(undated(scope)) && !strings.Contains(strings.ToLower(scope), "interval") &&
		time.Since(dates[0].end()) < 48*time.Hour
}

// words spells a condition without its quotes and letter case, and with a blank around each word.
func words(condition string) string {
	return " " + strings.Join(wordOrSign.FindAllString(strings.ToLower(condition), -1), " ") + " "
}

var (
	// comparison matches an operator of SQL or MongoDB, or the start of another field's condition.
	comparison  = regexp.MustCompile(`(?i)[<>=!]+|\b(?:between|in|like)\b|\$[gl]te?\b|,"`)
	lowerBound  = regexp.MustCompile(`(?i)^(?:>=?|\$gte?|between)$`)
	upperBound  = regexp.MustCompile(`(?i)^(?:<=?|\$lte?|between)$`)
	laterDays   = regexp.MustCompile(`(?i)(?:interval\s*'?|[-+,]\s*'?-?)0*(?:[2-9]|[1-9]\d+)\b`)
	numberBound = regexp.MustCompile(`([<>]=?\s*'?|\$[gl]te?":)\d+`)
)

// LockPart returns what runs have in common if they must not overlap. Two days of a backfill may, and so keep
// their dates. Two windows such as "the last week" have days in common, and so lose theirs.
func LockPart(t connector.Target) string {
	switch {
	case t.Exclusive:
		return ""
	case isWindow(t.Scope):
		return undated(t.Scope)
	}
	if bounds := comparison.FindAllString(t.Scope, -1); !datePart.MatchString(t.Scope) &&
		slices.ContainsFunc(bounds, lowerBound.MatchString) != slices.ContainsFunc(bounds, upperBound.MatchString) {
		return numberBound.ReplaceAllString(t.Scope, "$1*")
	}
	return t.Scope
}

// isWindow reports whether a scope's dates may take in more than one hour, day or month.
func isWindow(scope string) bool {
	var bounds, points []date
	lower, upper, closed := false, false, false
	for _, d := range datesIn(scope) {
		operators := append([]string{""}, comparison.FindAllString(scope[:d.at], -1)...)
		last := operators[len(operators)-1]
		switch from, to := lowerBound.MatchString(last), upperBound.MatchString(last); {
		case from || to:
			bounds, lower, upper = append(bounds, d), lower || from, upper || to
			closed = closed || to && last != "<" && last != "$lt"
		case slices.ContainsFunc(points, func(p date) bool { return len(p.fields) == len(d.fields) && !slices.Equal(p.fields, d.fields) }):
			return true
		default:
			points = append(points, d)
		}
	}
	if len(bounds) != 2 || !lower || !upper {
		return len(bounds) > 0
	}
	slices.SortFunc(bounds, func(a, b date) int { return a.start().Compare(b.start()) })
	from, to := bounds[0].start(), bounds[1].start()
	if from.Equal(to) { // the other end is worked out from it
		return laterDays.MatchString(undated(scope))
	}
	if closed {
		to = bounds[1].end()
	}
	return to.Sub(from) > time.Hour && !to.Equal(from.AddDate(0, 0, 1)) && (from.Day() != 1 || !to.Equal(from.AddDate(0, 1, 0)))
}

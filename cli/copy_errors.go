package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/datax"
)

// flagOfKey has the flag behind each key of the job that a command line stands for.
var flagOfKey = map[string]string{
	"eachTable": "--tables", "eachFile": "--tables", "excludeTable": "--exclude", "perTable": "--where-for or --cursor-for", "querySql": "--query",
	"where": "--where", "query": "--where", "incremental": "--cursor", "writeMode": "--mode", "key": "--key", "alterTable": "--alter",
	"allowEmpty": "--allow-empty", "fileType": "--format", "fileFormat": "--format", "compress": "--compress", "fieldDelimiter": "--delimiter",
	"nullFormat": "--null", "encoding": "--charset", "channel": "--workers", "snapshot": "--snapshot", "splitPk": "--split-by",
	"errorLimit": "--error-limit", "timeZone": "--time-zone",
}

// flagWords has the stores' advice, which names job keys and Go's fields, in the words of the command.
var flagWords = []struct {
	said  *regexp.Regexp
	meant string
}{
	{regexp.MustCompile(`: write in a mode .* add to them|; choose the mode .*, or another name`), ""},
	{regexp.MustCompile(`"(rowSecurity|onDelimiter)": \S+|"(skipLines|ragged|maxRowBytes)"(: \w+)?|\b(sharedTargets|inPlace|incremental\.aheadSeconds)\b`), "$0 in the job that --print-job gives"},
	{regexp.MustCompile(`"?\b[aA]lterTable\b("?: true|")?( \(in Go, \w+\))?`), "--alter"},
	{regexp.MustCompile(`"?(job\.setting\.|Job\.)?\b[aA]llowEmpty\b("?: true|")?( in job\.setting)?( \(in Go, [\w.]+\))?`), "--allow-empty"},
	{regexp.MustCompile(`"nullFormat"(: "")?( \(in Go, \w+\))?`), "--null"},
	{regexp.MustCompile(`\b(splitPk|SplitKey)\b`), "--split-by"},
	{regexp.MustCompile(`\bperTable\[\d+\](\.table)?`), "--where-for or --cursor-for"},
	{regexp.MustCompile(`connection\[0\]\.jdbcUrl\[0\]: |jdbc:`), ""},
}

var missingTable = regexp.MustCompile(`n.t exist|no such table|tables matches`)

// reworded is an error in other words.
type reworded struct {
	error
	text string
}

func (e reworded) Error() string { return e.text }
func (e reworded) Unwrap() error { return e.error }

// reword speaks of flags, since the user has seen no job file. A nil line stands for a job file, and changes nothing.
func (l *copyLine) reword(err error) error {
	if l == nil || err == nil {
		return err
	}
	text := err.Error()
	for _, problem := range problemsOf(err) {
		if problem.File == "copy" {
			text = strings.Replace(text, problem.Error(), argumentOf(problem.Path)+problem.Message, 1)
		}
	}
	for _, words := range flagWords {
		text = words.said.ReplaceAllString(text, words.meant)
	}
	switch {
	case errors.Is(err, haul.ErrNotEmpty), l.target.Parameter.WriteMode == "nonConflict" && errors.Is(err, fs.ErrExist):
		text += fmt.Sprintf("; say what becomes of what is there with --mode %s", strings.Join(l.modes(), ", "))
	case missingTable.MatchString(text) && !l.source.store.holdsFiles() && strings.Contains(l.tables.String(), "."):
		text += "; --tables takes bare names: " + schemaAdvice
	case errors.Is(err, haul.ErrInexact):
		text += "; to round such values, add --round; to leave such rows out, add --error-limit 100"
	case errors.Is(err, haul.ErrErrorLimit):
		text += "; to leave such rows out, give a higher --error-limit"
	}
	return reworded{err, text}
}

func problemsOf(err error) (all []datax.Problem) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, one := range joined.Unwrap() {
			all = append(all, problemsOf(one)...)
		}
	} else if problem, ok := errors.AsType[datax.Problem](err); ok {
		all = append(all, problem)
	}
	return all
}

// argumentOf names the part of the command line that a key came from.
func argumentOf(path string) string {
	keys := strings.FieldsFunc(path, func(c rune) bool { return c == '.' || c == '[' })
	for _, key := range keys {
		if flag := flagOfKey[key]; flag != "" {
			return flag + ": "
		}
	}
	if slices.Contains(keys, "reader") {
		return "SOURCE: "
	}
	return "TARGET: "
}

package statements

import (
	"regexp"
	"slices"
)

// These look only at words, also inside strings and comments, and so err toward yes.

var defines = regexp.MustCompile(`(?i)\b(create|alter|rename|exchange|attach|call)\b`)

// Alters reports whether one of the statements may create a table or change its columns.
func Alters(statements []string) bool { return slices.ContainsFunc(statements, defines.MatchString) }

// Mentions reports whether a name stands in the text as a word.
func Mentions(text, name string) bool {
	return regexp.MustCompile(`(?i)(^|\W)` + regexp.QuoteMeta(name) + `(\W|$)`).MatchString(text)
}

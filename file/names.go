package file

import (
	"crypto/rand"
	"regexp"
	"strings"
)

const (
	nonceLength = 8
	// uuidPattern is a UUID as DataX spells it in the names of files and folders.
	uuidPattern = `[0-9a-f]{8}(?:_[0-9a-f]{4}){3}_[0-9a-f]{12}`
)

var (
	// These match what follows a writer's Name and two underscores. Their first group may hold the rest of a longer Name.
	dataXName = regexp.MustCompile(`^(.*__)?` + uuidPattern)
	haulName  = regexp.MustCompile(`^(.*_)?([a-z2-7]{6}|[a-z2-7]{8})_\d{5,6}(?:\D|$)`)

	defaultRunID = regexp.MustCompile(`^\d{8}_\d{6}_[0-9a-z]+_`)
)

func nonce() string { return strings.ToLower(rand.Text()[:nonceLength]) }

// stem begins the names of a run's files. Two underscores stand only after Name, so that it is plain where that ends.
func (w *writing) stem() string {
	words := strings.FieldsFunc(w.env.RunID, func(c rune) bool { return c == '_' })
	return w.config.Name + "__" + strings.Join(append(words, nonce()), "_") // the nonce keeps apart two runs that were given one ID
}

// owner says whose a file is.
type owner uint8

const (
	someoneElse owner = iota
	thisWriter
	// unclear is for the names with a nonce of six letters, which hold the run's ID as it was given.
	// If that has two underscores in a row, a longer Name gives the same name.
	unclear
)

func (w *writing) ownerOf(name string) owner {
	if w.config.Single && name == w.config.Name {
		return thisWriter
	}
	if w.config.Single || !w.mayOwn(name) {
		return someoneElse
	}
	rest := name[len(w.config.Name+"__"):]
	if match := dataXName.FindStringSubmatch(rest); match != nil && match[1] == "" {
		return thisWriter
	}
	match := haulName.FindStringSubmatch(rest)
	if match == nil {
		return someoneElse
	}
	run := match[1]
	at := strings.LastIndex(run, "__")
	switch {
	case at < 0:
		return thisWriter
	case len(match[2]) == nonceLength:
		return someoneElse
	case at+2 == len(run), strings.HasPrefix(w.env.RunID, run[:at+2]):
		return thisWriter
	case defaultRunID.MatchString(run[at+2:]):
		return someoneElse
	}
	return unclear
}

// mayOwn reports whether a name starts as this writer's do. A third underscore belongs to a longer Name.
func (w *writing) mayOwn(name string) bool {
	rest, ok := strings.CutPrefix(name, w.config.Name+"__")
	return ok && !strings.HasPrefix(rest, "_")
}

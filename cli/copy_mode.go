package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rowhaul/haul/postgres"
)

var allModes = []string{"append", "refresh", "mirror", "update", "ignore"}

// modes returns those that the target has.
func (l *copyLine) modes() []string {
	switch to := l.target.store; {
	case l.target.Parameter.SingleFile:
		return allModes[1:2]
	case to.holdsFiles() || to == storeODPS || to == storeClickHouse:
		return allModes[:2]
	case to == storeMongo:
		return allModes[:4]
	}
	return allModes
}

// chooseMode spells --mode in the target's words. With none, the target must be empty.
func (l *copyLine) chooseMode() error {
	to, keys := l.target.store, &l.target.Parameter
	given := strings.ToLower(l.mode.text)
	mode := cmp.Or(map[string]string{"": "append", "insert": "append", "upsert": "update"}[given], given)
	modes := l.modes()
	switch {
	case !slices.Contains(allModes, mode):
		return fmt.Errorf("--mode must be one of %s", strings.Join(allModes, ", "))
	case to == storePipe:
		return l.refuse("is not for standard output", "mode", "key", "allow-empty")
	case l.mode.given && !slices.Contains(modes, mode):
		return fmt.Errorf("--mode %s is not for this target, which takes %s", given, strings.Join(modes, ", "))
	case keys.SingleFile && l.hasCursor():
		return errors.New("with a cursor, TARGET must be a folder, since each run adds files")
	case l.allowEmpty && mode != "mirror":
		return errors.New("--allow-empty is for --mode mirror")
	case len(l.key) > 0 && (to != storePostgres || mode != "update") && (to != storeMongo || mode != "update" && mode != "mirror"):
		return errors.New("--key is for --mode update into PostgreSQL or MongoDB; other targets go by their own keys")
	}
	l.job.Job.Setting.RequireEmpty = !l.mode.given

	keys.WriteMode = cmp.Or(map[string]string{"append": "insert", "ignore": "insert ignore"}[mode], mode)
	switch {
	case to == storeODPS:
		keys.WriteMode, keys.Truncate = "", new(mode == "refresh")
	case keys.SingleFile && !l.mode.given, to.holdsFiles() && !l.mode.given && !l.hasCursor():
		keys.WriteMode = "nonConflict"
	case to.holdsFiles():
		keys.WriteMode = mode
	case to == storeMongo:
		keys.Key = l.key
	case len(l.key) > 0:
		var quoted []string
		for _, name := range l.key {
			quoted = append(quoted, postgres.Quote(name))
		}
		keys.WriteMode += " (" + strings.Join(quoted, ", ") + ")"
	}
	return nil
}

func (f *copyFlags) hasCursor() bool { return f.cursor.given || len(f.cursorFor) > 0 }

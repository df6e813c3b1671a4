package sqlcore

import (
	"context"
	"database/sql"
	"fmt"
	"regexp"
	"strings"
)

// DryRunner is a [WriteDialect] that can try a statement without running it.
type DryRunner interface {
	// DryRun reports a missing privilege or bad syntax, and nothing that an earlier statement could cure.
	DryRun(ctx context.Context, conn *sql.Conn, statement string) error
}

// changesOnlyRows matches one statement that leaves the meaning of the next alone, as USE or SET ROLE would not.
var changesOnlyRows = regexp.MustCompile(`(?i)^(?:delete|insert|update|replace|truncate)\b[^;]*$`)

// dryRun tries the statement that creates a target, if there is one, and what it can of the user's.
func (w *writer) dryRun(ctx context.Context, t *target, creation string) error {
	runner, ok := w.dialect.(DryRunner)
	if !ok || creation == "" && len(w.Before)+len(w.After) == 0 {
		return nil
	}
	return t.server.lookUp(ctx, func(ctx context.Context, conn *sql.Conn) error {
		if creation != "" {
			if err := runner.DryRun(ctx, conn, creation); err != nil {
				return fmt.Errorf("cannot create %s: %w", t.Table, err)
			}
		}
		for at, given := range [][]string{w.Before, w.After} {
			for i, statement := range given {
				statement = trimStatement(strings.ReplaceAll(statement, "@table", t.Table))
				if !changesOnlyRows.MatchString(statement) {
					break
				}
				if err := runner.DryRun(ctx, conn, statement); err != nil {
					return fmt.Errorf("table %s: statement %d %s the load: %w", t.Table, i+1, []string{"before", "after"}[at], err)
				}
			}
		}
		return nil
	})
}

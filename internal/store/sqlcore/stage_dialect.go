package sqlcore

import (
	"context"
	"database/sql"
)

// Stager is a [WriteDialect] that can load a copy of a table, and then hand its rows over in one transaction.
type Stager interface {
	// Links lists the foreign keys of a table, or of all that the login can see if it is given none.
	// They are enforced unless the session has turned that off.
	Links(ctx context.Context, conn *sql.Conn, table string) (links []Link, enforced bool, _ error)
	// Orphan reports whether an error means that a row refers to one that is missing.
	Orphan(err error) bool
	Ties(ctx context.Context, conn *sql.Conn, table Table) (Ties, error)
	// Stages names the tables beside this one whose names begin with the prefix, which has only letters, digits and underscores.
	Stages(ctx context.Context, conn *sql.Conn, table, prefix string) ([]string, error)
	// CreateStage makes an empty table with the same columns, unique keys and checks, and no triggers or foreign keys.
	CreateStage(ctx context.Context, conn *sql.Conn, stage Stage) error
	// BeginSwitch starts the transaction that hands rows over, and keeps other writers from the tables if
	// it must. If unchecked is set, foreign keys neither check nor act. end follows the transaction, or an error.
	BeginSwitch(ctx context.Context, conn *sql.Conn, tables []string, unchecked bool) (end func(), _ error)
	SwitchSQL(conn *sql.Conn) SwitchSQL
}

// Swapper is a [Stager] that can put a stage in its table's place, which saves writing the rows twice.
type Swapper interface {
	// Swap gives the table the name old, and the stage the table's. It reports false, having changed
	// nothing, if the table would lose something by that. renumbers is as in [Stage].
	Swap(ctx context.Context, conn *sql.Conn, table, stage, old string, renumbers bool) (bool, error)
}

// Partitioner is a [Stager] in which the rows of one table show in another.
type Partitioner interface {
	// Ancestors has the full names of the tables that each partition or child is a part of.
	Ancestors(ctx context.Context, conn *sql.Conn) (map[string][]string, error)
}

// Link is a foreign key.
type Link struct {
	Child, Parent       Relative
	Columns, References []string
	// Acts means that deleting a parent changes its children. Lax means that it may be put back within the statement.
	Acts, Lax bool
}

// Relative is one end of a [Link].
type Relative struct {
	// Name is as [Namer.FullName] spells it, and SQL finds the table from any session on the database.
	Name, SQL string
}

// Ties is what bears on handing rows over to a table.
type Ties struct {
	// SQL is as in [Relative].
	SQL string
	// Refusal says why the table cannot be staged, if so.
	Refusal string
	// Allowed means that the login is known to have all the privileges that a refresh takes.
	Allowed bool
	// Triggers means that the table has some, and TriggersHidden that the login would not see them.
	Triggers, TriggersHidden bool
	// LinksHidden means that a table which the login cannot see may refer to it.
	LinksHidden bool
	// Published means that others follow its changes.
	Published bool
	// Stricter means that it may refuse a row which its stage takes, even with no foreign key.
	Stricter bool
}

// Stage describes a staging table.
type Stage struct {
	SQL    string
	Like   Table
	Fields []Field
	// Durable means that its rows must outlast a crash of the server.
	Durable bool
	// Renumbers means that the database numbers the rows from the start, as after TRUNCATE.
	Renumbers bool
}

// SwitchSQL is how a database spells the handing over of rows.
type SwitchSQL struct {
	// Differs formats the condition that two values of one type are not exactly the same.
	Differs string
	// Overriding precedes the SELECT of an INSERT that gives values to identity columns.
	Overriding string
	// Abort follows INSERT and UPDATE, and overrides what a table's own constraints do on a conflict.
	Abort string
	// Analyze precedes a table whose size the planner must learn before a join.
	Analyze string
	// Joins means that UPDATE and DELETE take a JOIN, and that a column's collation can be declared as it is described.
	Joins bool
	// OneStatement means that foreign keys cannot be turned off, but are checked only after a whole WITH.
	OneStatement bool
	// Renumber formats the statement that has a table's numbering go on from its rows, where TRUNCATE does that and DELETE does not.
	Renumber string
}

// LinksOf makes links of a result that has a row for each column of each foreign key, in order. Its columns are
// place (from 1), own, referenced and rule (on delete, in the standard's words), and whatever ends reads.
func LinksOf(parts []map[string]string, ends func(part map[string]string) (child, parent Relative)) (links []Link) {
	for _, part := range parts {
		if part["place"] == "1" || len(links) == 0 {
			link := Link{Acts: part["rule"] != "NO ACTION" && part["rule"] != "RESTRICT", Lax: part["rule"] == "NO ACTION"}
			link.Child, link.Parent = ends(part)
			links = append(links, link)
		}
		link := &links[len(links)-1]
		link.Columns, link.References = append(link.Columns, part["own"]), append(link.References, part["referenced"])
	}
	return links
}

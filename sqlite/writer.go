package sqlite

import (
	"context"
	"database/sql"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector/table"
	"github.com/rowhaul/haul/internal/store/oneshot"
	"github.com/rowhaul/haul/internal/store/sqlcore"
)

// Mode says what becomes of the old rows, or of a new one whose primary or unique key is in the table already.
type Mode = table.Mode

// The modes. In each of them, a row that breaks another constraint is a bad row.
const (
	Insert  = table.Insert  // it is a bad row
	Ignore  = table.Ignore  // it is left out, and counted as ignored
	Replace = table.Replace // the old row is deleted first
	Update  = table.Update  // its columns are set in the old row
	Refresh = table.Refresh // all old rows give way to the new ones at one moment
	Mirror  = table.Mirror  // as Refresh, but only the rows that differ are written or deleted
)

// Writer writes to tables, one split at a time. Each split commits on its own, so a run
// that fails leaves the splits that it had finished.
type Writer struct {
	// Path or DB is the database.
	Path string
	DB   *sql.DB

	// Table is a name, such as orders or "order lines".
	Table string
	// Shards takes the place of Table. The source's first table goes to the first shard, and so on.
	Shards []Shard

	// Columns names the column for each value of a record; "*" alone is all of them: by name
	// where the source's are not listed either and the names allow it, and otherwise in order.
	// By default the source's names are used if the table has them all, and otherwise the table's order.
	Columns []string
	Mode    Mode
	// CreateTable makes a missing table, and file, from the source's columns and primary key, with the names in
	// Columns if there are any. A table that exists is left as it is.
	CreateTable bool
	// AlterTable adds the columns that the source has gained, and widens those that it has outgrown. Nothing is dropped.
	AlterTable bool
	// InPlace runs a Before that only empties the table as it is written. By default such a load is a [Refresh] where that is safe.
	InPlace bool

	// Before runs once the checks have passed, and After once every split has committed within the
	// error limit. They run for each table, with its name in place of @table.
	Before, After []string
	// Session holds statements to run on each connection, which is then closed after use.
	Session []string

	// EmptyAsNull writes an empty string to a numeric column as NULL. By default it makes a bad row.
	EmptyAsNull bool
}

// StartWriter implements [haul.WriterStarter].
func (w Writer) StartWriter(_ context.Context, env haul.Env) (haul.WriteCloser, error) {
	if env.Distributed {
		return nil, errDistributed
	}
	return sqlcore.StartWriter(writeDialect{dialect{"rw", w.Session, w.CreateTable}, sqlcore.RowMode(w.Mode), w.EmptyAsNull, env.Zone, env.Notation, env.Round}, sqlcore.Target{
		Shard:  sqlcore.Shard{DSN: w.Path, DB: w.DB, Table: w.Table},
		Shards: shards(w.Shards), Columns: w.Columns, Mode: w.Mode, Before: w.Before, After: w.After,
		CreateTable: w.CreateTable, AlterTable: w.AlterTable, InPlace: w.InPlace,
		MaxSinks: 1,
	}, env)
}

// Open implements [haul.Writer]. It fails, because only the started writer has sinks.
func (Writer) Open(context.Context, haul.Task) (haul.Sink, error) { return nil, oneshot.ErrNotStarted }

package mysql

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/store/sqlcore"
)

const readCommitted = "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED"

type writeDialect struct {
	dialect
	mode        Mode
	round       sqlcore.Rounding
	emptyAsNull bool
	// sized says that the job has its own bound on a transaction.
	sized bool
	env   haul.Env
}

func (d writeDialect) SetUp(ctx context.Context, conn *sql.Conn) error {
	s, err := d.servers.meet(ctx, conn)
	if err == nil {
		err = s.once(&s.tried, func() error { return s.tryWriting(ctx, conn) })
	}
	if err != nil {
		return err
	}
	if err := d.setUp(ctx, conn, "autocommit = 1"); err != nil || len(d.session) == 0 {
		return err
	}
	return sqlcore.Exec(ctx, conn, "SET autocommit = 1") // transactions are ours to begin
}

// Limits implements [sqlcore.Limiter].
func (d writeDialect) Limits(conn *sql.Conn) sqlcore.Limits {
	limits := d.dialect.Limits(conn)
	if d.sized {
		limits.TransactionRows = 0
	}
	return limits
}

// loader is the way into one table.
type loader struct {
	writeDialect
	table  sqlcore.Table
	fields []field
	// encodedText are the fields that may get bytes in their own character set.
	encodedText []field
	begin       []string
	zone        sessionZone

	warningLimit int
	raisesLimit  bool
	// strict is that of the server. It rules out LOAD DATA and IGNORE, which turn errors into warnings.
	strict bool
	// skips has the mode Ignore spelt as an update that changes nothing. Otherwise a strict loader must search for each old row.
	skips bool

	// infile chooses LOAD DATA. Otherwise rows go between insertHead and insertTail, at most maxInsert bytes of them.
	infile                 bool
	insertHead, insertTail string
	maxInsert              int
	careful                *loader // takes over from LOAD DATA

	// keepsNumber is for rows with NULL in the AUTO_INCREMENT column, with which an update would number the old row anew.
	keepsNumber bool
	// key is nil unless the mode could merge rows that the source keeps apart.
	key *ownKey
	// resets makes an update give the columns that are not written their defaults, as REPLACE does.
	resets bool
	// prepares gives each INSERT a prepared statement of its own.
	prepares bool
	// wary makes an update complain if it finds a row with another key.
	wary bool
}

func (d writeDialect) Bind(ctx context.Context, conn *sql.Conn, table sqlcore.Table, columns []sqlcore.Field) (sqlcore.Loader, error) {
	fields, err := d.newFields(ctx, conn, table, columns)
	if err != nil {
		return nil, err
	}
	l := &loader{writeDialect: d, table: table, fields: fields, strict: d.servers.of(conn).strict.Load()}
	l.encodedText = slices.DeleteFunc(slices.Clone(fields), func(f field) bool { return !f.takesEncodedText() })
	l.prepares = l.crashesOnBlobs(conn)
	settings := "SELECT @@sql_mode AS mode, @@max_allowed_packet AS packet"
	if d.kin(conn) == sqlcore.TrueMySQL {
		settings += ", @@innodb_autoinc_lock_mode AS autoinc, @@log_bin AND @@binlog_format = 'STATEMENT' AS statements"
	}
	if err := l.learnSkipping(ctx, conn); err != nil {
		return nil, err
	}
	l.spellInsert()
	found, err := sqlcore.LookUp(ctx, conn, settings)
	if len(found) != 1 {
		return nil, errors.Join(errors.New("cannot read the server's settings"), err)
	}
	if err := l.learnKey(ctx, conn, columns); err != nil {
		return nil, err
	}
	server := found[0]
	if err := l.checkDefaults(ctx, conn, server["mode"]); err != nil {
		return nil, err
	}
	packet, err := strconv.Atoi(server["packet"])
	if err != nil {
		return nil, fmt.Errorf("max_allowed_packet: %w", err)
	}
	const driverPacket = 64 << 20
	l.maxInsert = min(packet, driverPacket) - len(l.insertHead) - len(l.insertTail) - 16
	if l.key != nil {
		l.maxInsert -= len(l.key.alarm())
	}
	if err := l.learnWarningLimit(ctx, conn); err != nil {
		return nil, err
	}
	if l.zone, err = learnZone(ctx, conn, columns); err != nil {
		return nil, err
	}
	l.spellBegin(server)

	// A statement with no rows shows a missing privilege or a read-only server before anything is changed.
	if err := l.Begin(ctx, conn); err != nil {
		return nil, err
	}
	if err := l.insertNothing(ctx, conn); err != nil {
		return nil, err
	}
	fastest, err := l.fastest(ctx, conn, server)
	if err == nil {
		err = sqlcore.Exec(ctx, conn, "ROLLBACK")
	}
	if err == nil && d.servers.of(conn).strict.Load() != l.strict {
		return d.Bind(ctx, conn, table, columns)
	}
	return fastest, err
}

func (l *loader) insertNothing(ctx context.Context, conn *sql.Conn) error {
	tail := l.insertTail
	if l.mode == Update {
		tail = " ON DUPLICATE KEY UPDATE " + l.assignments("") // VALUES() would reach no row: see crashesOnBlobs
	}
	return sqlcore.Exec(ctx, conn, strings.TrimSuffix(l.insertHead, "VALUES ")+"SELECT NULL"+strings.Repeat(", NULL", len(l.fields)-1)+" FROM DUAL WHERE 1 = 0"+tail)
}

// crashesOnBlobs reports whether an update could bring the server down. Before 5.7.22, a statement that has VALUES() of
// a BLOB and reaches no row, as when its first is bad, leaves a pointer in the session, which the next one follows.
func (l *loader) crashesOnBlobs(conn *sql.Conn) bool {
	isBlob := func(c sqlcore.Column) bool {
		return blobType.MatchString(c.Type) || parseType(c.Type).kind(false) == haul.KindBytes && !sizedType.MatchString(c.Type)
	}
	return l.servers.of(conn).Before("5.7.22") && slices.ContainsFunc(l.table.Columns, isBlob)
}

func (l *loader) writes(c sqlcore.Column) bool {
	return slices.ContainsFunc(l.fields, func(f field) bool { return f.Name == c.Name })
}

func (l *loader) Holds(i int) haul.Column { return l.fields[i].column(l.fields[i].Name, l.wallClock) }

// learnWarningLimit finds how many warnings the server can be made to list. MySQL lets only its
// administrators change that.
func (l *loader) learnWarningLimit(ctx context.Context, conn *sql.Conn) error {
	if l.strict {
		l.warningLimit = minWarnings // it needs only the first
		return nil
	}
	err := sqlcore.Exec(ctx, conn, fmt.Sprint("SET max_error_count = ", maxWarnings))
	l.raisesLimit = err == nil
	if err != nil && errorNumber(err) != errSpecificAccess {
		return err
	}
	if err := conn.QueryRowContext(ctx, "SELECT @@max_error_count").Scan(&l.warningLimit); err != nil {
		return err
	}
	if l.warningLimit < minWarnings {
		return fmt.Errorf("the server's max_error_count is %d, and finding bad rows takes at least %d", l.warningLimit, minWarnings)
	}
	return nil
}

// fastest returns a loader that uses LOAD DATA, or else l.
func (l *loader) fastest(ctx context.Context, conn *sql.Conn, server map[string]string) (*loader, error) {
	// Unless it is in mode 2, InnoDB locks a table with AUTO_INCREMENT for the whole of each LOAD DATA.
	takesTurns := l.env.Workers > 1 && server["autoinc"] != "2" && slices.ContainsFunc(l.table.Columns, func(c sqlcore.Column) bool { return c.Serial })
	if !l.table.Transactional || l.strict || l.mode == Update || takesTurns {
		return l, nil
	}
	if likely, err := l.errorsLikely(ctx, conn); likely || err != nil {
		return l, err
	}
	if err := l.loadNothing(ctx, conn); err != nil {
		if !l.Answered(err) {
			return nil, err
		}
		l.env.Logger.Info("writing by INSERT, which is slower, as LOAD DATA LOCAL is refused", "table", l.table.SQL, "error", err)
		return l, nil
	}
	fast := *l
	fast.infile, fast.careful = true, l
	fast.spellBegin(server)
	return &fast, nil
}

// errorsLikely reports whether the table answers some bad rows with an error even in LOAD DATA,
// upon which the driver closes the connection.
func (l *loader) errorsLikely(ctx context.Context, conn *sql.Conn) (bool, error) {
	if triggers, err := l.hasTriggers(ctx, conn); triggers || err != nil || l.mode != Replace {
		return triggers, err
	}
	parts, _ := sqlcore.ParseName(l.table.SQL) // it was spelt from such parts
	found, err := sqlcore.LookUp(ctx, conn, "SELECT 1 FROM information_schema.table_constraints WHERE constraint_type IN ('CHECK', 'FOREIGN KEY') AND "+
		isTable(parts, "table_schema", "table_name"))
	return len(found) > 0, err
}

func (l *loader) hasTriggers(ctx context.Context, conn *sql.Conn) (bool, error) {
	parts, _ := sqlcore.ParseName(l.table.SQL) // it was spelt from such parts
	found, err := sqlcore.LookUp(ctx, conn, "SELECT 1 FROM information_schema.triggers WHERE "+isTable(parts, "event_object_schema", "event_object_table"))
	return len(found) > 0, err
}

func (l *loader) spellInsert() {
	verb := "INSERT"
	l.insertTail = ""
	switch {
	case l.mode == Replace:
		verb = "REPLACE"
	case l.mode == Ignore && l.skips:
		l.insertTail = fmt.Sprintf(" ON DUPLICATE KEY UPDATE %s = %[1]s", quote(l.fields[0].Name))
	case l.mode == Ignore && l.table.Transactional && !l.strict:
		verb = "INSERT IGNORE"
	case l.mode == Update:
		l.insertTail = " ON DUPLICATE KEY UPDATE "
		if l.wary {
			l.insertTail += l.key.alarm()
		}
		l.insertTail += l.assignments("VALUES")
	}
	l.insertHead = verb + " INTO " + l.table.SQL + " (" + sqlcore.Join(l.fields, ", ", func(f field) string { return quote(f.Name) }) + ") VALUES "
}

// assignments gives each column that an update sets the value of a function of it.
func (l *loader) assignments(function string) string {
	assign := func(name string) string { return quote(name) + " = " + function + "(" + quote(name) + ")" }
	list := sqlcore.Join(l.fields, ", ", func(f field) string {
		if f.Serial && l.keepsNumber {
			return quote(f.Name) + " = " + quote(f.Name)
		}
		return assign(f.Name)
	})
	for _, c := range l.table.Columns {
		if l.resets && !c.Generated && !c.Serial && !l.writes(c) {
			list += ", " + assign(c.Name)
		}
	}
	return list
}

// spellBegin overrides whatever in the session would make the server misread our values, or keep quiet about them.
func (l *loader) spellBegin(server map[string]string) {
	modes := slices.DeleteFunc(strings.Split(server["mode"], ","), func(mode string) bool {
		// LOAD DATA is to give warnings, which keep its connection open.
		strict := strings.HasPrefix(mode, "STRICT_") || mode == "TRADITIONAL"
		return l.infile && strict || slices.Contains([]string{"", "NO_BACKSLASH_ESCAPES", "EMPTY_STRING_IS_NULL", "ORACLE"}, mode)
	})
	modes = append(l.allowInvalidDates(modes), "NO_AUTO_VALUE_ON_ZERO")
	if !l.table.Transactional || l.strict {
		modes = append(modes, "STRICT_ALL_TABLES") // a warning would come too late, or not at all
	}
	settings := fmt.Sprintf("SET sql_mode = '%s', sql_notes = 1", strings.Join(modes, ","))
	if l.raisesLimit {
		settings += fmt.Sprint(", max_error_count = ", maxWarnings)
	}
	settings += l.zone.setting()
	l.begin = []string{settings}
	if server["statements"] != "1" {
		// Fewer gap locks, on which parallel upserts would deadlock.
		l.begin = append(l.begin, readCommitted)
	}
	l.begin = append(l.begin, "START TRANSACTION")
}

func (l *loader) Begin(ctx context.Context, conn *sql.Conn) error {
	return sqlcore.Exec(ctx, conn, l.begin...)
}

func (d writeDialect) Commit(ctx context.Context, conn *sql.Conn) error {
	s := d.servers.of(conn)
	err := sqlcore.Exec(ctx, conn, cmp.Or(s.commit, "COMMIT")) // a connection that was set up for reading has not learnt it
	if s.Kin != sqlcore.TrueMySQL && refused(err) {
		// A cluster may give up waiting for a commit that then goes through. Without its number, the error is no answer.
		return errors.New(err.Error())
	}
	return err
}

func (writeDialect) Rollback(ctx context.Context, conn *sql.Conn) error {
	return sqlcore.Exec(ctx, conn, "ROLLBACK")
}

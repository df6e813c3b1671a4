package postgres

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/rowhaul/haul/internal/store/release"
)

// A pooler refuses most of a DSN's settings at login, or is told to pass over them. A lease sets them itself.

// withheld is the key under which a connection has the settings that it did not log in with.
const withheld = "haul"

// dialer logs in without the DSN's settings once a pooler has refused one.
type dialer struct {
	driver.Connector
	bare    driver.Connector
	refused atomic.Bool
	// keepsPlans is off if the DSN wants no statement kept.
	keepsPlans bool

	mu   sync.Mutex
	open []*pgconn.PgConn
}

func newConnector(config pgx.ConnConfig) driver.Connector {
	keepsPlans := config.DefaultQueryExecMode == pgx.QueryExecModeCacheStatement
	if keepsPlans || config.DefaultQueryExecMode == pgx.QueryExecModeCacheDescribe {
		config.DefaultQueryExecMode = pgx.QueryExecModeDescribeExec
	}
	bare := config.Copy()
	maps.DeleteFunc(bare.RuntimeParams, func(name, _ string) bool { return name != "application_name" })
	remember := stdlib.OptionAfterConnect(func(_ context.Context, conn *pgx.Conn) error {
		conn.PgConn().CustomData()[withheld] = config.RuntimeParams
		return nil
	})
	return &dialer{Connector: stdlib.GetConnector(config), bare: stdlib.GetConnector(*bare, remember), keepsPlans: keepsPlans}
}

func (d *dialer) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := d.connect(ctx)
	if c, ok := conn.(*stdlib.Conn); ok {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.open = append(slices.DeleteFunc(d.open, isGone), c.Conn().PgConn())
		// Before 9.6, to_regclass takes no text.
		if d.keepsPlans && !release.Before(c.Conn().PgConn().ParameterStatus("server_version"), "9.6") {
			conn = planningConn{c}
		}
	}
	return conn, err
}

func isGone(pg *pgconn.PgConn) bool {
	select {
	case <-pg.CleanupDone():
		return true
	default:
		return false
	}
}

// Close lets pgx finish the requests to cancel that it sends in the background. PgBouncer 1.18 can crash
// if the process ends during one.
func (d *dialer) Close() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	patience := time.After(time.Second)
	for _, pg := range d.open {
		select {
		case <-pg.CleanupDone():
		case <-patience:
			return nil
		}
	}
	return nil
}

func (d *dialer) connect(ctx context.Context) (driver.Conn, error) {
	if !d.refused.Load() {
		conn, err := d.Connector.Connect(ctx)
		if answer, ok := errors.AsType[*pgconn.PgError](err); !ok || !strings.Contains(answer.Message, "unsupported startup parameter") {
			return conn, err
		}
		d.refused.Store(true)
	}
	return d.bare.Connect(ctx)
}

type parameter struct{ name, value string }

var readOnly = parameter{"default_transaction_read_only", "on"}

var (
	// option matches "-c name=value" and "--name=value", in which a backslash keeps a blank.
	option  = regexp.MustCompile(`(?s)(?:^|\s)(?:-c\s*|--)([\w.-]+)=((?:\\.|[^\\\s])*)`)
	escaped = regexp.MustCompile(`(?s)\\(.)`)
)

// startupSettings returns the DSN's settings in the order in which the server would take them.
func startupSettings(conn *sql.Conn) (settings []parameter, _ error) {
	err := withPgx(conn, func(c *pgx.Conn) error {
		given, refused := c.PgConn().CustomData()[withheld].(map[string]string)
		if !refused {
			given = c.Config().RuntimeParams
		}
		if refused && strings.TrimSpace(option.ReplaceAllString(given["options"], "")) != "" {
			return errors.New("the pooler takes no options, and haul can stand in only for those of the form -c name=value")
		}
		for _, match := range option.FindAllStringSubmatch(given["options"], -1) {
			settings = append(settings, parameter{strings.ReplaceAll(match[1], "-", "_"), escaped.ReplaceAllString(match[2], "$1")})
		}
		for _, name := range slices.Sorted(maps.Keys(given)) {
			if name != "options" && name != "application_name" {
				settings = append(settings, parameter{name, given[name]})
			}
		}
		return nil
	})
	return settings, err
}

var reset = regexp.MustCompile(`(?is)^\s*(?:(?:reset|discard)\s+([\w." ]+?)|set\s+(?:session\s+)?([\w." ]+?)(?:\s*=\s*|\s+to\s+|\s+)(?:default|local))[\s;]*$`)

// resetBy returns the settings that a statement would set back to the DSN's, had the server been given them at login.
func resetBy(statement string, settings []parameter) []parameter {
	match := reset.FindStringSubmatch(statement)
	if match == nil {
		return nil
	}
	name := strings.NewReplacer(" ", "", `"`, "").Replace(match[1] + match[2])
	return slices.DeleteFunc(slices.Clone(settings), func(s parameter) bool { return !strings.EqualFold(name, "all") && !strings.EqualFold(name, s.name) })
}

// configure spells a statement for each setting, with a semicolon after it.
func configure(settings []parameter, local bool) string {
	var statements strings.Builder
	for _, s := range settings {
		if local && s == readOnly {
			s.name = "transaction_read_only"
		}
		fmt.Fprintf(&statements, "SELECT set_config(%s, %s, %t); ", literal(s.name), literal(s.value), local)
	}
	return statements.String()
}

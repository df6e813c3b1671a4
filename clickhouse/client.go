package clickhouse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	ch "github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/store/release"
	"github.com/rowhaul/haul/internal/store/remote"
	"github.com/rowhaul/haul/internal/store/watch"
)

const (
	dialTimeout = 10 * time.Second
	// lookupTimeout bounds a question about metadata.
	lookupTimeout = time.Minute
	// queryTimeout replaces the driver's five minutes, which it applies to a whole query.
	// It is the job that notices a stall.
	queryTimeout = 48 * time.Hour
	// oldestVersion is the first whose system.tables has a table's keys.
	oldestVersion = "18.16"
)

// The server's error codes that change what happens next.
const (
	codeUnknownIdentifier = 47
	codeUnknownTable      = 60
	codeTooManyQueries    = 202
	codeSocketTimeout     = 209
	codeNetworkError      = 210
	codeSameQueryID       = 216
	codeNoKeeper          = 225
	codeReadOnlyTable     = 242
	codeNoReplica         = 279
	codeUnknownStatus     = 319
	codeAllReplicasStale  = 369
	codeThrown            = 395
	codeAccessDenied      = 497
	codeKeeperError       = 999
)

// client is a run's connections to one server, and what the server allows on them.
type client struct {
	conn driver.Conn
	// profile holds those of knownSettings that the server has, and any setting that cuts results short.
	profile map[string]string
	version string
	major   int // of the server's version
	// address is the DSN's hosts. A Conn does not tell its own.
	address string
	hosts   hosts
	// askEvery is for a query that is not answered, and turn for a lock.
	askEvery, turn time.Duration
	// share is [haul.Env.Shared].
	share func(key, value any) any
}

const knownSettings = `'readonly', 'limit', 'max_block_size', 'print_pretty_type_names', 'use_query_cache',
	'skip_unavailable_shards', 'async_insert', 'insert_distributed_sync', 'insert_deduplicate', 'insert_deduplication_token',
	'distributed_foreground_insert', 'deduplicate_insert', 'deduplicate_insert_select',
	'max_partitions_per_insert_block', 'optimize_on_insert', 'replace_running_query', 'mutations_sync',
	'asterisk_include_materialized_columns', 'force_index_by_date', 'force_primary_key', 'max_execution_time', 'max_rows_to_read', 'max_bytes_to_read',
	'max_replica_delay_for_distributed_queries', 'fallback_to_stale_replicas_for_distributed_queries', 'select_sequential_consistency',
	'deduplicate_blocks_in_dependent_materialized_views', 'insert_allow_materialized_columns', 'min_insert_block_size_rows', 'min_insert_block_size_bytes',
	'max_threads', 'max_insert_threads', 'allow_suspicious_low_cardinality_types', 'max_table_size_to_drop', 'max_partition_size_to_drop',
	'allow_suspicious_codecs', 'allow_suspicious_indices', 'allow_suspicious_primary_key', 'allow_suspicious_ttl_expressions', 'allow_suspicious_fixed_string_types',
	'allow_deprecated_syntax_for_merge_tree', 'data_type_default_nullable', 'flatten_nested'`

func (c *client) open(dsn string, workers int) error {
	options, err := ch.ParseDSN(dsn)
	if err != nil {
		return err
	}
	if err := applyTLS(options); err != nil {
		return err
	}
	c.address = strings.Join(slices.Sorted(slices.Values(options.Addr)), ",")
	options.DialTimeout = cmp.Or(options.DialTimeout, dialTimeout)
	options.ReadTimeout = cmp.Or(options.ReadTimeout, queryTimeout)
	options.MaxOpenConns = max(options.MaxOpenConns, 2*(workers+1+maxLocks)) // each query may need another, to ask about it or stop it
	options.MaxIdleConns = cmp.Or(options.MaxIdleConns, workers)
	options.BlockBufferSize = cmp.Or(options.BlockBufferSize, 1)
	options.DialStrategy, c.hosts.options = c.hosts.dial, options
	if options.Compression == nil || options.Compression.Method == ch.CompressionNone {
		options.TransportFunc = func(t *http.Transport) (http.RoundTripper, error) { return &oldHTTP{Transport: t}, nil }
	}
	c.conn, err = ch.Open(options)
	return err
}

func (c *client) readProfile(ctx context.Context) error {
	rows, err := c.lookup(ctx, "SELECT name, value, version() FROM system.settings WHERE name IN ("+knownSettings+") OR value = 'break'")
	if err != nil {
		return fmt.Errorf("connect to ClickHouse: %w", err)
	}
	c.profile = map[string]string{}
	for _, row := range rows {
		c.profile[row[0]], c.version = row[1], row[2]
	}
	major, _, _ := strings.Cut(c.version, ".")
	c.major, _ = strconv.Atoi(major)
	return release.Check("ClickHouse", c.version, oldestVersion)
}

// with returns the context for a call to the driver, with those of the settings that the server has
// and lets this user change.
func (c *client) with(ctx context.Context, wanted ch.Settings) context.Context {
	settings := ch.Settings{}
	if c.profile["readonly"] != "1" {
		if c.profile["print_pretty_type_names"] == "1" {
			settings["print_pretty_type_names"] = 0 // or one type has two spellings
		}
		for name, value := range wanted {
			if current, ok := c.profile[name]; ok && current != fmt.Sprint(value) {
				settings[name] = value
			}
		}
	}
	// These cut every result short, and system.settings may not show them. A read-only user may
	// repeat a setting's value, and gets an error if that would be a change.
	if _, ok := c.profile["limit"]; ok {
		settings["limit"], settings["offset"] = 0, 0
	}
	id, _ := ctx.Value(queryID{}).(string)
	return ch.Context(noDeadline{ctx}, ch.WithSettings(settings), ch.WithQueryID(id))
}

// noDeadline hides a deadline from the driver, which would send it as a setting that a read-only
// user may not change. The context still ends on time.
type noDeadline struct{ context.Context }

func (noDeadline) Deadline() (time.Time, bool) { return time.Time{}, false }

// await calls open, but returns as soon as ctx ends, which the driver does not while it connects.
func await[T any](ctx context.Context, open func() (T, error), discard func(T) error) (none T, _ error) {
	type result struct {
		value T
		err   error
	}
	done := make(chan result)
	go func() {
		value, err := open()
		select {
		case done <- result{value, err}:
		case <-ctx.Done():
			if err == nil {
				_ = discard(value)
			}
		}
	}()
	select {
	case r := <-done:
		return r.value, r.err
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
}

func (c *client) query(ctx context.Context, query string, settings ch.Settings) (driver.Rows, error) {
	return await(ctx, func() (driver.Rows, error) { return c.conn.Query(c.with(ctx, settings), query) }, driver.Rows.Close)
}

// lookup returns the rows of a small query as text.
func (c *client) lookup(ctx context.Context, query string) (rows [][]string, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, lookupTimeout, fmt.Errorf("the server did not answer in %v", lookupTimeout))
	defer cancel()
	err = c.blocks(withID(ctx, ""), query, freshResult(), eachRow(func(_ *block, record haul.Record) {
		row := make([]string, len(record))
		for i, v := range record {
			row[i] = v.String()
		}
		rows = append(rows, row)
	}))
	return rows, err
}

func (c *client) run(ctx context.Context, statement string) error {
	return c.runWith(ctx, statement, statementSettings())
}

// statementSettings are the settings under which a statement has taken effect when it ends.
func statementSettings() ch.Settings {
	settings := synchronous()
	settings["replace_running_query"] = 0
	return settings
}

func (c *client) runWith(ctx context.Context, statement string, settings ch.Settings) error {
	return c.supervise(ctx, func(ctx context.Context, _ *watch.Watch) (bool, error) { return true, c.send(ctx, statement, settings) })
}

// send sends a statement as a query, because over HTTP the driver's Exec misses an error that comes
// after the reply has begun.
func (c *client) send(ctx context.Context, statement string, settings ch.Settings) error {
	rows, err := c.query(ctx, statement, settings)
	if err == nil {
		err = rows.Close()
	}
	if err == io.EOF { //nolint:errorlint // bare, it means "no result"; wrapped, a lost connection
		return nil
	}
	return explain(ctx, err)
}

// explain marks a transient error as such, and gives the cause of a cancellation.
func explain(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if cause := context.Cause(ctx); cause != nil {
		return cause
	}
	if exception, ok := errors.AsType[*ch.Exception](err); ok {
		err = serverError{exception}
		if slices.Contains([]int32{codeTooManyQueries, codeSocketTimeout, codeNetworkError, codeNoReplica, codeAllReplicasStale}, exception.Code) || lostKeeper(err) {
			return haul.Retryable(err)
		}
		return err
	}
	if gateway, ok := errors.AsType[*ch.HTTPError](err); ok && gateway.StatusCode >= http.StatusBadGateway || remote.Lost(err) {
		return haul.Retryable(err)
	}
	return err
}

// serverError shows the first paragraph of an exception. The rest is advice, or a stack trace.
type serverError struct{ *ch.Exception }

func (e serverError) Error() string {
	message, _, _ := strings.Cut(strings.TrimPrefix(e.Message, "DB::Exception: "), "\n\n")
	return fmt.Sprintf("%s (code %d)", strings.TrimSpace(message), e.Code)
}

func (e serverError) Unwrap() error { return e.Exception }

func hasCode(err error, code int32) bool {
	exception, ok := errors.AsType[*ch.Exception](err)
	return ok && exception.Code == code
}

// lostKeeper reports whether a replica could not reach ZooKeeper. What it was doing there may have been done.
func lostKeeper(err error) bool {
	return hasCode(err, codeNoKeeper) || hasCode(err, codeReadOnlyTable) || hasCode(err, codeUnknownStatus) || hasCode(err, codeKeeperError)
}

// freshResult are the settings under which a query sees what has just changed.
func freshResult() ch.Settings { return ch.Settings{"use_query_cache": 0} }

// refused reports whether the server has answered with an error.
func refused(err error) bool {
	_, ok := errors.AsType[*ch.Exception](err)
	return ok && !errors.Is(err, haul.ErrRetryable)
}

//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/clickhouse"
	"github.com/rowhaul/haul/file"
	"github.com/rowhaul/haul/format/text"
	"github.com/rowhaul/haul/mongo"
	"github.com/rowhaul/haul/mysql"
)

// The login on every test server.
const user, password = "haul", "haul-secret"

// source is a table in a store.
type source struct {
	table
	needs string // a test server beyond MySQL
	// plugin is the reader of a job file, with only what DataX accepts too. url is for the other peers.
	plugin, url string
	workers     int
	fill        func(context.Context) error
}

func quotedNames(t table) string { return `"` + strings.Join(t.schema.Names(), `", "`) + `"` }

func eachColumn(t table, spell func(i int, column haul.Column) string) string {
	var columns []string
	for i, column := range t.schema {
		columns = append(columns, spell(i, column))
	}
	return "[" + strings.Join(columns, ", ") + "]"
}

func jdbcPlugin(name, url, parameters, connection string) string {
	url = fmt.Sprintf("%q", url)
	if strings.HasSuffix(name, "reader") {
		url = "[" + url + "]"
	}
	return fmt.Sprintf(`{"name": %q, "parameter": {"username": %q, "password": %q, %s "connection": [{"jdbcUrl": %s, %s}]}}`,
		name, user, password, parameters, url, connection)
}

func (l *lab) mysqlJDBC() string {
	// No tool pays for TLS, which haul's driver would not use by default.
	return fmt.Sprintf("jdbc:mysql://%s/%s?useSSL=false&allowPublicKeyRetrieval=true&characterEncoding=utf8", l.mysqlAddr, l.database)
}

func (l *lab) url(scheme, address string) string {
	return fmt.Sprintf("%s://%s:%s@%s/%s", scheme, user, password, address, l.database)
}

func (l *lab) fromMySQL(t table) source {
	return source{
		table: t, workers: channels, url: l.url("mysql", l.mysqlAddr),
		plugin: jdbcPlugin("mysqlreader", l.mysqlJDBC(), fmt.Sprintf(`"column": [%s], "splitPk": %q,`, quotedNames(t), t.key()), fmt.Sprintf(`"table": [%q]`, t.name)),
		fill: func(ctx context.Context) error {
			err := l.fill(ctx, "MySQL", t, mysql.Writer{DSN: l.mysql.FormatDSN(), Table: t.name}, func() error { return l.createInMySQL(ctx, t.name, t) })
			return errors.Join(err, l.exec(ctx, "ANALYZE TABLE "+l.database+"."+t.name))
		},
	}
}

func (l *lab) fromQuery(t table) source {
	s := l.fromMySQL(t)
	s.workers, s.plugin = 1, jdbcPlugin("mysqlreader", l.mysqlJDBC(), "", fmt.Sprintf(`"querySql": ["SELECT * FROM %s"]`, t.name))
	return s
}

// fromText has one file for each channel, in the form that LOAD DATA reads by default.
func (l *lab) fromText(t table) source {
	columns := eachColumn(t, func(i int, column haul.Column) string {
		return fmt.Sprintf(`{"index": %d, "type": %q}`, i, map[bool]string{true: "long", false: "string"}[column.Kind == haul.KindLong])
	})
	return source{
		table: t, workers: channels,
		plugin: fmt.Sprintf(`{"name": "txtfilereader", "parameter": {"path": [%q],
			"fieldDelimiter": "\t", "nullFormat": "\\N", "column": %s}}`, l.path(t.name), columns),
		fill: func(ctx context.Context) error {
			return l.fill(ctx, "text files", t, file.Writer{Dir: l.path(t.name), Format: text.Format{}}, func() error { return nil })
		},
	}
}

func (l *lab) clickHouseJDBC() string {
	// The test server does not speak the block compression of ClickHouse's own HTTP port. Without the
	// zone, DataX's driver spells a time in the server's zone whatever the column's.
	return fmt.Sprintf("jdbc:clickhouse://%s/%s?compress=0&use_server_time_zone=false&use_time_zone=UTC", server("CLICKHOUSE_HTTP"), l.database)
}

func (l *lab) fromClickHouse(t table) source {
	url := l.url("clickhouse", server("CLICKHOUSE"))
	return source{
		table: t, workers: channels, needs: "CLICKHOUSE", url: url,
		plugin: jdbcPlugin("clickhousereader", l.clickHouseJDBC(), fmt.Sprintf(`"column": [%s], "splitPk": %q,`, quotedNames(t), t.key()), fmt.Sprintf(`"table": [%q]`, t.name)),
		fill: func(ctx context.Context) error {
			return l.fill(ctx, "ClickHouse", t, clickhouse.Writer{DSN: url, Table: t.name}, func() error { return l.createInClickHouse(ctx, t.name, t) })
		},
	}
}

func (l *lab) fromMongo(t table) source {
	columns := eachColumn(t, func(_ int, column haul.Column) string {
		return fmt.Sprintf(`{"name": %q, "type": "string"}`, column.Name)
	})
	// DataX's reader has no decimal, and takes a date for an instant.
	stored := t
	stored.schema = nil
	for _, column := range t.schema {
		column.Kind = map[haul.Kind]haul.Kind{haul.KindLong: haul.KindLong, haul.KindDecimal: haul.KindDouble}[column.Kind]
		if column.Kind == haul.KindNull {
			column.Kind = haul.KindString
		}
		stored.schema = append(stored.schema, column)
	}
	return source{
		table: t, workers: channels, needs: "MONGO_OPEN",
		plugin: fmt.Sprintf(`{"name": "mongodbreader", "parameter": {"address": [%q], "dbName": %q, "collectionName": %q, "column": %s}}`,
			server("MONGO_OPEN"), l.database, t.name, columns),
		fill: func(ctx context.Context) error {
			w := mongo.Writer{URI: "mongodb://" + server("MONGO_OPEN"), Database: l.database, Collection: t.name}
			return l.fill(ctx, "MongoDB", stored, w, l.dropFromMongoLater)
		},
	}
}

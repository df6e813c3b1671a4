//go:build unix

package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"net/url"
	"os"
	"regexp"
	"strings"

	_ "github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite"
)

const manyTables, rowsOfSmallTable = 500, 100

// database holds many small tables.
type database struct {
	*sql.DB
	// plugin begins the names of its reader and writer.
	plugin, jdbc string
}

// competeOnManyTables compares one job of many tables with a run of the command for each.
func (l *lab) competeOnManyTables(ctx context.Context, pattern *regexp.Regexp, r rules) error {
	for _, store := range []string{"MySQL", "PostgreSQL", "SQLite"} {
		var from database
		for _, mode := range []string{"insert", "createTable", "refresh"} {
			name := fmt.Sprintf("many tables, %s, %s", store, mode)
			if !pattern.MatchString(name) {
				continue
			}
			if store == "PostgreSQL" && server("POSTGRES") == "" {
				log.Printf("SKIP %s: HAUL_TEST_POSTGRES is not set", name)
				continue
			}
			var err error
			if from.DB == nil {
				if from, err = l.newDatabase(ctx, store, "source"); err == nil {
					err = l.createSmallTables(ctx, from, true)
				}
			}
			if err == nil {
				err = l.competeOnCopies(ctx, name, from, store, mode, r)
			}
			if err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
	}
	return nil
}

func (l *lab) smallTables() (names []string) {
	for i := range max(int(manyTables*l.scale), 1) {
		names = append(names, fmt.Sprint("t", i))
	}
	return names
}

func (l *lab) competeOnCopies(ctx context.Context, name string, from database, store, mode string, r rules) error {
	results := []result{{name: "haul, one job"}, {name: "haul, a run for each table"}}
	for range r.runs {
		for i := range results {
			if results[i].spent >= r.budget {
				continue
			}
			to, err := l.newDatabase(ctx, store, "target")
			if err == nil && mode != "createTable" {
				err = l.createSmallTables(ctx, to, mode == "refresh")
			}
			if err != nil {
				return err
			}
			used, err := l.copySmallTables(ctx, from, to, mode, i == 0)
			if err = errors.Join(err, to.Close()); err != nil {
				return err
			}
			log.Printf("%s: %s took %v", name, results[i].name, used.Wall)
			results[i].runs, results[i].spent = append(results[i].runs, used), results[i].spent+used.Wall
		}
	}
	printResults(name, results)
	return nil
}

func (l *lab) copySmallTables(ctx context.Context, from, to database, mode string, together bool) (usage, error) {
	writes := fmt.Sprintf(`"writeMode": %q,`, mode)
	if mode == "createTable" {
		writes = `"createTable": true,`
	}
	reads, fills := `"table": ["${t}"]`, `"table": ["${t}"]`
	script := fmt.Sprintf(`for t in %s; do ./haul run -p -Dt=$t job.json || exit 1; done`, strings.Join(l.smallTables(), " "))
	if together {
		reads, fills, script = `"eachTable": ["*"]`, `"table": ["@table"]`, "./haul run job.json"
	}
	var job workload
	job.from.workers, job.from.plugin = channels, jdbcPlugin(from.plugin+"reader", from.jdbc, `"column": ["*"],`, reads)
	job.to.plugin = jdbcPlugin(to.plugin+"writer", to.jdbc, `"column": ["*"], `+writes, fills)
	if err := os.WriteFile(l.path("job.json"), []byte(job.job()), 0o600); err != nil {
		return usage{}, err
	}
	before := machineCPU()
	used, err := measure(ctx, l.dir, "sh", "-c", script)
	if err != nil {
		return used, err
	}
	used.ServerCPU = max(machineCPU()-before-used.CPU, 0)
	for _, table := range l.smallTables() {
		var all, right int
		query := "SELECT COUNT(*), COUNT(CASE WHEN amount = id + 0.25 AND name LIKE 'name %' AND made IS NOT NULL THEN 1 END) FROM " + table
		if err := to.QueryRowContext(ctx, query).Scan(&all, &right); err != nil {
			return used, err
		}
		if all != rowsOfSmallTable || right != all {
			return used, fmt.Errorf("%w: %s has %d, of which %d are right", errWrongRows, table, all, right)
		}
	}
	return used, nil
}

// createSmallTables gives a target that is filled other amounts than the source's.
func (l *lab) createSmallTables(ctx context.Context, db database, filled bool) error {
	cents := 25
	if strings.Contains(db.jdbc, "_target") {
		cents = 50
	}
	rows := make([]string, rowsOfSmallTable)
	for i := range rows {
		rows[i] = fmt.Sprintf("(%d, 'name %[1]d', %[1]d.%d, '2024-05-06 07:08:09')", i, cents)
	}
	for _, table := range l.smallTables() {
		_, err := db.ExecContext(ctx, "CREATE TABLE "+table+" (id BIGINT PRIMARY KEY, name VARCHAR(40), amount DECIMAL(10,2), made TIMESTAMP NULL)")
		if err == nil && filled {
			_, err = db.ExecContext(ctx, "INSERT INTO "+table+" VALUES "+strings.Join(rows, ", "))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// newDatabase returns an empty database, in the place of the last that had its role.
func (l *lab) newDatabase(ctx context.Context, store, role string) (db database, err error) {
	name := l.database + "_" + role
	var drop func(context.Context) error
	switch store {
	case "MySQL":
		config := l.mysql.Clone()
		config.DBName, db.plugin, db.jdbc = name, "mysql", strings.Replace(l.mysqlJDBC(), l.database, name, 1)
		drop = func(ctx context.Context) error { return l.exec(ctx, "DROP DATABASE IF EXISTS "+name) }
		if err = errors.Join(drop(ctx), l.exec(ctx, "CREATE DATABASE "+name)); err == nil {
			db.DB, err = sql.Open("mysql", config.FormatDSN())
		}
	case "PostgreSQL":
		var address *url.URL
		if address, err = url.Parse(server("POSTGRES")); err != nil {
			return db, err
		}
		address.Path, db.plugin, db.jdbc = name, "postgresql", fmt.Sprintf("jdbc:postgresql://%s/%s?sslmode=disable", address.Host, name)
		drop = func(ctx context.Context) error {
			return execInPostgres(ctx, "DROP DATABASE IF EXISTS "+name+" WITH (FORCE)")
		}
		if err = errors.Join(drop(ctx), execInPostgres(ctx, "CREATE DATABASE "+name)); err == nil {
			db.DB, err = sql.Open("pgx", address.String())
		}
	default:
		db.plugin, db.jdbc = "sqlite", "jdbc:sqlite:"+l.path(name)
		drop = func(context.Context) error { return os.RemoveAll(l.path(name)) }
		if err = drop(ctx); err == nil {
			db.DB, err = sql.Open("sqlite", l.path(name))
		}
	}
	if err == nil {
		// Ahead of the lab's own, which close what drop needs.
		l.cleanups = append([]func() error{func() error { return errors.Join(db.Close(), drop(context.Background())) }}, l.cleanups...)
	}
	return db, err
}

func execInPostgres(ctx context.Context, statement string) error {
	db, err := sql.Open("pgx", server("POSTGRES"))
	if err != nil {
		return err
	}
	_, err = db.ExecContext(ctx, statement)
	return errors.Join(err, db.Close())
}

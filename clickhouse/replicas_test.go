//go:build versions

package clickhouse_test

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/clickhouse"
	"github.com/rowhaul/haul/internal/test/clickhousetest"
	"github.com/rowhaul/haul/internal/test/testenv"
	"github.com/rowhaul/haul/state"
	"github.com/rowhaul/haul/writer"
)

type pair = clickhousetest.Pair

func onA(p pair) copyTarget { return copyTarget{p.A, p.Create, p.Want} }

func TestCopyingOnReplicas(t *testing.T) {
	for name, test := range copyTests {
		t.Run(name, func(t *testing.T) {
			test(t, func(t *testing.T) copyTarget { return onA(clickhousetest.Replicas(t)) })
		})
	}
	t.Run("http", func(t *testing.T) {
		aCopiedLoadIsExactWhereverItWasCut(t, func(t *testing.T) copyTarget { return onA(clickhousetest.ReplicasHTTP(t)) })
	})
}

// lagging returns a pair with an empty table t, whose replica B fetches nothing.
func lagging(t *testing.T) pair {
	p := clickhousetest.Replicas(t)
	p.Create("t", "n Int64", byParity)
	p.Exec("CREATE TABLE everywhere AS t ENGINE = Distributed(both, " + p.A.Name + ", t)")
	p.B.Exec("SYSTEM STOP FETCHES " + p.B.Name + ".t")
	return p
}

const oneToFour = "INSERT INTO t SELECT toInt64(number + 1) FROM numbers(4)"

// fetchingWhenAsked returns an address of B, which fetches again once it has been asked a few times whether it lags.
func fetchingWhenAsked(t *testing.T, p pair) string {
	var asked atomic.Int32
	return testenv.Proxy(t, p.B.Addr, func() testenv.Filter {
		return func(toServer bool, data []byte) testenv.Action {
			if toServer && bytes.Contains(data, []byte("replication_queue")) && p.A.Value("SELECT count() > 0 FROM t") == "1" && asked.Add(1) == 12 {
				p.B.Exec("SYSTEM START FETCHES " + p.B.Name + ".t")
			}
			return testenv.Pass
		}
	})
}

func TestAReaderRefusesToLagOnReplicas(t *testing.T) {
	clickhouse.Impatient(t)
	p := lagging(t)
	p.Exec("CREATE VIEW v AS SELECT n FROM " + p.A.Name + ".t")
	p.A.Exec(oneToFour)
	testenv.Eventually(t, "the queue", func() bool {
		return p.B.Value("SELECT count() FROM system.replication_queue WHERE database = currentDatabase()") == "2"
	})
	for _, source := range []clickhouse.Reader{{Table: "t"}, {Query: "SELECT n FROM v"}} {
		for _, source.DSN = range []string{p.B.DSN, p.B.As("viewer"), p.A.Via(testenv.Balancer(t, p.A.Addr, p.B.Addr))} {
			_, err := haul.Run(t.Context(), haul.Job{Reader: source, Writer: new(writer.Memory), Retry: quickRetry})
			wantError(t, err, "replicas/b has 2 entries left", "max_replica_delay_for_distributed_queries=0")
		}
		source.DSN = p.B.DSN + "?max_replica_delay_for_distributed_queries=0"
		equal(t, len(read(t, source, 1)), 0)
	}
}

func TestTodaysEngineAnswersTheQuestionsOnReplicas(t *testing.T) {
	clickhouse.Impatient(t)
	db := clickhousetest.ReadOnlyReplica(t)
	db.Exec("CREATE TABLE t (n Int64) ENGINE = ReplicatedMergeTree('/"+db.Name+"', 'r') ORDER BY n",
		"CREATE TABLE everywhere AS t ENGINE = Distributed(loopback, "+db.Name+", t)")
	copyOf := func(dsn, table string) error {
		_, err := haul.Run(t.Context(), haul.Job{Reader: clickhouse.Reader{DSN: dsn, Table: table}, Writer: new(writer.Memory), Retry: haul.Retry{Attempts: 1}})
		return err
	}
	wantError(t, copyOf(db.DSN, "t"), "replicas/r is read-only")
	wantError(t, copyOf(db.DSN, "everywhere"), "may lack rows", "code 369")
	equal(t, copyOf(db.DSN+"?max_replica_delay_for_distributed_queries=0", "t"), nil)
	equal(t, copyOf(db.As("loader"), "t"), nil)
	wantError(t, checkOnly(t, staged(clickhouse.Writer{DSN: db.DSN})), "replicas/r is read-only")
	wantError(t, checkOnly(t, staged(clickhouse.Writer{DSN: db.As("loader")})), "could not be resumed", "may not read system.replicas")
}

func TestADistributedTableIsReadWhereItsRowsAreOnReplicas(t *testing.T) {
	p := lagging(t)
	p.A.Exec(oneToFour)
	equal(t, p.B.Value("SELECT count() FROM everywhere"), "0")
	equal(t, strings.Join(read(t, clickhouse.Reader{DSN: p.B.DSN, Table: "everywhere"}, 2), " "), "1 2 3 4")
}

// switched is an address of a server that can be turned off.
func switched(t *testing.T, server string) (addr string, off *atomic.Bool) {
	off = new(atomic.Bool)
	return testenv.Proxy(t, server, func() testenv.Filter {
		return func(bool, []byte) testenv.Action {
			if off.Load() {
				return testenv.Cut
			}
			return testenv.Pass
		}
	}), off
}

func TestAReaderThatFailsOverLosesNoRowsOnReplicas(t *testing.T) {
	clickhouse.Impatient(t)
	p := lagging(t)
	p.A.Exec(oneToFour)
	a, off := switched(t, p.A.Addr)
	started := start(t, clickhouse.Reader{DSN: p.A.Via(a + "," + p.B.Addr), Table: "t"})
	off.Store(true)
	var err error
	testenv.Eventually(t, "the other host", func() bool { // each connection to the first fails once
		err = started.Read(t.Context(), haul.Split{}, emit(func(haul.Record) error { return nil }))
		return err == nil || strings.Contains(err.Error(), "replicas/b")
	})
	wantError(t, err, "may lack rows")
}

func TestAWatermarkDoesNotPassRowsThatAreOnTheirWayOnReplicas(t *testing.T) {
	t.Parallel()
	p := lagging(t)
	p.A.Exec(oneToFour)
	p.B.Exec("INSERT INTO t SELECT toInt64(1000000)")
	var got writer.Memory
	job := haul.Job{Reader: clickhouse.Reader{DSN: p.B.Via(fetchingWhenAsked(t, p)), Table: "t"}, Writer: &got,
		Incremental: haul.Incremental{Column: "n"}, State: new(state.Memory)}
	run(t, job)
	equal(t, strings.Join(lines(got.Records()), " "), "1 1000000 2 3 4")
}

func TestVerifyingWaitsOnReplicas(t *testing.T) {
	t.Parallel()
	p := lagging(t)
	job := staged(clickhouse.Writer{DSN: p.A.DSN})
	job.State, job.Verify = nil, true
	run(t, job)
	job.Writer = clickhouse.Writer{DSN: p.B.Via(fetchingWhenAsked(t, p)), Table: "t"}
	must(haul.Verify(t.Context(), job, haul.VerifyOptions{}))
	p.A.Exec("INSERT INTO t SELECT toInt64(5)")
	_, err := haul.Verify(t.Context(), job, haul.VerifyOptions{})
	wantMismatch(t, "a row more", err)
}

func TestABalancerTakesPlainLoadsOnlyOnReplicas(t *testing.T) {
	t.Parallel()
	p := lagging(t)
	p.Create("total", "n Int64", byParity)
	job := staged(clickhouse.Writer{DSN: p.A.Via(testenv.Balancer(t, p.A.Addr, fetchingWhenAsked(t, p))), After: []string{"INSERT INTO total SELECT sum(n) FROM t"}})
	_, err := haul.Run(t.Context(), job)
	wantError(t, err, "could not be resumed", "connections lead to several")
	p.Want("total", "SHOW TABLES", "everywhere t total")

	// Whichever replica the rows reach, the other is made to lack some.
	job.State, job.Reader = nil, meanwhile{job.Reader, func() { p.A.Exec("INSERT INTO t SELECT toInt64(100)") }}
	job.SplitRows = 0
	run(t, job)
	p.Want("t", inOrder, "1 2 3 4 100")
	p.Want("total", "SELECT n FROM total", "110")
}

func TestARunGoesOnOnlyWhereItBeganOnReplicas(t *testing.T) {
	for _, at := range []string{"parts_to_throw_insert", `"pending"`} {
		p := clickhousetest.Replicas(t)
		p.Create("t", "n Int64", byParity)
		proxy := newSaboteur(t, p.B)
		a, aOff := switched(t, p.A.Addr)
		b, bOff := switched(t, proxy.addr)
		job := staged(clickhouse.Writer{DSN: p.A.Via(a + "," + b)})
		aOff.Store(true)
		proxy.breaks(t, job, &sabotage{text: at, skip: 1})

		aOff.Store(false)
		bOff.Store(true)
		_, err := haul.Run(t.Context(), job)
		wantError(t, err, "only where it began", "replicas/b, and this is")
		equal(t, errors.Is(err, haul.ErrSuperseded), false)

		bOff.Store(false)
		run(t, job)
		p.Want("t", inOrder, "1 2 3 4")
		p.Want("t", "SHOW TABLES", "t")
	}
}

func TestAJobCannotEmptyItsOwnSourceOnReplicas(t *testing.T) {
	p := clickhousetest.Replicas(t)
	p.Create("t", "n Int64", byParity)
	p.A.Exec(oneToFour)
	replace := func(table string) error {
		_, err := haul.Run(t.Context(), haul.Job{Reader: clickhouse.Reader{DSN: p.A.DSN, Table: table},
			Writer: clickhouse.Writer{DSN: p.B.DSN, Table: table, Before: []string{"TRUNCATE TABLE @table"}}})
		return err
	}
	wantError(t, replace("t"), "source")
	p.Want("t", inOrder, "1 2 3 4")

	p.Exec("CREATE TABLE u (n Int64) ENGINE = ReplicatedMergeTree('/" + p.A.Name + "/u-{replica}', 'only') ORDER BY n")
	p.A.Exec("INSERT INTO u SELECT * FROM t")
	equal(t, replace("u"), nil)
	p.Want("u", "SELECT n FROM u ORDER BY n", "1 2 3 4")
}

func TestAnotherRunIsNoticedByItsRowsOnReplicas(t *testing.T) {
	for _, resumable := range []bool{false, true} {
		p := clickhousetest.Replicas(t)
		p.Create("t", "n Int64", byParity)
		job := staged(clickhouse.Writer{DSN: p.B.DSN, Before: []string{"TRUNCATE TABLE t"}})
		if !resumable {
			job.State = nil
		}
		job.Reader, job.SplitRows = meanwhile{job.Reader, func() { p.A.Exec(oneToFour) }}, 0
		_, err := haul.Run(t.Context(), job)
		wantError(t, err, "rows, and should have")
	}
}

func TestTheOldRowsAreGoneWhenTheLoadBeginsOnReplicas(t *testing.T) {
	t.Parallel()
	p := clickhousetest.Replicas(t)
	p.Create("t", "n Int64", byParity)
	p.A.Exec(oneToFour)
	for _, before := range []string{"TRUNCATE TABLE t", "ALTER TABLE t DELETE WHERE 1"} {
		job := staged(clickhouse.Writer{DSN: p.B.DSN, Before: []string{before}}) // B is not the leader
		job.State, job.Verify = nil, true
		run(t, job)
		equal(t, numbers(p.B), "1 2 3 4")
	}
}

func TestViewsAndDistributedTablesGetEqualBlocksOnReplicas(t *testing.T) {
	t.Parallel()
	p := clickhousetest.Replicas(t)
	p.Create("t", "n Int64", byParity)
	p.Create("fed", "n Int64", byParity)
	p.Exec("CREATE MATERIALIZED VIEW feeds TO "+p.A.Name+".fed AS SELECT n FROM "+p.A.Name+".t",
		"CREATE TABLE everywhere AS t ENGINE = Distributed(both, "+p.A.Name+", t)",
		"CREATE TABLE each AS t ENGINE = Distributed(twice, "+p.A.Name+", t)")
	job := haul.Job{Reader: loose(haul.Row(7), haul.Row(7)), SplitRows: 1, Workers: 2}
	for i, w := range []clickhouse.Writer{{DSN: p.A.DSN, Table: "t"}, {DSN: p.B.DSN, Table: "everywhere"}, {DSN: p.B.DSN + "?prefer_localhost_replica=0", Table: "everywhere"}} {
		job.Writer = w
		run(t, job)
		p.Want("t", "SELECT count() FROM t", fmt.Sprint(2*i+2))
		p.Want("fed", "SELECT count() FROM fed", fmt.Sprint(2*i+2))
	}
	wantError(t, checkOnly(t, staged(clickhouse.Writer{DSN: p.A.DSN})), "could not be resumed", "materialized views feeds")

	job.Writer = clickhouse.Writer{DSN: p.A.DSN, Table: "each"}
	_, err := haul.Run(t.Context(), job)
	wantError(t, err, "gained 4 rows, and was given 2", "internal_replication")
}

func TestALoadOutlivesZooKeeperOnReplicas(t *testing.T) {
	p := clickhousetest.Replicas(t)
	p.Create("t", "n Int64", byParity)
	var copies atomic.Int32
	job := staged(clickhouse.Writer{DSN: p.A.Via(testenv.Proxy(t, p.A.Addr, func() testenv.Filter {
		return func(toServer bool, data []byte) testenv.Action {
			if toServer && bytes.Contains(data, []byte(copyInsert)) && copies.Add(1) == 2 {
				p.Kill("zookeeper")
			}
			return testenv.Pass
		}
	}))})
	t.Run("while it is away", func(t *testing.T) {
		defer p.Start("zookeeper")
		clickhouse.Impatient(t)
		_, err := haul.Run(t.Context(), job)
		if !errors.Is(err, haul.ErrRetryable) || errors.Is(err, haul.ErrSuperseded) {
			t.Errorf("got %v", err)
		}
		testenv.Eventually(t, "a read-only replica", func() bool {
			return p.B.Value("SELECT is_readonly FROM system.replicas WHERE database = currentDatabase()") == "1"
		})
		_, err = haul.Run(t.Context(), haul.Job{Reader: clickhouse.Reader{DSN: p.B.DSN, Table: "t"}, Writer: new(writer.Memory), Retry: quickRetry})
		wantError(t, err, "is read-only")
		_, err = haul.Run(t.Context(), haul.Job{Reader: loose(haul.Row(9)), Writer: clickhouse.Writer{DSN: p.B.DSN, Table: "t"}, Retry: quickRetry})
		wantError(t, err, "readonly")
	})
	p.Settle("t")
	run(t, job)
	p.Want("t", inOrder, "1 2 3 4")
}

// A replica that gets no answer to its commit shows the part for five minutes, whether or not ZooKeeper has it.
func TestAnInsertOfUnknownStatusIsStoredOnceOnReplicas(t *testing.T) {
	p := clickhousetest.Replicas(t)
	zookeeper := testenv.Get(t, "CLICKHOUSE_ZOOKEEPER")
	p.Reconnect(testenv.Proxy(t, zookeeper, func() testenv.Filter {
		committed := false
		return func(toServer bool, data []byte) testenv.Action {
			commits := func(table string) bool {
				return toServer && bytes.Contains(data, []byte("/"+table+"/log/log-")) && bytes.Contains(data, []byte("\nget\n"))
			}
			if commits("unsent") || commits("plain") || committed && !toServer {
				return testenv.Cut
			}
			committed = committed || commits("unanswered")
			return testenv.Pass
		}
	}))
	jobs := map[string]haul.Job{}
	t.Run("before the replica knows", func(t *testing.T) {
		defer p.Reconnect(zookeeper) // a server that starts finds out at once
		for _, table := range []string{"unsent", "unanswered", "plain"} {
			testenv.Eventually(t, "a new session", func() bool {
				return p.A.Value("SELECT count() FROM system.replicas WHERE is_readonly OR is_session_expired") == "0"
			})
			p.Create(table, "n Int64", "MergeTree() ORDER BY n SETTINGS replicated_max_ratio_of_wrong_parts = 1") // or it would not start
			job := haul.Job{Reader: loose(haul.Row(1), haul.Row(2)), Writer: clickhouse.Writer{DSN: p.A.DSN, Table: table}, Retry: haul.Retry{Attempts: 1}}
			if table != "plain" {
				job.State = new(state.Memory)
				jobs[table] = job
			}
			_, err := haul.Run(t.Context(), job)
			wantError(t, err, "Unknown status")
			equal(t, errors.Is(err, haul.ErrOutcomeUnknown), table == "plain")
			equal(t, p.A.Value("SELECT count() FROM "+table), "2")
		}
		p.Settle("unsent")
		clickhouse.Impatient(t)
		_, err := haul.Run(t.Context(), jobs["unsent"])
		wantError(t, err, "has yet to check a part")
	})
	for table, job := range jobs {
		p.Settle(table)
		run(t, job)
		p.Want(table, "SELECT n FROM "+table+" ORDER BY n", "1 2")
	}
}

func TestARefreshReachesBothReplicasOnReplicas(t *testing.T) {
	t.Parallel()
	p := clickhousetest.Replicas(t)
	p.Create("t", "n Int64", "MergeTree() ORDER BY n")
	p.A.Exec(oldRows)
	for _, db := range []*database{p.A, p.B, p.B} { // equal parts must not be dropped as repeats
		job := refreshing(clickhouse.Writer{DSN: db.DSN})
		job.Verify = true
		run(t, job)
		equal(t, numbers(db), "1 2 3 4")
		p.Want("t", inOrder, "1 2 3 4")
	}

	p.A.Exec(oldRows)
	proxy := newSaboteur(t, p.B)
	job := staged(clickhouse.Writer{DSN: proxy.dsn, Mode: clickhouse.Refresh})
	proxy.breaks(t, job, &sabotage{text: "'switched'"})
	run(t, job)
	p.Want("t", inOrder, "1 2 3 4")

	run(t, haul.Job{Reader: clickhouse.Reader{DSN: p.A.DSN, Table: "t"}, Writer: clickhouse.Writer{DSN: p.B.DSN, Table: "twin", CreateTable: true}})
	equal(t, created(p.B, "twin"), "n Int64) ENGINE = MergeTree ORDER BY n SETTINGS index_granularity = 8192")

	run(t, haul.Job{Reader: clickhouse.Reader{DSN: p.B.DSN, Table: "twin", Where: "0"}, Writer: clickhouse.Writer{DSN: p.B.DSN, Table: "t", Mode: clickhouse.Refresh}})
	p.Want("t", inOrder, "")
	p.Create("parted", "n Int64", byParity)
	wantError(t, checkOnly(t, haul.Job{Reader: job.Reader, Writer: clickhouse.Writer{DSN: p.A.DSN, Table: "parted", Mode: clickhouse.Refresh}}), "partitions of a replicated table")
}

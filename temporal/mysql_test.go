package temporal

import (
	"context"
	"database/sql"
	"fmt"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	driver "github.com/go-sql-driver/mysql"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/worker"
	"golang.org/x/time/rate"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/test/mysqltest"
	"github.com/rowhaul/haul/mysql"
)

// mute drops a worker's heartbeats, so that it is given up for lost and never hears of it.
type mute struct {
	interceptor.WorkerInterceptorBase
}

type muteInbound struct {
	interceptor.ActivityInboundInterceptorBase
}

type muteOutbound struct {
	interceptor.ActivityOutboundInterceptorBase
}

func (*mute) InterceptActivity(_ context.Context, next interceptor.ActivityInboundInterceptor) interceptor.ActivityInboundInterceptor {
	return &muteInbound{interceptor.ActivityInboundInterceptorBase{Next: next}}
}

func (m *muteInbound) Init(next interceptor.ActivityOutboundInterceptor) error {
	return m.Next.Init(&muteOutbound{interceptor.ActivityOutboundInterceptorBase{Next: next}})
}

func (m *muteOutbound) RecordHeartbeat(ctx context.Context, details ...any) {
	if info := m.Next.GetInfo(ctx); info.ActivityType.Name != splitActivity || info.Attempt > 1 {
		m.Next.RecordHeartbeat(ctx, details...)
	}
}

// sleeper waits after the rows of its first attempt, and so just before their commit.
type sleeper struct {
	haul.Reader
	wake <-chan struct{}
}

func (sleeper) ReaderTraits() haul.ReaderTraits { return haul.ReaderTraits{Replayable: true} }

func (r sleeper) Read(ctx context.Context, split haul.Split, out haul.Emitter) error {
	err := r.Reader.Read(ctx, split, out)
	<-r.wake
	return err
}

func TestAWorkerThatWakesUnawareCannotCommitAgain(t *testing.T) {
	t.Parallel()
	c, db := newCluster(t), mysqltest.MySQL(t)
	db.Exec("CREATE TABLE people (id INT, name TEXT, age INT)")
	redone, lateEnded := make(chan struct{}), make(chan struct{})
	closeRedone := sync.OnceFunc(func() { close(redone) })
	job := Job[struct{}]{Name: "copy", LostAfter: 3 * time.Second, Build: func(ctx context.Context, _ struct{}) (haul.Job, error) {
		wake := make(chan struct{})
		close(wake)
		job := haul.Job{Reader: sleeper{source(100, 0), wake}, Writer: mysql.Writer{DSN: db.DSN, Table: "people"}, ProgressInterval: time.Hour}
		switch info := activity.GetInfo(ctx); {
		case info.ActivityType.Name == verifyActivity: // the split has been redone, and the run is not over
			closeRedone()
			<-lateEnded
		case info.ActivityType.Name == splitActivity && info.Attempt == 1:
			job.Reader, job.OnProgress = sleeper{source(100, 0), redone}, func(haul.Progress) { close(lateEnded) }
		}
		return job, nil
	}}
	w := worker.New(c.client, c.queue, worker.Options{Interceptors: []interceptor.WorkerInterceptor{new(mute)}})
	Register(w, job)
	must(t, w.Start())
	defer w.Stop()

	run, err := job.Start(t.Context(), c.client, client.StartWorkflowOptions{TaskQueue: c.queue}, struct{}{})
	must(t, err)
	report, err := run.Wait(t.Context())
	if got := db.Value("SELECT COUNT(*), COUNT(DISTINCT id) FROM people"); err != nil || got != "100|100" || report.Written != 100 || report.Retries == 0 {
		t.Errorf("the table has %s rows: %+v, %v", got, report, err)
	}
	if db.Password == "" || strings.Contains(c.stored(run), db.Password) {
		t.Error("the password is in the history, or the server has none")
	}
}

func TestTableWithNoSplitKeyIsOneMoment(t *testing.T) {
	t.Parallel()
	db := mysqltest.MySQL(t)
	db.Orders(100)
	job := haul.Job{Reader: mysql.Reader{DSN: db.DSN, Table: "orders"}, Writer: new(target), SplitRows: 10}
	if _, report, err := newCluster(t).run(job); err != nil || report.Written != 100 || report.Streams[0].Splits != 1 {
		t.Errorf("got %+v and error %v", report, err)
	}
	job.Reader = mysql.Reader{DSN: db.DSN, Table: "orders", Snapshot: true}
	if _, _, err := newCluster(t).run(job); err == nil || !strings.Contains(err.Error(), "a snapshot cannot span machines") {
		t.Error(err)
	}
}

// cappedConn pays for the bytes of both directions from its machine's bucket.
type cappedConn struct {
	net.Conn
	network *rate.Limiter
}

func (c cappedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.pay(n)
	return n, err
}

func (c cappedConn) Write(p []byte) (int, error) {
	c.pay(len(p))
	return c.Conn.Write(p)
}

func (c cappedConn) pay(bytes int) {
	for ; bytes > 0; bytes -= c.network.Burst() {
		time.Sleep(c.network.ReserveN(time.Now(), min(bytes, c.network.Burst())).Delay())
	}
}

func cappedPool(b *testing.B, dsn string, network *rate.Limiter) *sql.DB {
	config, err := driver.ParseDSN(dsn)
	must(b, err)
	config.DialFunc = func(ctx context.Context, protocol, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, protocol, address)
		return cappedConn{conn, network}, err
	}
	connector, err := driver.NewConnector(config)
	must(b, err)
	pool := sql.OpenDB(connector)
	b.Cleanup(func() { must(b, pool.Close()) })
	return pool
}

// BenchmarkCappedWorkers copies a MySQL table to one with no key, on one worker and then on four.
// It is a simulation: the workers share a process, and each has its own cap on its traffic with MySQL.
func BenchmarkCappedWorkers(b *testing.B) {
	const rows, splits, bytesPerSecond = 192_000, 96, 1_000_000
	db := mysqltest.MySQL(b)
	db.Exec("CREATE TABLE source (id INT PRIMARY KEY, v TEXT) SELECT n id, SHA2(n, 512) v FROM "+mysqltest.Series(rows),
		"CREATE TABLE target (id INT, v TEXT)", "ANALYZE TABLE source")
	digest := func(table string) string { return db.Value("SELECT COUNT(*), SUM(CRC32(CONCAT(id, v))) FROM " + table) }
	seconds := func(workers int) float64 {
		c := newCluster(b)
		for range workers {
			network := rate.NewLimiter(bytesPerSecond, 16<<10)
			from, to := cappedPool(b, db.DSN, network), cappedPool(b, db.DSN, network)
			defer c.worker(2, func() haul.Job {
				return haul.Job{Reader: mysql.Reader{DB: from, Table: "source", SplitKey: "id"}, Writer: mysql.Writer{DB: to, Table: "target"}, Workers: 12, SplitRows: rows / splits}
			})()
		}
		db.Exec("TRUNCATE target")
		started := time.Now()
		_, err := c.start().Wait(b.Context())
		took := time.Since(started)
		if err != nil || digest("target") != digest("source") {
			b.Fatal("the target differs from the source: ", err)
		}
		b.ReportMetric(took.Seconds(), fmt.Sprintf("s-on-%d", workers))
		return took.Seconds()
	}
	for b.Loop() {
		b.ReportMetric(seconds(1)/seconds(4), "speedup")
	}
}

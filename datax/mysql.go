package datax

import (
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/store/sqlcore"
	"github.com/rowhaul/haul/mysql"
)

func mysqlReader(p Param) haul.Reader {
	session, lenient := p.Get("session").Texts(), !p.Settings().Strict
	address := mysqlAddress(p)
	snapshot, gate, jobClock := p.Get("snapshot").Bool(false), mysqlGate(p.Get("gate"), address), p.Get("jobClock").Bool(false)
	return sqlSource(p, address, func(s sqlcore.Source) haul.Reader {
		return mysql.Reader{
			DSN: s.DSN, Shards: mysqlShards(s.Shards), Columns: s.Columns, Where: s.Where, SplitKey: s.SplitKey,
			Session: session, WallClock: true, JobClock: jobClock, ZeroDateAsNull: lenient, KeepZeroDates: lenient, Snapshot: snapshot, Gate: gate,
		}
	})
}

func mysqlGate(p Param, address addressFunc) mysql.Gate {
	if !p.Present() {
		return mysql.Gate{}
	}
	gate := mysql.Gate{
		MaxThreadsRunning: int(notNegative(p.Get("maxThreadsRunning"), 1<<30)),
		MaxLag:            time.Duration(notNegative(p.Get("maxLagSeconds"), 1<<30)) * time.Second,
	}
	for _, url := range p.Get("replicas").List() {
		gate.Replicas = append(gate.Replicas, address(url))
	}
	if gate.MaxLag == 0 && (gate.MaxThreadsRunning == 0 || len(gate.Replicas) > 0) {
		p.Failf("needs maxThreadsRunning, or maxLagSeconds with or without replicas")
	}
	return gate
}

func mysqlShards(shards []sqlcore.Shard) []mysql.Shard {
	converted := make([]mysql.Shard, len(shards))
	for i, shard := range shards {
		converted[i] = mysql.Shard(shard)
	}
	return converted
}

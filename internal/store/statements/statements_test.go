package statements

import (
	"fmt"
	"strings"
	"testing"
)

func resolve(name string) (string, error) {
	name = strings.ToLower(strings.NewReplacer("`", "", `"`, "", "[", "", "]", "").Replace(name))
	if !strings.Contains(name, ".") {
		name = "shop." + name
	}
	return name, nil
}

func describe(e Effect) string {
	text := "appends"
	if e.Replaces {
		text = strings.TrimSpace("replaces " + e.Scope)
	}
	for i, on := range []bool{!e.Countable, e.Exclusive, e.Drained, e.Purges} {
		if on {
			text += []string{", uncounted", ", exclusive", ", drained", ", purges"}[i]
		}
	}
	if e.Partitions != nil {
		text += " but for " + strings.Join(e.Partitions, " and ")
	}
	for _, d := range e.Onward {
		verb := map[bool]string{false: "adds to", true: "replaces"}[d.Replaces]
		if d.Purges {
			verb = "purges"
		}
		text += ", " + strings.Join(strings.Fields(fmt.Sprint("then ", verb, " ", d.Table, " ", d.Scope)), " ")
	}
	if e.Relay && e.Onward == nil {
		text += ", relay"
	}
	for _, r := range e.Emptied {
		text += strings.TrimSpace(fmt.Sprint(", empties ", r.Table, " ", r.Scope))
	}
	return text
}

var cases = []struct {
	syntax              Syntax
	before, after, want string
}{
	{MySQL, "", "", "appends"},
	{MySQL, "truncate t", "", "replaces"},
	{MySQL, "TRUNCATE TABLE @table；", "", "replaces"},
	{MySQL, "# it's old\n/* x; */ truncate `shop` . `T`", "", "replaces"},
	{MySQL, "/*!50000 truncate t */", "", "replaces"},
	{MySQL, "set statement lock_wait_timeout = 1 for truncate t", "", "replaces"},
	{MySQL, "use other; truncate t", "", "appends, empties other.t"},
	{MySQL, "truncate t2", "", "appends, empties shop.t2"},
	{MySQL, `insert into log values ('it\'s; truncate t')`, "", "appends"},
	{MySQL, "-- truncate t", "", "appends"},
	{MySQL, "create procedure p() begin select 1; truncate t; end", "", "appends"},
	{MySQL, "delete from t", "", "replaces"},
	{MySQL, "delete low_priority from t where 1=1", "", "replaces"},
	{MySQL, "delete from t where (true and 'a' = 'a') or x > 1", "", "replaces"},
	{MySQL, "delete from t where 1=1 and  dt = '1' -- day", "", "replaces 1=1 and dt = '1'"},
	{MySQL, "delete from t where a = 1; delete from t where b = 2", "", "replaces (a = 1) OR (b = 2)"},
	{MySQL, "delete from t where a = 1 limit 5", "", "replaces where a = 1 limit 5, uncounted"},
	{MySQL, "delete x from u join t as x on x.id = u.id", "", "replaces join t as x on x.id = u.id, uncounted"},
	{MySQL, "delete u from t join u using (id)", "", "appends, empties shop.u join u using (id)"},
	{MySQL, "drop table if exists u, t; create table t like v", "", "replaces, empties shop.u"},
	{MySQL, "drop index t on u; drop view v", "", "appends"},
	{MySQL, "create or replace table t (id int)", "", "replaces"},
	{MySQL, "create table if not exists t (id int)", "", "appends"},
	{MySQL, "rename table t to old, fresh to t", "", "replaces, empties shop.fresh"},
	{MySQL, "alter table t rename old", "", "replaces"},
	{MySQL, "alter table t rename column a to b, drop column c", "", "appends"},
	{MySQL, "alter table t truncate partition p1, p2", "", "replaces partition p1, p2, uncounted but for p1, p2"},
	{MySQL, "alter table t truncate partition p1; delete from t where a = 1", "", "replaces partition p1; a = 1, uncounted"},
	{MySQL, "call wipe('x')", "", "replaces call wipe('x'), uncounted"},
	{MySQL, "do sleep(1)", "", "appends"},
	{MySQL, "set @d = 5; delete from t where d = @d", "", "replaces d = @d, uncounted"},
	{MySQL, "select count(*), sleep(1) from t", "", "appends"},
	{MySQL, "truncate t", "insert into live select * from t", "replaces, then adds to shop.live"},
	{MySQL, "truncate t", "update live, t set live.a = t.a where live.id = t.id", "replaces, then adds to shop.live"},
	{MySQL, "truncate t", "insert into log select count(*) from t", "replaces"},
	{MySQL, "truncate t", "insert into log select a, t from u", "replaces"},
	{MySQL, "truncate t", "call merge_it()", "replaces, then adds to call merge_it()"},
	{MySQL, "truncate t", "delete from live where id in (select id from t); replace live select * from t", "replaces, then adds to shop.live"},
	{MySQL, "truncate t", "insert into live select * from t; delete from live where dt < 5", "replaces, then adds to shop.live"},
	{MySQL, "truncate t", "truncate live; insert into live select * from t", "replaces, then replaces shop.live"},
	{MySQL, "truncate t", "truncate live; insert into live select * from t; insert into history select * from t", "replaces, then replaces shop.live, then adds to shop.history"},
	{MySQL, "truncate t", "delete from live where dt = 5; insert into live select * from t", "replaces, then replaces shop.live dt = 5"},
	{MySQL, "truncate t", "insert into live select * from t; truncate sums; insert into sums select a from live", "replaces, then adds to shop.live"},
	{MySQL, "truncate t", "rename table live to old, t to live, old to t", "replaces, exclusive, then replaces shop.live"},
	{MySQL, "truncate t", "alter table live exchange partition p1 with table t", "replaces, exclusive, then replaces shop.live partition p1"},
	{MySQL, "", "insert into live select * from t; truncate t", "appends, exclusive, drained, then adds to shop.live"},
	{MySQL, "", "truncate live; insert into live select * from t; truncate t", "appends, exclusive, drained, then replaces shop.live"},
	{MySQL, "", "truncate sums; insert into sums select a from t", "appends"},
	{MySQL, "delete from t where at < date_sub('2025-01-15', interval 90 day)", "", "replaces at < date_sub('2025-01-15', interval 90 day), purges"},
	{MySQL, "delete from t where dt <= 20250115", "", "replaces dt <= 20250115, purges"},
	{MySQL, "delete from t where id < 1000000", "", "replaces id < 1000000"},
	{MySQL, "delete from t where dt <> '2025-01-15'", "", "replaces dt <> '2025-01-15'"},
	{MySQL, "delete from t where at >= '2025-01-14' and at < '2025-01-15'", "", "replaces at >= '2025-01-14' and at < '2025-01-15'"},
	{MySQL, "truncate t", "delete from live where at < now() - interval 9 day; insert into live select * from t", "replaces, then purges shop.live at < now() - interval 9 day"},
	{MySQL, "", "delete from t where gone", "appends"},
	{MySQL, "delete x from t as x where x.dt = 5 and (`X`.a > 1)", "", "replaces dt = 5 and (a > 1)"},
	{PostgreSQL, "truncate t", "with x as (delete from live where dt = 5) insert into live select * from t", "replaces, then replaces shop.live dt = 5"},
	{PostgreSQL, "truncate only u, shop.t restart identity", "", "replaces, empties shop.u"},
	{PostgreSQL, "/* a /* b */ truncate t */ select 1", "", "appends"},
	{PostgreSQL, `select 'a\'; truncate t`, "", "replaces"},
	{PostgreSQL, "do $x$ begin truncate t; end $x$", "", "replaces do $x$ begin truncate t; end $x$, uncounted"},
	{PostgreSQL, "select wipe()", "", "replaces select wipe(), uncounted"},
	{PostgreSQL, "set search_path to other, shop; truncate t", "", "replaces"},
	{PostgreSQL, "alter table t rename a to b", "", "appends"},
	{PostgreSQL, "with gone as (delete from t where a = 1 returning *) insert into old select * from gone", "", "replaces a = 1"},
	{PostgreSQL, "", "with moved as (delete from t returning *) insert into live select * from moved", "appends, exclusive, drained, then adds to shop.live"},
	{PostgreSQL, "truncate t", "merge into live using t on live.id = t.id when matched then delete", "replaces, then adds to shop.live"},
	{PostgreSQL, "truncate t", "drop table shop.live; alter table shop.t rename to live", "replaces, exclusive, then replaces shop.live"},
	{SQLite, "delete from [t]", "insert or replace into live select * from t", "replaces, then adds to shop.live"},
	{ClickHouse, "alter table t on cluster c delete where dt = 1 settings mutations_sync = 2", "", "replaces dt = 1"},
	{ClickHouse, "alter table shop.t delete where 1", "", "replaces"},
	{ClickHouse, "alter table t drop partition 202501", "", "replaces partition 202501, uncounted but for 202501"},
	{ClickHouse, "alter table t drop partition id '1'; alter table t drop partition (1, 'a')", "", "replaces partition id '1'; partition (1, 'a'), uncounted but for id '1' and (1, 'a')"},
	{ClickHouse, "alter table t drop partition 1, drop partition 2", "", "replaces partition 1, drop partition 2, uncounted"},
	{ClickHouse, "alter table t drop part 'all_1_1_0'", "", "replaces part 'all_1_1_0', uncounted"},
	{ClickHouse, "truncate table if exists t on cluster c", "exchange tables live and t", "replaces, exclusive"},
	{ClickHouse, "truncate t", "alter table live attach partition 1 from t", "replaces, then adds to shop.live"},
	{ODPS, "truncate table t partition (ds = '1', h = 2)", "", "replaces partition (ds = '1', h = 2), uncounted"},
	{ODPS, "truncate table t", "insert overwrite table live select * from t", "replaces, then replaces shop.live"},
	{ODPS, "truncate table t", "insert overwrite table live select * from live full join t on live.id = t.id", "replaces, then adds to shop.live"},
}

func TestEffect(t *testing.T) {
	for _, c := range cases {
		e, err := Load{Syntax: c.syntax, Table: "t", Before: []string{c.before}, After: []string{c.after}, Resolve: resolve}.Effect()
		if got := describe(e); err != nil || got != c.want {
			t.Errorf("%q, then %q:\n got %s, %v\nwant %s", c.before, c.after, got, err, c.want)
		}
	}
}

func TestOnlyAPlainInsertCopiesTheLoadedRows(t *testing.T) {
	for after, want := range map[string]bool{
		"insert into live select * from t":                                  true,
		"insert into live (a, `B`) select a, b from shop.t; truncate t":     true,
		"insert into live select a, b from t":                               true,
		"insert into live (a, b) select b, a from t":                        false,
		"insert into live select a, '2025-01-15' from t":                    false,
		"insert into live select distinct * from t":                         false,
		"insert into live select * from t where dt = 5":                     false,
		"insert into live select * from t on duplicate key update a = 1":    false,
		"insert ignore into live select * from t":                           false,
		"replace into live select * from t":                                 false,
		"update t set dt = 5; insert into live select * from t":             false,
		"call stamp(); insert into live select * from t":                    false,
		"delete from t where dt <> 5; insert into live select * from t":     false,
		"delete from live where dt = 5; insert into live select * from `t`": true,
	} {
		e, err := Load{Syntax: MySQL, Table: "t", Before: []string{"truncate t"}, After: []string{after}, Resolve: resolve}.Effect()
		if err != nil || len(e.Onward) != 1 || e.Onward[0].Copied != want {
			t.Errorf("%s: got %+v, %v", after, e.Onward, err)
		}
	}
}

// FuzzEffect holds that nothing which follows a TRUNCATE hides it.
func FuzzEffect(f *testing.F) {
	for _, c := range cases {
		f.Add(c.before, c.after)
	}
	f.Fuzz(func(t *testing.T, before, after string) {
		for _, syntax := range []Syntax{MySQL, PostgreSQL, SQLite, ClickHouse, ODPS} {
			e, err := Load{Syntax: syntax, Table: "t", Before: []string{"truncate t;" + before}, After: []string{after}, Resolve: resolve}.Effect()
			if err != nil || !e.Replaces || e.Part != "" {
				t.Errorf("got %+v, %v", e, err)
			}
		}
	})
}

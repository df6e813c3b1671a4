package cli_test

import (
	"os"
	"strings"
	"testing"
	"time"
)

func TestIncrementThatWouldWipeItsTargetIsRefused(t *testing.T) {
	for name, entry := range map[string]string{
		"files":      toFiles("out", "truncate", ""),
		"partitions": toFiles("out", "truncate", `"partitionBy": ["note"]`),
		"delete":     toTable("orders", `"preSql": ["DELETE FROM @table"]`),
		"no merge":   toTable("orders", `"preSql": ["delete from ORDERS where 1 = 1"], "postSql": ["ANALYZE orders"]`),
	} {
		t.Run(name, func(t *testing.T) {
			w := newWarehouse(t)
			w.order(1, 2)
			w.exec(w.dw, "INSERT INTO orders (id) VALUES (9)")
			w.job("", entry+byTime)
			wantText(t, w.run(1), "earlier increments have delivered", "anyTarget")
			w.wantTable("orders", "9")
			w.wantFiles("out", "")
		})
	}
}

func TestIncrementThroughAStagingTableKeepsWorking(t *testing.T) {
	w := newWarehouse(t)
	w.create("stage")
	w.job("", toTable("stage", `"preSql": ["DELETE FROM stage"], "postSql": ["INSERT INTO orders SELECT * FROM stage"]`)+byTime)
	for _, ids := range [][]int{{1, 2}, {3}, {}} {
		w.order(ids...)
		w.run(0)
	}
	w.wantTable("orders", "1 2 3")
}

func TestRerunOfADayGivesTheSameResult(t *testing.T) {
	w := newWarehouse(t)
	w.job("", toFiles("out/dt=${dt}", "truncate", "")+byTime)
	for i, want := range []string{"1 2", "3 4"} {
		day := []string{"2025-01-15", "2025-01-16"}[i]
		w.order(2*i + 1)
		w.run(0, "dt="+day)
		w.order(2*i + 2)
		w.run(0, "dt="+day)
		w.run(0, "dt="+day)
		w.wantFiles("out/dt="+day, want)
	}
	wantText(t, w.run(1, "dt=2025-01-15"), "an earlier day", "--deleted --rewind")
	w.wantFiles("out", "1 2 3 4")
}

func TestMarkBelongsToItsTarget(t *testing.T) {
	w := newWarehouse(t)
	w.create("other")
	w.order(1, 2)
	w.job("", toTable("${table}", "")+byTime)
	w.run(0, "table=orders")
	w.order(3)
	wantText(t, w.run(1, "table=other"), "mark is for the target .*orders", "--moved")
	w.run(0, "table=main.ORDERS")

	w.exec(w.dw, "ALTER TABLE orders RENAME TO renamed")
	run(t, 0, "state", "--moved", "state")
	w.order(4)
	w.run(0, "table=renamed")
	w.wantTable("renamed", "1 2 3 4")

	w.exec(w.dw, "DROP TABLE renamed")
	w.create("renamed")
	wantText(t, w.run(1, "table=renamed"), "is empty or missing", "--rewind start")
	run(t, 0, "state", "--rewind", "start", "state")
	w.run(0, "table=renamed")
	w.wantTable("renamed", "1 2 3 4")
	w.wantTable("other", "")
}

func TestTargetThatIsDrainedSaysSo(t *testing.T) {
	w := newWarehouse(t)
	w.job("", toTable("orders", `"preSql": ["DELETE FROM orders"]`)+`"incremental": {"column": "at", "anyTarget": true}`)
	for id, want := range []string{"0", "1", "2"} {
		w.order(id)
		w.run(0)
		w.wantTable("orders", want)
	}
}

func TestRowFromTheFutureHidesNoOther(t *testing.T) {
	for _, ahead := range []string{"+6 hours", "+70 years"} {
		w := newWarehouse(t)
		w.job("", toTable("orders", "")+byTime)
		w.exec(w.shop, "INSERT INTO orders VALUES (1, 'ok', datetime('now', '+8 hours', ?))", ahead) // job files are in GMT+8
		w.run(0)
		w.exec(w.shop, "INSERT INTO orders VALUES (2, 'ok', datetime('now', '+8 hours'))")
		w.run(0)
		w.wantTable("orders", "1 2")
	}
}

func TestRejectedRowsStayOwedUntilTheyArrive(t *testing.T) {
	w := newWarehouse(t)
	w.order(1, 2, 3, 4)
	w.exec(w.shop, "UPDATE orders SET note = 'too long' WHERE id = 2")
	w.job(`"errorLimit": {"record": 1}`, toTable("orders", "")+byTime)
	w.run(0)
	w.exec(w.shop, "UPDATE orders SET note = 'new', at = '2024-01-01 05:00:00' WHERE id = 1")
	w.order(6)
	wantText(t, w.run(0), "2 bad rows still owed") // the first has had its turn under the limit
	stdout, _ := run(t, 0, "state", "state")
	wantText(t, stdout, "owed: 2 bad rows", `id is "1" and at is "2024-01-01 05:00:00"`, `id is "2"`)
	w.wantTable("orders", "1 3 4 6")

	w.exec(w.shop, "UPDATE orders SET note = 'ok' WHERE id = 2")
	w.job("", toTable("orders", `"writeMode": "update"`)+byTime)
	w.run(0)
	w.wantTable("orders", "1 2 3 4 6")
	w.wantTable("orders WHERE note = 'new'", "1")
	stdout, _ = run(t, 0, "state", "--json", "state")
	wantText(t, stdout, `"owed":0`)
}

func TestAbandonNeedsOnlyTheStateAndKeepsTheMark(t *testing.T) {
	w := newWarehouse(t)
	entry := `"transformer": [{"name": "dx_substr", "parameter": {"columnIndex": 1, "paras": ["2", "1"]}}], ` + toFiles("out/dt=${dt}", "append", "") + byTime
	w.job("", entry)
	w.order(1)
	w.run(0, "dt=2025-01-15")
	w.order(2, 3)
	w.exec(w.shop, "UPDATE orders SET note = '' WHERE id = 3")
	w.run(1, "dt=2025-01-16")
	w.exec(w.shop, "UPDATE orders SET note = 'ok'")

	wantText(t, w.run(1, "dt=2025-01-17"), "different job", "haul abandon --state state")
	stdout, _ := run(t, 0, "state", "state")
	wantText(t, stdout, "is unfinished: copying", "target: .*dt=2025-01-16", "highest copied: 2024-01-01 01:00:00")
	_, stderr := run(t, 0, "abandon", "--state", "state")
	wantText(t, stderr, "given up", "dt=2025-01-16")
	w.run(0, "dt=2025-01-17")
	w.wantFiles("out", "1 2 3")
}

func TestAbandonedIncrementIsNotDoubled(t *testing.T) {
	w := newWarehouse(t)
	w.exec(w.dw, "CREATE TABLE log (id, note, at)")
	w.job("", toTable("log", "")+byTime)
	w.order(1)
	w.run(0)
	w.order(2)
	w.job("", toTable("log", `"postSql": ["DELETE FROM missing"]`)+byTime)
	w.run(1)
	run(t, 0, "abandon", "--state", "state", "job.json")
	w.job("", toTable("log", "")+byTime)
	wantText(t, w.run(1), "abandoned run may have left rows", "--deleted --rewind '2024-01-01 00:5\\d:00'|--deleted --rewind '2024-01-01 01:00:00'")
	w.exec(w.dw, "DELETE FROM log WHERE at >= '2024-01-01'")
	run(t, 0, "state", "--deleted", "--rewind", "2024-01-01", "state")
	w.run(0)
	w.wantTable("log", "1 2")
}

func TestRewindingForABackfill(t *testing.T) {
	w := newWarehouse(t)
	w.order(1, 2, 3)
	w.job("", toTable("orders", "")+byTime)
	w.run(0)
	w.exec(w.shop, "UPDATE orders SET note = 'new'")
	_, stderr := run(t, 1, "state", "--rewind", "2024-02-01", "state")
	wantText(t, stderr, "rows would be skipped")
	run(t, 0, "state", "--rewind", "2024-01-01 02:00:00", "--state", "state")
	wantText(t, w.run(1), "rewound, so this run would double rows in .*orders")
	w.job("", toTable("orders", `"writeMode": "update"`)+byTime)
	w.run(0)
	w.wantTable("orders WHERE note = 'new'", "2 3")
	run(t, 1, "state", "misspelt")
	run(t, 2, "state")
}

// nights runs the job once for each step. A step adds an order, if its id is not 0, and gives a day of January 2024.
func (w warehouse) nights(wantCode int, steps ...[2]int) (said string) {
	w.t.Helper()
	for _, step := range steps {
		if step[0] != 0 {
			w.order(step[0])
		}
		said = w.run(wantCode, "dt="+time.Date(2024, 1, step[1], 0, 0, 0, 0, time.UTC).Format(time.DateOnly))
	}
	return said
}

func TestRerunsThroughAStagingTable(t *testing.T) {
	const add, addDay = `"INSERT INTO log SELECT *, '' FROM stage"`, `"DELETE FROM log WHERE dt = '${dt}'", "INSERT INTO log SELECT *, '${dt}' FROM stage"`
	for name, c := range map[string]struct{ after, refusal string }{
		"the day replaced":    {addDay, ""},
		"old rows purged":     {`"DELETE FROM log WHERE at < date('${dt}', '-90 days')", ` + add, ""},
		"another day deleted": {`"DELETE FROM log WHERE date(at) = date('${dt}', '-90 days')", ` + add, ""},
		"a part of the rows":  {`"DELETE FROM log WHERE date(at) = '${dt}'", ` + add, "would delete only some"},
		"two tables":          {addDay + `, "INSERT INTO orders SELECT * FROM stage"`, "would delete only some"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWarehouse(t)
			w.create("stage")
			w.exec(w.dw, "CREATE TABLE log (id, note, at, dt)")
			w.job("", toTable("stage", `"preSql": ["DELETE FROM stage"], "postSql": [`+c.after+`]`)+byTime)
			w.nights(0, [2]int{1, 1})
			w.order(25)
			w.nights(0, [2]int{49, 2}) // 49 is of the third, as a run after midnight finds it
			if c.refusal == "" {
				w.nights(0, [2]int{0, 2}, [2]int{0, 2}, [2]int{0, 3})
			} else {
				wantText(t, w.nights(1, [2]int{0, 2}), c.refusal)
			}
			if name == "a part of the rows" {
				wantText(t, w.nights(1, [2]int{0, 3}), "deletes rows of .*log that earlier increments have delivered")
			}
			w.wantTable("log", "1 25 49")
		})
	}
}

func TestIncrementWithTheDayAsAConstantColumn(t *testing.T) {
	w := newWarehouse(t)
	w.exec(w.dw, "CREATE TABLE log (id, note, at)")
	w.job("", strings.Replace(toTable("log", `"preSql": ["DELETE FROM log WHERE note = '${dt}'"]`), `"note"`, `"'${dt}'"`, 1)+byTime)
	w.nights(0, [2]int{1, 1}, [2]int{2, 2}, [2]int{3, 2}, [2]int{4, 3})
	w.wantTable("log", "1 2 3 4")
	w.wantTable("log WHERE note = '2024-01-02'", "2 3")

	w.exec(w.dw, "DELETE FROM log WHERE note = '2024-01-02'")
	wantText(t, w.nights(1, [2]int{0, 2}), "an earlier day")
	w.exec(w.dw, "DELETE FROM log")
	wantText(t, w.nights(1, [2]int{0, 3})+w.nights(1, [2]int{0, 4}), "(?s)log is empty.*log is empty")
}

func TestIncrementMayPurgeOldRows(t *testing.T) {
	w := newWarehouse(t)
	w.job("", toTable("orders", `"preSql": ["DELETE FROM orders WHERE at < date('${dt}', '-2 days')"]`)+byTime)
	w.nights(0, [2]int{1, 1}, [2]int{25, 2}, [2]int{49, 4}, [2]int{0, 4})
	w.wantTable("orders", "25 49")
	_, stderr := run(t, 1, "run", "--strict", "--state", "state", "-p", "-Ddt=2024-01-05", "job.json")
	wantText(t, stderr, "time zone has changed")
	w.exec(w.dw, "DELETE FROM orders")
	wantText(t, w.nights(1, [2]int{0, 5}), "orders is empty")
}

func TestDayThatIsRemovedOrReplacedIsCopiedAgain(t *testing.T) {
	w := newWarehouse(t)
	w.job("", toFiles("out/dt=${dt}", "append", "")+byTime)
	w.nights(0, [2]int{1, 1}, [2]int{2, 2}, [2]int{3, 2})
	if err := os.RemoveAll("out/dt=2024-01-02"); err != nil {
		t.Fatal(err)
	}
	w.nights(0, [2]int{4, 2})
	w.job("", toFiles("out/dt=${dt}", "truncate", "")+byTime)
	w.nights(0, [2]int{5, 2})
	w.wantFiles("out/dt=2024-01-02", "2 3 4 5")

	run(t, 0, "state", "--rewind", "2024-01-01", "state")
	wantText(t, w.nights(1, [2]int{0, 3}), "rewound, so this run would double", "--deleted")
	w.wantFiles("out", "1 2 3 4 5")
}

func TestDayThatAnotherStateWroteIsNotWiped(t *testing.T) {
	w := newWarehouse(t)
	w.job("", toFiles("out/dt=${dt}", "truncate", "")+byTime)
	w.nights(0, [2]int{1, 1})
	if err := os.RemoveAll("state"); err != nil {
		t.Fatal(err)
	}
	w.nights(0, [2]int{0, 2})
	wantText(t, w.nights(1, [2]int{0, 1}), "an earlier day")
	w.wantFiles("out/dt=2024-01-01", "1")
}

func TestNewColumnDoesNotShiftTheFieldsOfFiles(t *testing.T) {
	w := newWarehouse(t)
	w.job("", strings.Replace(toFiles("out", "append", ""), `"id", "note", "at"`, `"*"`, 1)+byTime)
	w.nights(0, [2]int{1, 1})
	w.exec(w.shop, "ALTER TABLE orders ADD last")
	w.run(0)
	w.exec(w.shop, "ALTER TABLE orders RENAME TO old; CREATE TABLE orders (id INTEGER PRIMARY KEY, new, note TEXT, at DATETIME, last)")
	wantText(t, w.run(1), "column 2 of the files .* has been note, and would now be new")
}

func TestOldRunOfAnotherDayHoldsNothingUp(t *testing.T) {
	w := newWarehouse(t)
	w.job(`"resumeWithinSeconds": 1`, `"transformer": [{"name": "dx_substr", "parameter": {"columnIndex": 1, "paras": ["2", "1"]}}], `+toFiles("out/dt=${dt}", "truncate", "")+byTime)
	w.order(1)
	w.exec(w.shop, "UPDATE orders SET note = ''")
	w.nights(1, [2]int{0, 1})
	w.exec(w.shop, "UPDATE orders SET note = 'ok'")
	time.Sleep(time.Second)
	w.nights(0, [2]int{2, 2})
	w.wantFiles("out", "1 2")
}

func TestAnotherZoneIsNotAcceptedWhereItChangesWhatIsRead(t *testing.T) {
	w := newWarehouse(t)
	w.job("", toTable("orders", "")+byTime)
	w.exec(w.shop, "INSERT INTO orders VALUES (1, 'a', '2024-01-01 10:00:00+00:00')")
	w.run(0)
	run(t, 0, "state", "--moved", "state")
	inUTC := []string{"run", "--strict", "--state", "state", "job.json"}
	_, stderr := run(t, 1, inUTC...)
	wantText(t, stderr, "skipped or doubled.*--deleted --rewind start")
	w.exec(w.dw, "DELETE FROM orders")
	run(t, 0, "state", "--deleted", "--rewind", "start", "state")
	run(t, 0, inUTC...)
	w.wantTable("orders", "1")
}

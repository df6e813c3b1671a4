package cli_test

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/rowhaul/haul/internal/test/mysqltest"
	"github.com/rowhaul/haul/internal/test/testenv"
)

// arrow returns a column of a file or folder as pyarrow reads it.
func arrow(t *testing.T, path, format, column string) string {
	t.Helper()
	const script = `import sys, pyarrow.dataset as d
print(*sorted(map(str, d.dataset(sys.argv[1], format=sys.argv[2]).to_table()[sys.argv[3]].to_pylist())), sep="|")`
	text, err := exec.CommandContext(t.Context(), testenv.Get(t, "PYARROW"), "-c", script, path, format, column).CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, text)
	}
	return strings.TrimSpace(string(text))
}

func TestATimestampMeetsWallClocksInTheZoneOfTheCopy(t *testing.T) {
	mysqltest.Each(t, func(t *testing.T, db *mysqltest.DB) {
		// Midnight in UTC, in winter and in summer.
		const moments, inUTC, inBerlin = "1735689600,1751328000", "2025-01-01 00:00:00|2025-07-01 00:00:00", "2025-01-01 01:00:00|2025-07-01 02:00:00"
		db.Exec("CREATE TABLE z (at TIMESTAMP NULL)", "INSERT INTO z VALUES (FROM_UNIXTIME(1735689600)), (FROM_UNIXTIME(1751328000))",
			"CREATE TABLE clock (at DATETIME)", "CREATE TABLE back LIKE z")
		inFolder(t)
		sh := shell{t: t, env: map[string]string{"MYSQL_PWD": db.Password}}
		my := fmt.Sprintf(`"mysql://%s@%s/%s?sessionVariables=time_zone='-03:00'"`, db.User, db.Addr, db.Name)
		const berlin = " --time-zone Europe/Berlin --mode refresh --verify"
		wantMoments := func(table string) {
			t.Helper()
			wantEqual(t, db.Value("SELECT GROUP_CONCAT(UNIX_TIMESTAMP(at) ORDER BY at) FROM "+table), moments)
		}
		const clocks = "SELECT GROUP_CONCAT(at ORDER BY at SEPARATOR '|') FROM clock"

		for _, format := range []string{"orc", "csv", "parquet"} {
			sh.run(0, "copy "+my+" z."+format+" --tables z"+berlin)
			wantEqual(t, arrow(t, "z."+format, format, "at"), map[bool]string{false: inBerlin, true: "2025-01-01 00:00:00+00:00|2025-07-01 00:00:00+00:00"}[format == "parquet"])
			sh.run(0, "copy z."+format+" "+my+" --into back"+berlin)
			wantMoments("back")
		}
		sh.run(0, "copy "+my+" "+my+" --tables z --into clock")
		wantEqual(t, db.Value(clocks), inUTC)
		job, _ := sh.run(0, "copy "+my+" "+my+" --tables z --into clock --print-job"+berlin)
		writeFile(t, "job.json", job)
		sh.run(0, "run job.json")
		wantEqual(t, db.Value(clocks), inBerlin)
		sh.run(0, "copy "+my+" "+my+" --tables clock --into back"+berlin)
		wantMoments("back")
		sh.run(0, "copy "+my+" "+my+" --tables z --into made"+berlin)
		wantMoments("made")
		// Berlin's clocks show these two moments alike.
		db.Exec("CREATE TABLE twice (at TIMESTAMP PRIMARY KEY)", "CREATE TABLE keyed (at DATETIME PRIMARY KEY)",
			"SET time_zone = '+00:00'", "INSERT INTO twice VALUES ('2025-10-26 00:30:00'), ('2025-10-26 01:30:00')")
		sh.says(1, "copy "+my+" "+my+" --tables twice --into keyed --time-zone Europe/Berlin --mode update", "two rows become one")
		// A condition means what it does in a client.
		selected, _ := sh.run(0, "copy "+my+` - --tables z --where "at = '2024-12-31 21:00:00'" --time-zone Europe/Berlin`)
		wantEqual(t, selected, "at\n2025-01-01 01:00:00\n")
	})
}

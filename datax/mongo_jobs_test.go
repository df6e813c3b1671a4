package datax_test

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/rowhaul/haul/internal/test/ftptest"
	"github.com/rowhaul/haul/internal/test/systemtest"
	"github.com/rowhaul/haul/internal/test/testenv"
)

// taggedDocuments fills the collection that the job files name, with enough to be split. It returns
// the rows that they should give, in order, with null for each missing field.
func taggedDocuments(t *testing.T, address, null string) (want [][]string) {
	var documents []bson.D
	for n := range 6000 {
		oid, title := bson.NewObjectID(), fmt.Sprintf("文档 %d, \"quoted\"\n╬", n)
		document := bson.D{{Key: "_id", Value: oid}, {Key: "unread", Value: n}, {Key: "title", Value: title},
			{Key: "flag", Value: n%2 == 0}, {Key: "digests", Value: bson.A{"a,b", bson.M{"n": n}}}}
		row := []string{oid.Hex(), title, fmt.Sprint(n%2 == 0), fmt.Sprintf(`["a,b",{"n":%d}]`, n)}
		switch n % 3 {
		case 1:
			document[0].Value, row[0] = n, fmt.Sprint(n)
			document, row[2] = slices.Delete(document, 3, 4), null
		case 2:
			row[0], row[3] = fmt.Sprint("key", n), "[]"
			document[0].Value, document[4].Value = row[0], bson.A{}
		}
		documents, want = append(documents, document), append(want, row)
	}
	_, err := mongoDatabase(t, address, "tags").Collection("documents").InsertMany(t.Context(), documents)
	systemtest.Must(t, err)
	slices.SortFunc(want, slices.Compare)
	return want
}

func wantTaggedRows(t *testing.T, want, got [][]string) {
	t.Helper()
	slices.SortFunc(got, slices.Compare)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%d rows of %d: %.2000s", len(got), len(want), diff)
	}
}

func TestMongoToLocalORCJob(t *testing.T) {
	host, python, dir := testenv.Get(t, "MONGO_OPEN"), testenv.Get(t, "PYARROW"), t.TempDir()
	want := taggedDocuments(t, host, "<NULL>")
	folder := filepath.Join(dir, "documents")
	systemtest.Must(t, os.Mkdir(folder, 0o755))
	runJob(t, loadJob(t, "mongo-to-local-orc.json", vars{"mongo": host, "dir": dir}))

	const script = `
import json, pathlib, sys, pyarrow.orc
rows = [row for file in pathlib.Path(sys.argv[1]).iterdir() for row in pyarrow.orc.read_table(file).to_pylist()]
print(json.dumps([["<NULL>" if row[name] is None else row[name] for name in ("_id", "title", "flag", "digests")] for row in rows]))`
	command := exec.CommandContext(t.Context(), python, "-c", script, folder)
	command.Stderr = t.Output()
	printed, err := command.Output()
	systemtest.Must(t, err)
	var got [][]string
	systemtest.Must(t, json.Unmarshal(printed, &got))
	wantTaggedRows(t, want, got)
}

func TestMongoAdminUserToFTPJob(t *testing.T) {
	host, folder := testenv.Get(t, "MONGO"), ftptest.Local(t, "/upload/documents")
	ftpHost, ftpPort := ftptest.HostPort(ftptest.FTP(t).Address)
	want := taggedDocuments(t, "haul:haul-secret@"+host, "null")
	systemtest.Must(t, os.MkdirAll(folder, 0o755))
	t.Cleanup(func() { systemtest.Must(t, os.RemoveAll(folder)) })
	systemtest.Must(t, os.WriteFile(filepath.Join(folder, "documents__before_00000.csv"), []byte("stale\n"), 0o644))
	runJob(t, loadJob(t, "mongo-admin-user-to-ftp.json", vars{"mongo": host, "user": "haul", "password": "haul-secret", "ftpHost": ftpHost, "ftpPort": ftpPort}))

	files, err := os.ReadDir(folder)
	systemtest.Must(t, err)
	var got [][]string
	for _, file := range files {
		content, err := os.ReadFile(filepath.Join(folder, file.Name()))
		systemtest.Must(t, err)
		rows, err := csv.NewReader(bytes.NewReader(content)).ReadAll()
		if err != nil || filepath.Ext(file.Name()) != ".csv" || len(rows) == 0 || !slices.Equal(rows[0], []string{"_id", "title", "flag", "digests"}) {
			t.Fatalf("%s begins with %.80q (%v)", file.Name(), content, err)
		}
		got = append(got, rows[1:]...)
	}
	wantTaggedRows(t, want, got)
}

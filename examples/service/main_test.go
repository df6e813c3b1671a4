package main

import (
	"database/sql"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rowhaul/haul"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// begin returns an export's events once it has read some rows.
func begin(t *testing.T, url string) (*json.Decoder, io.Closer) {
	t.Helper()
	response, err := http.Post(url, "", nil)
	must(t, err)
	t.Cleanup(func() { _ = response.Body.Close() })
	events := json.NewDecoder(response.Body)
	for e := (event{}); e.Rows == 0; {
		must(t, events.Decode(&e))
		if e.Done || e.Error != "" {
			t.Fatalf("got %+v, want progress", e)
		}
	}
	return events, response.Body
}

func TestOneOfTwoExportsIsCancelled(t *testing.T) {
	dir := t.TempDir()
	db, err := sql.Open("sqlite", filepath.Join(t.TempDir(), "shop.db"))
	must(t, err)
	db.SetMaxOpenConns(3)
	_, err = db.Exec(`CREATE TABLE orders (id INTEGER PRIMARY KEY, created DATETIME);
		WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20000)
		INSERT INTO orders SELECT i, iif(i % 2, '2025-01-15 10:00:00', '2025-01-16 11:00:00') FROM n`)
	must(t, err)
	// At this rate neither export ends before the test lets it.
	limiter := haul.NewLimiter(haul.Rate{Rows: 20})
	handler, ended := exporter{db, dir, limiter}.handler(), make(chan struct{}, 2)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		handler.ServeHTTP(w, r)
		ended <- struct{}{}
	}))
	t.Cleanup(server.Close)

	kept, _ := begin(t, server.URL+"/exports/2025-01-15")
	_, dropped := begin(t, server.URL+"/exports/2025-01-16")
	must(t, dropped.Close())
	<-ended
	limiter.SetRate(haul.Rate{})
	var last event
	for kept.More() {
		must(t, kept.Decode(&last))
	}
	if last != (event{Rows: 10_000, Done: true}) {
		t.Errorf("the last event is %+v", last)
	}

	names, err := filepath.Glob(filepath.Join(dir, "*", "*"))
	must(t, err)
	if len(names) != 1 {
		t.Fatalf("got the files %q, want one", names)
	}
	text, err := os.ReadFile(names[0])
	must(t, err)
	if !strings.HasPrefix(string(text), "id,created\n1,2025-01-15 10:00:00\n") || strings.Count(string(text), "\n") != 10_001 {
		t.Errorf("the file has %d bytes, and begins %.40q", len(text), text)
	}
	if held := db.Stats().InUse; held != 0 {
		t.Errorf("%d connections are still held", held)
	}
	must(t, db.Close())
}

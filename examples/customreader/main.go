// Customreader shows a reader and a writer for an in-house store, here a ledger kept in pages.
// Each passes haultest in one call.
package main

import (
	"context"
	"fmt"
	"log"
	"sync"

	"github.com/rowhaul/haul"
)

// Entry is a row of the ledger.
type Entry struct {
	ID      int64
	Account string
}

// Ledger stands for the store's own client.
type Ledger struct {
	mu    sync.Mutex // for adding pages
	Pages [][]Entry
}

// Schema describes the rows.
func (*Ledger) Schema(context.Context) (haul.Schema, error) {
	return haul.Schema{{Name: "id", Kind: haul.KindLong}, {Name: "account", Kind: haul.KindString}}, nil
}

// pages is the body of a split: the pages First, First+Step and so on.
type pages struct{ First, Step int }

// Split is optional, and lets several workers read at once.
func (l *Ledger) Split(_ context.Context, req haul.SplitRequest) (splits []haul.Split, _ error) {
	count := min(req.Count, len(l.Pages))
	for i := range count {
		split, err := haul.NewSplit(pages{First: i, Step: count})
		if err != nil {
			return nil, err
		}
		splits = append(splits, split)
	}
	return splits, nil
}

// Read emits one split.
func (l *Ledger) Read(_ context.Context, split haul.Split, out haul.Emitter) error {
	mine := pages{Step: 1} // the whole ledger, unless the split says otherwise
	if err := split.Decode(&mine); err != nil {
		return err
	}
	record := make(haul.Record, 2) // Emit copies, so one record serves every row
	for page := mine.First; page < len(l.Pages); page += mine.Step {
		for _, entry := range l.Pages[page] {
			record[0], record[1] = haul.Long(entry.ID), haul.String(entry.Account)
			if err := out.Emit(record); err != nil {
				return err
			}
		}
	}
	return nil
}

// ReaderTraits is optional too, and lets a split be redone after a transient error.
func (*Ledger) ReaderTraits() haul.ReaderTraits { return haul.ReaderTraits{Replayable: true} }

func main() {
	from, to := &Ledger{Pages: [][]Entry{{{1, "cash"}, {2, "stock"}}, {{3, "rent"}}}}, new(Ledger)
	if _, err := haul.Run(context.Background(), haul.Job{Reader: from, Writer: to, Workers: 2}); err != nil {
		log.Fatal(err)
	}
	fmt.Println(to.Pages)
}

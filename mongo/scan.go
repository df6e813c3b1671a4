package mongo

import (
	"context"
	"encoding/binary"
	"sync"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	driver "go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
)

const (
	// pageBytes is the size aimed at for the server's replies. Its own 16 MiB would fill the heap.
	pageBytes = 1 << 20
	// firstPageRows are read to learn how large the documents are.
	firstPageRows = 16
	// keepAliveEvery is well within the 30 minutes after which the server ends an idle session.
	keepAliveEvery = time.Minute
)

// scan calls use for each document. The server works on the next page meanwhile.
func (s *source) scan(ctx context.Context, find search, use func(document []byte) error) error {
	ctx, cancel := context.WithCancel(ctx)
	var fetching sync.WaitGroup
	defer fetching.Wait()
	defer cancel()

	pages := make(chan []byte)
	var fetchErr error
	fetching.Go(func() {
		defer close(pages)
		fetchErr = s.fetch(ctx, find, pages)
	})
	for page := range pages {
		for len(page) > 0 {
			size := binary.LittleEndian.Uint32(page)
			if err := use(page[:size]); err != nil {
				return err
			}
			page = page[size:]
		}
	}
	if fetchErr != nil {
		return s.fail("read", fetchErr)
	}
	return nil
}

// fetch sends pages of documents laid end to end. Each is valid until the next has been received.
func (s *source) fetch(ctx context.Context, find search, pages chan<- []byte) (err error) {
	// A cursor in a session has no time-out of its own, and lasts as long as the session.
	opts := options.Session().SetCausalConsistency(false)
	if find.at != nil {
		opts.SetSnapshot(true).SetSnapshotTime(*find.at)
	}
	session, err := s.collection.Database().Client().StartSession(opts)
	if err != nil {
		return err
	}
	defer session.EndSession(ctx)
	ctx, w := s.watch(ctx, session)
	defer w.Stop()
	defer func() {
		if err != nil && ctx.Err() != nil {
			err = context.Cause(ctx)
		}
	}()
	cursor, err := s.collection.Find(ctx, find.filter, find.opts.SetBatchSize(firstPageRows))
	if err != nil {
		return err
	}
	defer cleanUp(ctx, cursor.Close)

	idle := time.NewTicker(s.keepAlive)
	defer idle.Stop()
	var page, spare []byte
	for rows := 1; cursor.Next(ctx); rows++ {
		page = append(page, cursor.Current...)
		if cursor.RemainingBatchLength() > 0 {
			continue
		}
		cursor.SetBatchSize(int32(max(1, int64(rows)*pageBytes/int64(len(page)))))
		w.Pause()
		for sent := false; !sent; {
			select {
			case pages <- page:
				sent = true
			case <-idle.C:
				s.refresh(ctx, session)
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		}
		w.Resume()
		page, spare, rows = spare[:0], page, 0
	}
	return cursor.Err()
}

// refresh keeps a session alive while the writer holds the reader up. If it fails for long enough,
// the cursor says so.
func (s *source) refresh(ctx context.Context, session *driver.Session) {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	ctx = driver.NewSessionContext(ctx, nil) // one at a snapshot takes only reads
	command := bson.D{{Key: "refreshSessions", Value: bson.A{session.ID()}}}
	if err := session.Client().Database("admin").RunCommand(ctx, command).Err(); err != nil && ctx.Err() == nil {
		s.log.Warn("could not keep a MongoDB cursor alive", "collection", s.name(), "error", err)
	}
}

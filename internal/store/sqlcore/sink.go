package sqlcore

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector"
)

// transactionBytes bounds a transaction of wide rows, where there is a bound on rows.
const transactionBytes = 1 << 30

// sink writes one split. It fills a chunk while the server works on the one before.
type sink struct {
	*binding
	ctx      context.Context
	cancel   context.CancelFunc
	writer   *writer
	target   *target
	server   *server
	task     haul.Task
	maxRows  int64
	maxBytes int64
	// savepoints is zero if a statement cannot be undone alone.
	savepoints Savepoints

	conn    *sql.Conn // nil until there is something to send
	markers *markers  // nil unless the load is resumable
	filling *chunk
	sending *chunk
	sent    chan attempt
	// waiting has the rows whose unique values other rows have, and waitingFor their reasons.
	waiting    *chunk
	waitingFor []error
	// orphan is set if a row may refer to a later one of the same table, and so should wait too.
	orphan func(error) bool

	hasZero     bool
	begun       bool
	rows, bytes int64 // in the open transaction
	committed   int64
}

type attempt struct {
	Outcome
	err error
}

func newSink(ctx context.Context, w *writer, t *target, bound *binding, task haul.Task) *sink {
	s := &sink{binding: bound, writer: w, target: t, server: t.server, task: task, filling: newChunk(t.server.distance.far()), sent: make(chan attempt, 1)}
	if !task.Resumable || bound.idempotent { // otherwise a redo would double the parts that have no marker
		limits := t.server.limits()
		s.maxRows, s.maxBytes = lower(w.TransactionRows, limits.TransactionRows), lower(transactionBytes, limits.TransactionBytes)
	}
	if bound.transactional {
		s.savepoints = w.dialect.SQL().Savepoints
	}
	s.ctx, s.cancel = context.WithCancel(ctx)
	return s
}

func (s *sink) Write(_ context.Context, batch []haul.Record) error {
	for _, record := range batch {
		if bad := s.add(record); bad != nil {
			if err := s.task.Reject(record, bad); err != nil {
				return err
			}
		} else if s.filling.full() || int64(s.filling.Len()) == s.maxRows {
			if err := s.send(); err != nil {
				return s.classify(err)
			}
		}
	}
	return nil
}

// add says why a record is a bad row, if it is.
func (s *sink) add(record haul.Record) error {
	if err := checkFindable(s.nullableKeys, record); err != nil {
		return err
	}
	zero := s.serial != nil && isZero(record[s.serial.Position])
	if zero && s.hasZero {
		return haul.BadRow(s.serial.Name, errZeroAgain)
	}
	s.hasZero = s.hasZero || zero
	return s.filling.add(s.Loader, record, &s.task)
}

func isZero(v haul.Value) bool {
	if v.IsNull() {
		return false
	}
	n, err := v.Long()
	return n == 0 && err == nil
}

// send starts to load the chunk that was being filled.
func (s *sink) send() error {
	if err := s.await(); err != nil || s.filling.Len() == 0 {
		return err
	}
	rows := s.filling.Rows
	if s.maxRows > 0 && (s.rows+int64(rows.Len()) > s.maxRows || s.bytes > s.maxBytes) {
		if err := s.commitPart(); err != nil {
			return err
		}
	}
	if err := s.begin(); err != nil {
		return err
	}
	s.rows, s.bytes = s.rows+int64(rows.Len()), s.bytes+int64(len(rows.Encoded()))
	s.sending, s.filling = s.filling, newChunk(s.server.distance.far())
	go func() { s.sent <- s.try(rows) }()
	return nil
}

// begin sees that a transaction is open.
func (s *sink) begin() (err error) {
	if s.begun {
		return nil
	}
	if s.conn == nil {
		if s.conn, err = s.server.connect(s.ctx); err != nil {
			return err
		}
	}
	if err := s.Begin(s.ctx, s.conn); err != nil {
		return err
	}
	s.begun = true
	if s.task.Resumable {
		return s.lockStep()
	}
	return nil
}

// await sees the chunk that is being sent to its end.
func (s *sink) await() error {
	c := s.sending
	if c == nil {
		return nil
	}
	s.sending = nil
	defer chunks.Put(c)
	if err := s.handleResult(c.Rows, <-s.sent); err != nil || s.waiting == nil || !s.waiting.full() {
		return err
	}
	return s.retryWaiting(false)
}

// maxRounds bounds the tries of rows that wait for each other.
const maxRounds = 10

// retryWaiting tries the waiting rows again for as long as that helps, and rejects those that are left.
// At the end of a split, those may wait for the other splits instead.
func (s *sink) retryWaiting(end bool) error {
	for round := 0; round < maxRounds && s.waiting != nil; round++ {
		// Of rows that each want the next one's value, the last must go first.
		again, before := newChunk(false), s.waiting.Len()
		for i := range before {
			again.take(s.waiting.Rows, before-1-i)
		}
		s.stopWaiting()
		err := s.handleResult(again.Rows, s.try(again.Rows))
		chunks.Put(again)
		if err != nil {
			return err
		}
		if len(s.waitingFor) == before {
			break
		}
	}
	defer s.stopWaiting()
	if end && s.waiting != nil && s.task.MayPostpone && s.idempotent && s.writer.Mode != Ignore {
		return cmp.Or(s.commitPart(), connector.ErrPostponed) // the other splits may be waiting for these rows
	}
	for i, reason := range s.waitingFor {
		if err := s.task.Reject(s.waiting.Record(i), reason); err != nil {
			return err
		}
	}
	return nil
}

func (s *sink) stopWaiting() {
	if s.waiting != nil {
		chunks.Put(s.waiting)
		s.waiting, s.waitingFor = nil, nil
	}
}

// try loads the rows, or undoes that if one of them is bad.
func (s *sink) try(rows Rows) (a attempt) {
	defer func() {
		if p := recover(); p != nil {
			a.err = fmt.Errorf("panic: %v", p)
		}
	}()
	start := time.Now()
	if a.err = Exec(s.ctx, s.conn, s.savepoints.Set); a.err != nil {
		return a
	}
	if s.savepoints.Set != "" {
		s.server.distance.observe(time.Since(start))
	}
	a.Outcome, a.err = s.Load(s.ctx, s.conn, rows)
	var err error
	switch {
	case a.err == nil:
		err = Exec(s.ctx, s.conn, s.savepoints.Release)
	case isBadRow(a.err):
		err = s.undo()
	}
	if err != nil {
		a.err = err
	}
	return a
}

func (s *sink) undo() error {
	return Exec(s.ctx, s.conn, s.savepoints.Rollback, s.savepoints.Release)
}

func isBadRow(err error) bool {
	_, bad := errors.AsType[*haul.RowError](err)
	return bad
}

// handleResult counts an attempt. If it met a bad row that the dialect does not find, the halves are tried in turn, down to that row.
func (s *sink) handleResult(rows Rows, a attempt) error {
	switch {
	case a.err == nil:
		if a.Ignored > 0 {
			s.task.Ignore(a.Ignored)
		}
		return s.reject(rows, a.Rejected)
	case s.savepoints.Set == "" || !isBadRow(a.err):
		return a.err
	case rows.Len() == 1:
		return s.reject(rows, []Rejection{{Reason: a.err}})
	}
	switch rest, err := s.findBadRows(rows, a.err); {
	case err != nil || rest.Len() == 0:
		return err
	case rest.Len() < rows.Len():
		a = s.try(rest)
		if !isBadRow(a.err) || rest.Len() < minSearchRows {
			return s.handleResult(rest, a)
		}
		rows = rest
	}
	for _, half := range []Rows{rows.Slice(0, rows.Len()/2), rows.Slice(rows.Len()/2, rows.Len())} {
		if err := s.handleResult(half, s.try(half)); err != nil {
			return err
		}
	}
	return nil
}

func (s *sink) reject(rows Rows, bad []Rejection) error {
	for _, rejected := range bad {
		if IsConflict(rejected.Reason) || s.orphan != nil && s.orphan(rejected.Reason) {
			if s.waiting == nil {
				s.waiting = newChunk(true)
			}
			s.waiting.take(rows, rejected.Row)
			s.waitingFor = append(s.waitingFor, rejected.Reason)
		} else if err := s.task.Reject(rows.Record(rejected.Row), rejected.Reason); err != nil {
			return err
		}
	}
	return nil
}

func (s *sink) commitPart() error {
	if s.task.Resumable && s.begun {
		if err := s.markers.lockRun(s.ctx); err != nil {
			return err
		}
	}
	return s.commit()
}

func (s *sink) commit() error {
	if !s.begun {
		return nil
	}
	if err := s.ctx.Err(); err != nil {
		return err
	}
	if err := s.writer.dialect.Commit(s.ctx, s.conn); err != nil {
		if !s.server.dialect.Answered(err) {
			return haul.OutcomeUnknown(err)
		}
		return err
	}
	s.committed, s.rows, s.bytes, s.begun = s.committed+s.rows, 0, 0, false
	return nil
}

// classify marks an error. If statements take effect at once, any lost reply leaves the outcome open.
func (s *sink) classify(err error) error {
	if fallback, ok := errors.AsType[*Fallback](err); ok {
		s.fallback.Store(&binding{Loader: fallback.Loader, tableFacts: s.tableFacts})
		return haul.Retryable(err)
	}
	err = s.server.dialect.Classify(err)
	if !s.transactional && s.rows > 0 && errors.Is(err, haul.ErrRetryable) && !s.server.dialect.Answered(err) {
		return haul.OutcomeUnknown(err)
	}
	return err
}

func (s *sink) Commit(context.Context) (haul.Receipt, error) {
	for _, step := range []func() error{s.send, s.await, func() error { return s.retryWaiting(true) }, s.writeMarker, s.commit} {
		if err := step(); err != nil {
			return nil, s.classify(err)
		}
	}
	if s.conn != nil {
		s.server.giveBack(s.conn)
		s.conn = nil
	}
	s.close()
	return nil, nil
}

func (s *sink) Abort(context.Context) error {
	s.close()
	switch {
	case !s.transactional && s.rows+s.committed > 0:
		return errors.New("the table has no transactions, so the rows that were sent stay in it")
	case s.committed > 0:
		return fmt.Errorf("the split is larger than one transaction, and its first %d rows stay committed", s.committed)
	}
	return nil
}

func (s *sink) close() {
	s.cancel()
	s.stopWaiting()
	if s.sending != nil {
		<-s.sent
		s.sending = nil
	}
	if s.conn != nil {
		s.server.release(s.conn)
		s.conn = nil
	}
	if s.filling != nil {
		chunks.Put(s.filling)
		s.filling = nil
	}
}

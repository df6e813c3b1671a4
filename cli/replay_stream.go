package cli

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/store/oneshot"
)

// replayStream is one of the job's streams, and the reader of its mended rows as the writer is to get them.
type replayStream struct {
	haul.Stream
	env haul.Env
	// source and schema are the columns before and after the transforms.
	source, schema haul.Schema
	steps          []func(haul.Record) (haul.Record, error)
	allColumns     bool
	// id stands for the run, the stream and its target, and digest for its lines.
	id, digest string
	// merges means that a row which is written twice is there once.
	merges bool
	// cursor is set if the rows are an incremental load's.
	cursor string
	// unspelt are the binary columns of the target, if no source tells how text stands for bytes.
	unspelt []int

	rows     []haul.Record
	origins  map[string]int // line numbers
	stillBad []haul.Rejection
	filtered int64
	offsets  map[string]int64 // of the source's wall clocks
}

func (s *replayStream) Schema(context.Context) (haul.Schema, error) { return s.schema, nil }

func (s *replayStream) ReaderTraits() haul.ReaderTraits {
	return haul.ReaderTraits{Replayable: true, Snapshot: true, AllColumns: s.allColumns}
}

func (s *replayStream) Read(_ context.Context, _ haul.Split, out haul.Emitter) error {
	for _, row := range s.rows {
		if err := out.Emit(row); err != nil {
			return err
		}
	}
	return nil
}

// prepare makes a stream for each that the file has rows of, and that is not loaded yet. It changes nothing.
func (r *replay) prepare(ctx context.Context, job haul.Job, book *ledger) (streams []*replayStream, _ error) {
	names, lines := byStream(r.lines)
	if len(names) == 0 {
		return nil, nil
	}
	env := haul.Env{RunID: job.RunID, Workers: 1, Zone: job.Zone, Notation: job.Notation, Logger: job.Logger}
	known, err := expandStreams(ctx, env, job.Streams)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		stream, ok := known[name]
		if !ok {
			some := slices.Sorted(maps.Keys(known))
			return nil, fmt.Errorf("%s: line %d: the job has no stream %q; it has %q", r.path, lines[name][0].number, name, some[:min(len(some), 10)])
		}
		s := &replayStream{Stream: stream, env: env, origins: map[string]int{}, offsets: map[string]int64{}}
		s.env.Round = stream.Round
		loaded, err := r.fill(ctx, s, lines[name], book)
		switch {
		case err != nil && name != "":
			return nil, fmt.Errorf("%s: stream %s: %w", r.path, name, err)
		case err != nil:
			return nil, fmt.Errorf("%s: %w", r.path, err)
		case loaded:
			printf(r.out, "An earlier replay has loaded the %s from line %d on.\n", count(int64(len(lines[name])), "row"), lines[name][0].number)
		default:
			streams = append(streams, s)
		}
	}
	return streams, nil
}

func expandStreams(ctx context.Context, env haul.Env, given []haul.Stream) (map[string]haul.Stream, error) {
	named := map[string]haul.Stream{}
	for _, stream := range given {
		found := []haul.Stream{stream}
		if expander, ok := stream.Reader.(connector.Expander); ok {
			var err error
			if found, err = expander.Expand(ctx, env, stream); err != nil {
				return nil, err
			}
		}
		for _, one := range found {
			named[one.Name] = one
		}
	}
	return named, nil
}

func (r *replay) fill(ctx context.Context, s *replayStream, lines []rejectLine, book *ledger) (loaded bool, err error) {
	if r.sourceless || r.line != nil && r.line.source.store == storePipe && len(lines[0].Columns) > 0 {
		err = s.takeColumns(lines[0])
	} else {
		err = s.askSource(ctx)
	}
	if err == nil {
		err = s.bind()
	}
	if err == nil {
		err = s.askTarget(ctx, lines[0].RunID)
	}
	if err != nil {
		return false, err
	}
	if !r.sourceless {
		s.unspelt = nil
	}
	digest := sha256.New()
	for _, line := range lines {
		printf(digest, "%s\n", keyOf(line.Record))
	}
	s.digest = fmt.Sprintf("%x", digest.Sum(nil))
	if !r.again {
		if loaded, err = book.loaded(s); loaded || err != nil {
			return loaded, err
		}
	}
	if lines, err = r.dropRepeats(s, lines); err != nil {
		return false, err
	}
	if err := r.checkOwed(ctx, s, lines); err != nil {
		return false, err
	}
	return false, s.addAll(ctx, lines)
}

func (s *replayStream) takeColumns(first rejectLine) error {
	if len(first.Columns) == 0 {
		return fmt.Errorf("line %d does not name its columns: give SOURCE too, or the job", first.number)
	}
	for _, name := range first.Columns {
		s.source = append(s.source, haul.Column{Name: name})
	}
	s.allColumns = true
	return nil
}

func (s *replayStream) askSource(ctx context.Context) error {
	err := oneshot.With(ctx, s.Reader, func(reader haul.Reader) (err error) {
		s.source, err = reader.Schema(ctx)
		s.allColumns = connector.ReaderAbilitiesOf(reader).Traits().AllColumns
		return err
	})
	if err != nil {
		return fmt.Errorf("ask the source for its columns: %w", err)
	}
	return nil
}

func (s *replayStream) bind() error {
	s.schema = s.source
	for _, transform := range s.Transforms {
		out, apply, err := transform.Bind(slices.Clone(s.schema), s.env)
		if err != nil {
			return err
		}
		s.schema, s.steps = out, append(s.steps, apply)
	}
	return nil
}

// askTarget learns where the rows go, and makes sure that no plugin deletes any there.
func (s *replayStream) askTarget(ctx context.Context, run string) (err error) {
	writer := s.Writer
	if starter, ok := writer.(connector.WriterStarter); ok {
		started, startErr := starter.StartWriter(ctx, s.env)
		if startErr != nil {
			return fmt.Errorf("writer: %w", startErr)
		}
		defer func() { err = errors.Join(err, started.Close(ctx)) }()
		writer = started
	}
	can, load := connector.WriterAbilitiesOf(writer), haul.Load{Schema: s.schema, Tables: 1, ByName: s.allColumns}
	var targets []connector.Target
	if can.Checker != nil {
		err = can.Checker.Check(ctx, load)
	}
	if can.Targeter != nil && err == nil {
		targets, err = can.Targeter.Targets(ctx, load)
	}
	switch {
	case err != nil:
		return fmt.Errorf("writer: %w", err)
	case can.Mirrorer != nil || slices.ContainsFunc(targets, func(t connector.Target) bool { return t.Effect == connector.Replaces }):
		return errors.New("its writer would replace what the target holds")
	case len(targets) > 1:
		return errors.New("its writer has several shards, and a bad row does not tell which is its own: replay with a job that names one")
	case len(s.steps) > 0 && slices.ContainsFunc(s.source, func(c haul.Column) bool {
		return c.Native.Store == string(storeMongo) && can.VerbatimTaker != nil && can.VerbatimTaker.TakesVerbatim(0, c.Native)
	}):
		return errors.New("rows that go from MongoDB to MongoDB through transforms cannot be replayed")
	}
	place := can.Traits().Identity
	if len(targets) > 0 {
		place = targets[0].Server + " " + targets[0].Name
		for i, column := range targets[0].Columns {
			if column.Kind == haul.KindBytes {
				s.unspelt = append(s.unspelt, i)
			}
		}
	}
	s.id, s.merges = fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q", run, s.Name, place))), can.Traits().Keyed
	return nil
}

func keyOf(row haul.Record) string {
	var key []byte
	for _, v := range row {
		key = fmt.Appendf(key, "%t%q", v.IsNull(), withOffset(v))
	}
	return string(key)
}

// dropRepeats deals with the rows that a split has reported again when it was redone. Only a key tells them from rows that are alike.
func (r *replay) dropRepeats(s *replayStream, lines []rejectLine) (kept []rejectLine, _ error) {
	first := map[[2]string]int{}
	for _, line := range lines {
		key := [2]string{line.RunID + " " + line.Split + " " + line.Stage, keyOf(line.Record)}
		keyed := s.merges || s.schema.Key() != nil
		if keyed {
			key[0] = line.Stage
		}
		switch earlier, repeated := first[key]; {
		case !repeated || r.repeats == "all":
			first[key], kept = line.number, append(kept, line)
		case r.repeats == "" && !keyed:
			return nil, fmt.Errorf("lines %d and %d are alike: give --repeats all if the source has both, or --repeats once if a split was redone", earlier, line.number)
		}
	}
	if dropped := len(lines) - len(kept); dropped > 0 {
		printf(r.out, "Passing over %s of rows that the file lists already.\n", count(int64(dropped), "repeat"))
	}
	return kept, nil
}

// placed makes a row that the run rejects fit for the next replay: it has been through the transforms.
func (s *replayStream) placed(bad haul.Rejection) haul.Rejection {
	bad.Stage = stageWriter
	if number, found := s.origins[keyOf(bad.Record)]; found {
		bad.Reason = fmt.Sprintf("line %d: %s", number, bad.Reason)
	}
	return bad
}

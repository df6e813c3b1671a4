package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/rowhaul/haul"
)

const ledgerVersion = 1

// ledger is the file beside a reject file that tells which of its streams have been replayed, and where to.
type ledger struct {
	Version int `json:"version"`
	// Streams is keyed by [replayStream.id].
	Streams map[string]ledgerEntry `json:"streams"`

	path    string
	earlier map[string]ledgerEntry
}

type ledgerEntry struct {
	Stream string `json:"stream"`
	// Rows is a digest of the lines.
	Rows string `json:"rows"`
	// Done is false if any number of them may have arrived.
	Done     bool  `json:"done"`
	StillBad int64 `json:"stillBad,omitempty"`
}

func openLedger(path string) (*ledger, error) {
	l := &ledger{path: path, earlier: map[string]ledgerEntry{}}
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		l.Version, l.Streams = ledgerVersion, map[string]ledgerEntry{}
		return l, nil
	} else if err != nil {
		return nil, err
	}
	if json.Unmarshal(text, l) != nil || l.Version != ledgerVersion || l.Streams == nil {
		return nil, fmt.Errorf("%s is no record of replays of version %d", path, ledgerVersion)
	}
	return l, nil
}

// loaded reports whether the stream's rows are in its target already, and fails if some of them may be.
func (l *ledger) loaded(s *replayStream) (bool, error) {
	switch entry, found := l.Streams[s.id]; {
	case !found:
		return false, nil
	case entry.Done && entry.Rows == s.digest && entry.StillBad == 0:
		return true, nil
	case s.merges:
		return false, nil
	case !entry.Done:
		return false, errors.New("an earlier replay failed after it had begun to write these rows: delete the lines that the target has, and give --again")
	case entry.StillBad > 0:
		return false, fmt.Errorf("these rows were replayed, and the %d that were still bad went to a new file: replay that one, or load all anew with --again", entry.StillBad)
	}
	return false, errors.New("these rows were replayed before the file was changed: to load all of them anew, give --again")
}

func (l *ledger) begin(s *replayStream) {
	if entry, found := l.Streams[s.id]; found {
		l.earlier[s.id] = entry
	}
	l.Streams[s.id] = ledgerEntry{Stream: s.Name, Rows: s.digest}
}

func (l *ledger) end(s *replayStream, did haul.StreamReport) {
	earlier, found := l.earlier[s.id]
	switch untouched := did.Read == did.Rejected && (did.Read == 0 || did.Published); {
	case untouched && found:
		l.Streams[s.id] = earlier
	case untouched:
		delete(l.Streams, s.id)
	case did.Published:
		l.Streams[s.id] = ledgerEntry{Stream: s.Name, Rows: s.digest, Done: true, StillBad: did.Rejected + int64(len(s.stillBad))}
	}
}

func (l *ledger) save() error {
	text, err := json.Marshal(l)
	if err != nil {
		return err
	}
	file, err := openPrivate(l.path+".new", false)
	if err == nil {
		_, err = file.Write(text)
		err = errors.Join(err, file.Sync(), file.Close())
	}
	if err == nil {
		err = os.Rename(l.path+".new", l.path)
	}
	if err != nil {
		return fmt.Errorf("note what is replayed: %w", err)
	}
	return nil
}

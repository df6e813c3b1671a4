package orc

import (
	"unicode/utf8"

	pb "github.com/scritchley/orc/proto"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/cell/hivetype"
)

// dictionaryEntrySize is about the memory that an entry takes beside its text.
const dictionaryEntrySize = 64

type stringMode uint8

const (
	onTrial stringMode = iota // in a stripe's first row group, which decides between the others
	byDictionary
	direct
)

// stringWriter writes text and binary data, through a dictionary if values repeat. The dictionary
// is in order of arrival, so that rows need not wait for it to be sorted.
type stringWriter struct {
	hivetype.Type
	data, dictionaryData *outStream
	lengths, ids         *intWriter

	mode           stringMode
	idOf           map[string]uint32
	entries        []string
	trial          []uint32 // the rows so far, by ID
	dictionarySize int
	padded         []byte
}

func newStringWriter(t hivetype.Type, data, lengths, dictionaryData *outStream) *stringWriter {
	w := &stringWriter{Type: t, data: data, dictionaryData: dictionaryData, lengths: newIntWriter(lengths, false), ids: newIntWriter(data, false)}
	if t.Kind == hivetype.Binary { // which the format has no dictionary for
		w.mode = direct
	}
	return w
}

func (w *stringWriter) add(v *haul.Value, s *statistics) {
	text := v.Raw()
	if w.Kind == hivetype.Char { // Hive pads what it looks for in the statistics
		w.padded = append(w.padded[:0], text...)
		for range w.Length - utf8.RuneCount(text) {
			w.padded = append(w.padded, ' ')
		}
		text = w.padded
	}
	s.sum += int64(len(text))
	if w.Kind != hivetype.Binary {
		s.addText(text)
	}
	switch w.mode {
	case direct:
		w.data.pending = append(w.data.pending, text...)
		w.lengths.add(int64(len(text)))
	case byDictionary:
		w.ids.add(int64(w.lookUp(text)))
	case onTrial:
		w.trial = append(w.trial, w.lookUp(text))
		w.dictionarySize += 4
	}
}

func (w *stringWriter) lookUp(text []byte) uint32 {
	id, found := w.idOf[string(text)]
	if !found {
		if w.idOf == nil {
			w.idOf = map[string]uint32{}
		}
		entry := string(text)
		id = uint32(len(w.entries))
		w.idOf[entry], w.entries = id, append(w.entries, entry)
		w.dictionarySize += len(entry) + dictionaryEntrySize
	}
	return id
}

func (w *stringWriter) endTrial() {
	if len(w.trial) > 0 && len(w.entries) <= len(w.trial)/2 {
		w.mode = byDictionary
		for _, id := range w.trial {
			w.ids.add(int64(id))
		}
	} else {
		w.mode = direct
		for _, id := range w.trial {
			w.addWhole(w.data, w.entries[id])
		}
		w.forget()
	}
	w.trial = nil
}

func (w *stringWriter) addWhole(to *outStream, text string) {
	to.pending = append(to.pending, text...)
	to.weigh()
	w.lengths.add(int64(len(text)))
}

func (w *stringWriter) forget() { w.idOf, w.entries, w.dictionarySize = nil, nil, 0 }

func (w *stringWriter) mark() []uint64 {
	if w.mode == onTrial {
		w.endTrial()
	}
	if w.mode == byDictionary {
		return w.ids.mark(nil)
	}
	return w.lengths.mark(w.data.mark(nil))
}

func (w *stringWriter) finish() (*pb.ColumnEncoding, []*outStream) {
	mode := w.mode
	if w.Kind != hivetype.Binary {
		w.mode = onTrial
	}
	if mode == direct {
		return encoded(pb.ColumnEncoding_DIRECT_V2, w.data, w.lengths.out)
	}
	for _, entry := range w.entries {
		w.addWhole(w.dictionaryData, entry)
	}
	w.lengths.mark(nil)
	encoding, streams := encoded(pb.ColumnEncoding_DICTIONARY_V2, w.data, w.lengths.out, w.dictionaryData)
	encoding.DictionarySize = new(uint32(len(w.entries)))
	w.forget()
	return encoding, streams
}

package hadoopio

import (
	"errors"
	"fmt"

	"github.com/rowhaul/haul/format/internal/codec"
)

const (
	sequenceMagic = "SEQ\x06"
	rcfileMagic   = "RCF\x01"
	// rcfileKeyClass marks an RCFile that has a SequenceFile's header, as Hive once wrote it.
	rcfileKeyClass = "org.apache.hadoop.hive.ql.io.RCFile$KeyBuffer"
)

// Header is what a file says of itself.
type Header struct {
	RCFile bool
	// ValueClass is the Java class of a SequenceFile's values.
	ValueClass string
	// Blocks means that many records of a SequenceFile are compressed together.
	Blocks   bool
	Metadata map[string]string
}

func (s *Stream) readHeader() {
	var compressed bool
	switch magic := string(s.Bytes(nil, len(sequenceMagic))); {
	case s.err != nil:
		return
	case magic == sequenceMagic:
		s.RCFile, s.ValueClass = s.text() == rcfileKeyClass, s.text()
		compressed, s.Blocks = s.flag(), s.flag()
	case magic == rcfileMagic:
		s.RCFile, compressed = true, s.flag()
	case magic[:3] == sequenceMagic[:3] || magic[:3] == rcfileMagic[:3]:
		s.fail(fmt.Errorf("version %d of the %s format is not supported", magic[3], magic[:3]))
	default:
		s.fail(errors.New("not a SequenceFile or RCFile: it begins with neither SEQ nor RCF"))
	}
	if s.Blocks && (s.RCFile || !compressed) {
		s.fail(Corrupt("its header wrongly claims compressed blocks"))
	}
	if compressed {
		var err error
		s.codec, err = codec.ForClass(s.text())
		s.fail(err)
	}
	s.Metadata = make(map[string]string)
	for count := s.Int(); count != 0 && s.err == nil; count-- {
		key := s.text()
		s.Metadata[key] = s.text()
	}
	s.marker = append([]byte(syncEscape), s.Bytes(nil, syncSize)...)
}

func (s *Stream) flag() bool {
	raw := s.Bytes(nil, 1)
	return len(raw) == 1 && raw[0] != 0
}

func (s *Stream) text() string {
	n := s.VInt()
	if s.position+int64(n) > maxHeader {
		s.fail(fmt.Errorf("the header is beyond the limit of %d MiB", maxHeader>>20))
	}
	return string(s.Bytes(nil, n))
}

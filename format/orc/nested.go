package orc

import (
	"strconv"

	rle "github.com/scritchley/orc"
	pb "github.com/scritchley/orc/proto"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/cell/jsoncell"
)

const jsonNull = "null"

// jsonAppender appends a column's next value as JSON.
type jsonAppender func(dst []byte) []byte

func (s *stripe) jsonReader(n *node) valueReader {
	appendNext := s.newAppender(n)
	var text []byte
	return func() haul.Value {
		before := cap(text)
		text = appendNext(text[:0])
		if !s.reserve(cap(text)-before) || !s.fits(text) || string(text) == jsonNull {
			return haul.Null()
		}
		return haul.RawString(text)
	}
}

// fits reports whether to go on with a nested value.
func (s *stripe) fits(text []byte) bool {
	if len(text) > maxValueSize {
		s.fail(errValueSize)
	}
	return s.err == nil
}

func (s *stripe) newAppender(n *node) jsonAppender {
	if !n.nested() {
		read := s.newReader(n)
		return func(dst []byte) []byte { return jsoncell.AppendValue(dst, read()) }
	}
	var children []jsonAppender
	for _, child := range n.children {
		children = append(children, s.newAppender(child))
	}
	var appendNext jsonAppender
	switch n.kind {
	case pb.Type_STRUCT:
		appendNext = s.structAppender(n, children)
	case pb.Type_LIST:
		appendNext = s.repeatAppender(n, '[', children[0], ']')
	case pb.Type_MAP:
		appendNext = s.repeatAppender(n, '{', s.entryAppender(children[0], children[1]), '}')
	default:
		appendNext = s.unionAppender(n, children)
	}
	present := s.presence(n)
	return func(dst []byte) []byte {
		if !s.fits(dst) || present != nil && !present.next() {
			return append(dst, jsonNull...)
		}
		return appendNext(dst)
	}
}

func (s *stripe) structAppender(n *node, fields []jsonAppender) jsonAppender {
	var labels [][]byte
	for _, child := range n.children {
		labels = append(labels, append(jsoncell.AppendString(nil, []byte(string([]rune(child.name)))), ':'))
	}
	return func(dst []byte) []byte {
		dst = append(dst, '{')
		for i := 0; i < len(fields) && s.fits(dst); i++ {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = fields[i](append(dst, labels[i]...))
		}
		return append(dst, '}')
	}
}

func (s *stripe) repeatAppender(n *node, opening byte, item jsonAppender, closing byte) jsonAppender {
	length := s.lengths(n)
	return func(dst []byte) []byte {
		dst = append(dst, opening)
		for i, count := 0, length(); i < count && s.fits(dst); i++ {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = item(dst)
		}
		return append(dst, closing)
	}
}

// entryAppender quotes the JSON of a key that is not a string.
func (s *stripe) entryAppender(key, value jsonAppender) jsonAppender {
	return func(dst []byte) []byte {
		start := len(dst)
		dst = key(dst)
		if dst[start] != '"' && s.fits(dst) {
			end := len(dst)
			dst = jsoncell.AppendString(dst, dst[start:end])
			dst = append(dst[:start], dst[end:]...)
		}
		return value(append(dst, ':'))
	}
}

func (s *stripe) unionAppender(n *node, choices []jsonAppender) jsonAppender {
	tags := rle.NewRunLengthByteReader(s.stream(n, pb.Stream_DATA))
	return func(dst []byte) []byte {
		tag := int(tags.Byte())
		if tag >= len(choices) {
			s.fail(corrupt("a union has no choice %d", tag))
			return append(dst, jsonNull...)
		}
		dst = strconv.AppendInt(append(dst, `{"tag":`...), int64(tag), 10)
		return append(choices[tag](append(dst, `,"value":`...)), '}')
	}
}

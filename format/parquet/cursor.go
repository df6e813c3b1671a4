package parquet

import (
	"errors"
	"hash/crc32"
	"math/bits"

	meta "github.com/parquet-go/parquet-go/format"
)

var errNoValue = corrupt("a page lacks a value that it claims")

// cursor walks one leaf through a row group. Each entry has a repetition and a definition level,
// and a value if it is defined at the leaf's own level.
type cursor struct {
	valueDecoder
	window
	inflater *inflater
	chunk    *meta.ColumnMetaData
	page     []byte

	inChunk    int64 // entries in pages that are not loaded yet
	inPage     int
	reps, defs runs
	values     values

	loaded   bool // rep and def are those of an entry that is not taken yet
	rep, def uint32
}

func (c *cursor) start(chunk *meta.ColumnMetaData, step int) {
	c.chunk, c.inChunk, c.entries = chunk, chunk.NumValues, 0
	c.offset, c.step, c.unread = chunkStart(chunk), step, nil
	c.end = c.offset + chunk.TotalCompressedSize
}

func (c *cursor) done() bool { return !c.loaded && c.inPage == 0 && c.inChunk == 0 }

// peek loads the levels of the next entry. That ends the life of the last value.
func (c *cursor) peek() error {
	if c.loaded {
		return nil
	}
	for c.inPage == 0 {
		if c.inChunk == 0 {
			return corrupt("the column ends before its row group")
		}
		if err := c.loadPage(); err != nil {
			return err
		}
	}
	ok := true
	if c.leaf.rep > 0 {
		c.rep, ok = c.reps.next()
	}
	if c.leaf.def > 0 && ok {
		c.def, ok = c.defs.next()
	}
	if !ok || c.def > c.leaf.def {
		return errShortPage
	}
	c.inPage--
	c.loaded = true
	return nil
}

// take passes the next entry, and returns its value if it has one.
func (c *cursor) take() (raw []byte, defined bool, err error) {
	if err := c.peek(); err != nil {
		return nil, false, err
	}
	c.loaded = false
	if c.def < c.leaf.def {
		return nil, false, nil
	}
	raw, defined = c.values()
	if !defined {
		return nil, false, errNoValue
	}
	return raw, true, nil
}

func (c *cursor) loadPage() error {
	header, body, err := c.readPage()
	if err != nil {
		return err
	}
	size := int(header.UncompressedPageSize)
	switch {
	case header.Type == meta.IndexPage:
		return nil
	case header.Type == meta.DictionaryPage && header.DictionaryPageHeader.Valid:
		h := &header.DictionaryPageHeader.V
		if h.Encoding != meta.Plain && h.Encoding != plainDictionary {
			return corrupt("a dictionary has the encoding %s", h.Encoding)
		}
		if c.dictionary, err = c.inflate(c.dictionary, body, size); err != nil {
			return err
		}
		return c.setDictionary(c.dictionary, int(h.NumValues))
	case header.Type == meta.DataPage && header.DataPageHeader.Valid:
		return c.startV1(&header.DataPageHeader.V, body, size)
	case header.Type == meta.DataPageV2 && header.DataPageHeaderV2.Valid:
		return c.startV2(&header.DataPageHeaderV2.V, body, size)
	}
	return corrupt("a page of type %s lacks its header", header.Type)
}

func (c *cursor) readPage() (*meta.PageHeader, []byte, error) {
	header, err := c.readHeader()
	if err != nil {
		return nil, nil, err
	}
	stored, size := int64(header.CompressedPageSize), int64(header.UncompressedPageSize)
	if stored < 0 || stored > c.remaining() || size < 0 || size > c.chunk.TotalUncompressedSize {
		return nil, nil, corrupt("a page claims more bytes than its column has")
	}
	if err := c.fill(int(stored)); err != nil {
		return nil, nil, err
	}
	body, _ := cut(&c.unread, int(stored))
	if header.CRC != 0 && crc32.ChecksumIEEE(body) != uint32(header.CRC) {
		return nil, nil, corrupt("a page fails its checksum")
	}
	return header, body, nil
}

// readHeader tries with more and more bytes, as nothing tells a header's length.
func (c *cursor) readHeader() (*meta.PageHeader, error) {
	for want := 1 << 10; ; want *= 4 {
		if err := c.fill(want); err != nil {
			return nil, err
		}
		var header meta.PageHeader
		length, err := unmarshal(c.unread[:min(want, len(c.unread))], &header)
		switch {
		case err == nil:
			c.unread = c.unread[length:]
			return &header, nil
		case int64(want) >= c.remaining():
			return nil, err
		case want >= maxPageHeader:
			return nil, errors.Join(err, tooLarge("or else a page header", maxPageHeader))
		}
	}
}

func (c *cursor) inflate(dst, body []byte, size int) ([]byte, error) {
	if size/mostGrowth(c.chunk.Codec) > len(body) {
		return nil, corrupt("a %s page of %d bytes cannot hold %d", c.chunk.Codec, len(body), size)
	}
	dst, err := resize(c.window.budget, dst, size, 1)
	if err != nil {
		return nil, err
	}
	return dst, c.inflater.inflate(c.chunk.Codec, dst, body)
}

func (c *cursor) startV1(h *meta.DataPageHeader, body []byte, size int) (err error) {
	if c.page, err = c.inflate(c.page, body, size); err != nil {
		return err
	}
	data := c.page
	reps, err := cutLevels(&data, c.leaf.rep, h.RepetitionLevelEncoding)
	if err != nil {
		return err
	}
	defs, err := cutLevels(&data, c.leaf.def, h.DefinitionLevelEncoding)
	if err != nil {
		return err
	}
	return c.startPage(int(h.NumValues), reps, defs, h.Encoding, data)
}

func cutLevels(data *[]byte, most uint32, encoding meta.Encoding) ([]byte, error) {
	if most == 0 {
		return nil, nil
	}
	if encoding != meta.RLE {
		return nil, errors.New("levels in the encoding " + encoding.String() + " are not supported")
	}
	levels, ok := cutSized(data)
	if !ok {
		return nil, errShortPage
	}
	return levels, nil
}

func (c *cursor) startV2(h *meta.DataPageHeaderV2, body []byte, size int) (err error) {
	reps, hasReps := cut(&body, int(h.RepetitionLevelsByteLength))
	defs, hasDefs := cut(&body, int(h.DefinitionLevelsByteLength))
	size -= len(reps) + len(defs)
	if !hasReps || !hasDefs || size < 0 {
		return errShortPage
	}
	if h.IsCompressed.V || !h.IsCompressed.Valid {
		if c.page, err = c.inflate(c.page, body, size); err != nil {
			return err
		}
		body = c.page
	}
	return c.startPage(int(h.NumValues), reps, defs, h.Encoding, body)
}

func (c *cursor) startPage(count int, reps, defs []byte, encoding meta.Encoding, data []byte) (err error) {
	if count < 0 || int64(count) > c.inChunk {
		return corrupt("a page claims more values than its column has")
	}
	c.inPage, c.inChunk = count, c.inChunk-int64(count)
	c.reps = runs{rest: reps, width: uint(bits.Len32(c.leaf.rep))}
	c.defs = runs{rest: defs, width: uint(bits.Len32(c.leaf.def))}
	c.values, err = c.valueDecoder.start(encoding, data, count)
	return err
}

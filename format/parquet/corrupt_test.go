package parquet_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	pq "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	meta "github.com/parquet-go/parquet-go/format"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/format/parquet"
	"github.com/rowhaul/haul/internal/test/formattest"
)

func marshal(t testing.TB, v any) []byte {
	data, err := thrift.Marshal(new(thrift.CompactProtocol), v)
	check(t, err)
	return data
}

func withFooter(body, footer []byte) []byte {
	return slices.Concat(body, footer, binary.LittleEndian.AppendUint32(nil, uint32(len(footer))), []byte("PAR1"))
}

func editFooter(t testing.TB, data []byte, edit func(*meta.FileMetaData)) []byte {
	end := len(data) - 8
	start := end - int(binary.LittleEndian.Uint32(data[end:]))
	var file meta.FileMetaData
	check(t, thrift.Unmarshal(new(thrift.CompactProtocol), slices.Clone(data[start:end]), &file))
	edit(&file)
	return withFooter(data[:start], marshal(t, &file))
}

// onePage is a file of one required INT64 column with the given page, and no checksum.
func onePage(t testing.TB, codec meta.CompressionCodec, encoding meta.Encoding, count, size int32, body []byte) []byte {
	page := append(marshal(t, &meta.PageHeader{
		CompressedPageSize: int32(len(body)), UncompressedPageSize: size,
		DataPageHeader: thrift.New(meta.DataPageHeader{NumValues: count, Encoding: encoding, DefinitionLevelEncoding: meta.RLE}),
	}), body...)
	return withFooter(append([]byte("PAR1"), page...), marshal(t, &meta.FileMetaData{
		Schema: []meta.SchemaElement{{Name: "root", NumChildren: thrift.New[int32](1)}, {Name: "n", Type: thrift.New(meta.Int64)}},
		RowGroups: []meta.RowGroup{{NumRows: int64(count), Columns: []meta.ColumnChunk{{MetaData: meta.ColumnMetaData{
			Type: meta.Int64, Codec: codec, NumValues: int64(count), DataPageOffset: 4,
			TotalCompressedSize: int64(len(page)), TotalUncompressedSize: math.MaxInt64,
		}}}}},
	}))
}

type nestedRow struct {
	Bare   []int32            `parquet:"bare"`
	Deltas []int64            `parquet:"deltas,list" parquet-element:",delta"`
	Text   string             `parquet:"text,delta"`
	Lookup map[string]*string `parquet:"lookup"`
}

func nestedFile(t testing.TB) []byte {
	var out bytes.Buffer
	check(t, pq.Write(&out, []nestedRow{{[]int32{1, 2}, []int64{3, 9, 4}, "abc", map[string]*string{"k": nil}}, {Text: "abd"}}))
	return out.Bytes()
}

func smallFile(t testing.TB, codec parquet.Compression) []byte {
	table := sample()
	table.Records = table.Records[20:24]
	return write(t, parquet.Format{Compression: codec}, table)
}

func TestBareRepeatedFieldIsAList(t *testing.T) {
	sameRecords(t, formattest.Records(t, parquet.Format{}, nestedFile(t))[:1], []haul.Record{haul.Row("[1,2]", "[3,9,4]", "abc", `{"k":null}`)})
}

func TestConvertedTypesAloneGiveTheSameValues(t *testing.T) {
	data := smallFile(t, parquet.None)
	old := editFooter(t, data, func(file *meta.FileMetaData) {
		for i := range file.Schema {
			file.Schema[i].LogicalType = meta.LogicalType{}
		}
		file.Schema[10].ConvertedType = thrift.New(deprecated.TimestampMicros)
	})
	want := formattest.Records(t, parquet.Format{}, data)
	for _, record := range want {
		record[9], _ = record[9].Convert(haul.KindInstant, nil) // converted types have no wall clock
	}
	sameRecords(t, formattest.Records(t, parquet.Format{}, old), want)
}

func TestUnreadableValueIsABadRow(t *testing.T) {
	for words, c := range map[string]struct {
		hive string
		bad  any
		as   meta.LogicalTypeValue
	}{
		"not valid UTF-8":   {"binary", []byte{0xff}, &meta.StringType{}},
		"outside the years": {"int", math.MaxInt32, &meta.DateType{}},
	} {
		f := parquet.Format{Columns: []parquet.Column{{Name: "v", Type: c.hive}}}
		data := editFooter(t, write(t, f, oneColumn(haul.Column{}, nil, c.bad, nil)), func(file *meta.FileMetaData) {
			file.Schema[1].LogicalType.Value = c.as
		})
		rows, err := formattest.Read(t.Context(), f, data)
		if got := fmt.Sprint(rows.Reasons); err != nil || len(rows.Records) != 2 || !strings.Contains(got, "column v: sample, row 2") || !strings.Contains(got, words) {
			t.Errorf("%d rows, error %v, reasons %s", len(rows.Records), err, got)
		}
	}
}

func TestFileCutOffAnywhereIsAnError(t *testing.T) {
	data := smallFile(t, parquet.Snappy)
	for size := 1; size < len(data); size++ {
		if _, err := formattest.Read(t.Context(), parquet.Format{}, data[:size]); err == nil || !strings.Contains(err.Error(), "cut off") {
			t.Fatalf("cut at %d: %v", size, err)
		}
	}
}

// The footer has no checksum, so a change there may alter a type, but not the number of rows.
func TestChangedByteIsAnErrorOrHarmless(t *testing.T) {
	for _, data := range [][]byte{smallFile(t, parquet.None), smallFile(t, parquet.Snappy), nestedFile(t)} {
		want := formattest.Records(t, parquet.Format{}, data)
		footer := len(data) - 8 - int(binary.LittleEndian.Uint32(data[len(data)-8:]))
		for at := range data {
			for _, mask := range []byte{1, 0x82} {
				changed := slices.Clone(data)
				changed[at] ^= mask
				rows, err := formattest.Read(t.Context(), parquet.Format{}, changed)
				if err == nil && (len(rows.Records)+len(rows.Reasons) != len(want) || at < footer && fmt.Sprint(rows.Records) != fmt.Sprint(want)) {
					t.Fatalf("byte %d of %d, mask %#x:\n got %v\nwant %v", at, len(data), mask, rows.Records, want)
				}
			}
		}
	}
}

func TestFalseClaimsAreRefusedCheaply(t *testing.T) {
	data := smallFile(t, parquet.Snappy)
	chunk := func(edit func(*meta.ColumnChunk)) []byte {
		return editFooter(t, data, func(file *meta.FileMetaData) { edit(&file.RowGroups[0].Columns[1]) })
	}
	deep := slices.Repeat([]meta.SchemaElement{{Name: "g", NumChildren: thrift.New[int32](1)}}, 200)
	bomb, err := pq.Zstd.Encode(nil, make([]byte, 64<<20))
	check(t, err)
	manyDeltas := binary.AppendUvarint([]byte{0x80, 1, 4}, math.MaxInt32)
	for _, c := range []struct {
		words string
		data  []byte
	}{
		{"not a Parquet file", []byte("id,name\n1,a\n2,b\n")},
		{"encrypted", append(slices.Clone(data[:len(data)-1]), 'E')},
		{"more than the file has", append(slices.Clone(data[:len(data)-8]), "\xff\xff\xff\x7fPAR1"...)},
		{"limit of 64 MiB", withFooter([]byte("PAR1"), make([]byte, 64<<20+1))},
		{"limit of 100 levels", withFooter([]byte("PAR1"), bytes.Repeat([]byte{0x1c}, 1<<20))},
		{"limit of 100 levels", withFooter([]byte("PAR1"), marshal(t, &meta.FileMetaData{Schema: deep}))},
		{"corrupt", withFooter([]byte("PAR1"), []byte("\x29\xfc\xff\xff\xff\xff\x07\x00"))}, // a list of 2^31 fields
		{"its row groups have", editFooter(t, data, func(file *meta.FileMetaData) { file.NumRows++ })},
		{"outside the file", chunk(func(c *meta.ColumnChunk) { c.MetaData.TotalCompressedSize = 1 << 40 })},
		{"another file", chunk(func(c *meta.ColumnChunk) { c.FilePath = "other" })},
		{"codec LZO", chunk(func(c *meta.ColumnChunk) { c.MetaData.Codec = meta.LZO })},
		{"limit of 256 MiB", onePage(t, meta.Zstd, meta.Plain, 1, math.MaxInt32, bomb)},
		{"a ZSTD page", onePage(t, meta.Zstd, meta.Plain, 1, 8, bomb)},
		{"cannot hold", onePage(t, meta.Snappy, meta.Plain, 1, 200<<20, []byte{0})},
		{"lacks a value", onePage(t, meta.Uncompressed, meta.Plain, math.MaxInt32, 8, make([]byte, 8))},
		{"malformed deltas", onePage(t, meta.Uncompressed, meta.DeltaBinaryPacked, math.MaxInt32, int32(len(manyDeltas)), manyDeltas)},
	} {
		formattest.Refuses(t, parquet.Format{}, c.data, c.words)
	}
}

func TestHadoopFramedLZ4(t *testing.T) {
	const frame = "\x00\x00\x00\x08\x00\x00\x00\x09\x80\x07\x00\x00\x00\x00\x00\x00\x00" // eight literal bytes
	data := onePage(t, meta.Lz4, meta.Plain, 2, 16, []byte(frame+frame))
	sameRecords(t, formattest.Records(t, parquet.Format{}, data), []haul.Record{haul.Row(7), haul.Row(7)})
}

func TestCancelledReadStops(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := formattest.Read(ctx, parquet.Format{}, nestedFile(t)); !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(smallFile(f, parquet.None))
	f.Add(smallFile(f, parquet.Zstd))
	f.Add(nestedFile(f))
	f.Fuzz(func(t *testing.T, data []byte) { formattest.Exercise(t.Context(), parquet.Format{}, data) })
}

// FuzzPage reaches the decoders that a page's checksum would shield.
func FuzzPage(f *testing.F) {
	deltas, err := pq.DeltaBinaryPacked.EncodeInt32(nil, []int32{0, 1, 2})
	check(f, err)
	for encoding := range uint8(meta.ByteStreamSplit + 1) {
		f.Add(encoding, uint8(meta.ByteArray), false, slices.Concat(deltas, deltas, []byte("abc")))
		f.Add(encoding, uint8(meta.Int32), true, append([]byte{2, 0, 0, 0, 6, 1}, deltas...))
	}
	f.Fuzz(func(t *testing.T, encoding, physical uint8, optional bool, body []byte) {
		data := onePage(t, meta.Uncompressed, meta.Encoding(encoding), 3, int32(len(body)), body)
		formattest.Exercise(t.Context(), parquet.Format{}, editFooter(t, data, func(file *meta.FileMetaData) {
			leaf := &file.Schema[1]
			leaf.Type.V, leaf.TypeLength = meta.Type(physical%8), thrift.New[int32](2)
			file.RowGroups[0].Columns[0].MetaData.Type = leaf.Type.V
			if optional {
				leaf.RepetitionType = thrift.New(meta.Optional)
			}
		}))
	})
}

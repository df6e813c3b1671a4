package orc

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"

	pb "github.com/scritchley/orc/proto"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/format"
	"github.com/rowhaul/haul/internal/test/formattest"
)

func replace(t *testing.T, data []byte, from, to string) []byte {
	t.Helper()
	if n := bytes.Count(data, []byte(from)); n != 1 {
		t.Fatalf("the file holds %q %d times", from, n)
	}
	return bytes.Replace(data, []byte(from), []byte(to), 1)
}

func withTail(content, footer []byte, postscript *pb.PostScript) []byte {
	postscript.FooterLength, postscript.Magic = new(uint64(len(footer))), new(magic)
	last := must(marshal(postscript))
	return slices.Concat(content, footer, last, []byte{byte(len(last))})
}

// editTail is for a file without compression.
func editTail(t testing.TB, data []byte, edit func(*pb.PostScript, *pb.Footer)) []byte {
	t.Helper()
	postscript, length, err := parsePostscript(formattest.NewFile(data), data)
	if err != nil {
		t.Fatal(err)
	}
	end := uint64(len(data)) - length
	start := end - postscript.GetFooterLength()
	var footer pb.Footer
	if err := unmarshal(data[start:end], &footer); err != nil {
		t.Fatal(err)
	}
	edit(postscript, &footer)
	return withTail(data[:start], must(marshal(&footer)), postscript)
}

// editStripe changes the footer of the only stripe of a file without compression.
func editStripe(t *testing.T, data []byte, edit func(*pb.StripeFooter)) []byte {
	t.Helper()
	info := must(readTail(formattest.NewFile(data))).stripes[0]
	end := info.GetOffset() + stripeLength(info)
	start := end - info.GetFooterLength()
	var footer pb.StripeFooter
	if err := unmarshal(data[start:end], &footer); err != nil {
		t.Fatal(err)
	}
	edit(&footer)
	edited := must(marshal(&footer))
	return editTail(t, slices.Concat(data[:start], edited, data[end:]), func(_ *pb.PostScript, f *pb.Footer) {
		f.Stripes[0].FooterLength = new(uint64(len(edited)))
	})
}

func smallFile(t testing.TB, codec Compression) []byte {
	f, table := rising(12)
	f.Compression = codec
	return encode(t, f, table)
}

// nestedFile gives the columns of a small file other types, so that their streams are those of nested ones.
func nestedFile(t testing.TB) []byte {
	f := Format{Compression: None, Columns: []Column{{"list", "string"}, {"item", "int"}}}
	table := oneColumn(haul.KindString)
	table.Schema, table.Records = make(haul.Schema, 2), []haul.Record{haul.Row("ab", 1), haul.Row("", 2), haul.Row("c", 3)}
	return editTail(t, encode(t, f, table), func(_ *pb.PostScript, f *pb.Footer) {
		f.Types[0].Subtypes, f.Types[0].FieldNames = []uint32{1}, []string{"list"}
		f.Types[1] = &pb.Type{Kind: new(pb.Type_LIST), Subtypes: []uint32{2}}
	})
}

func TestEveryCutIsAnError(t *testing.T) {
	for _, codec := range []Compression{None, Zlib} {
		data := smallFile(t, codec)
		for size := 1; size < len(data); size++ {
			if _, err := formattest.Read(t.Context(), Format{}, data[:size]); err == nil || !strings.Contains(err.Error(), "cut off") {
				t.Fatalf("%s, cut to %d of %d bytes: got %v", codec, size, len(data), err)
			}
		}
	}
}

// ORC has no checksums, so damage may change a value. It must never change the number of rows.
func TestDamageGivesAnErrorOrEveryRow(t *testing.T) {
	for _, codec := range []Compression{None, Snappy} {
		data, failures := smallFile(t, codec), 0
		for i := range data {
			damaged := slices.Clone(data)
			damaged[i] ^= 0xff >> (i % 8)
			rows, err := formattest.Read(t.Context(), Format{}, damaged)
			if n := len(rows.Records) + len(rows.Reasons); err != nil {
				failures++
			} else if n != 12 {
				t.Errorf("%s, byte %d: got %d rows and no error", codec, i, n)
			}
		}
		if failures == 0 {
			t.Errorf("%s: no damage was noticed", codec)
		}
	}
}

func TestWrongFootersAreRefused(t *testing.T) {
	data := smallFile(t, None)
	setRows := func(n uint64) func(*pb.PostScript, *pb.Footer) {
		return func(_ *pb.PostScript, f *pb.Footer) { f.NumberOfRows, f.Stripes[0].NumberOfRows = &n, &n }
	}
	for want, edit := range map[string]func(*pb.PostScript, *pb.Footer){
		"its footer counts 13":     func(_ *pb.PostScript, f *pb.Footer) { f.NumberOfRows = new(uint64(13)) },
		"too few values":           setRows(1e9),
		"limit of 2147483647 rows": setRows(1 << 40),
		"over another":             func(_ *pb.PostScript, f *pb.Footer) { f.Stripes = append(f.Stripes, f.Stripes[0]) },
		"outside the file":         func(_ *pb.PostScript, f *pb.Footer) { f.Stripes[0].DataLength = new(uint64(1 << 63)) },
		"as if bytes were lost":    func(_ *pb.PostScript, f *pb.Footer) { f.Stripes, f.NumberOfRows = nil, nil },
		"do not form a tree":       func(_ *pb.PostScript, f *pb.Footer) { f.Types[0].Subtypes[1] = 0 },
		"decimal(99,2)":            func(_ *pb.PostScript, f *pb.Footer) { f.Types[6].Precision = new(uint32(99)) },
		"type numbered 40":         func(_ *pb.PostScript, f *pb.Footer) { f.Types[1].Kind = new(pb.Type_Kind(40)) },
		"limit of 50000 columns":   func(_ *pb.PostScript, f *pb.Footer) { f.Types = slices.Repeat(f.Types[1:2], maxColumns+1) },
		"longer than the file":     func(p *pb.PostScript, _ *pb.Footer) { p.MetadataLength = new(uint64(1 << 40)) },
		"LZO is not supported":     func(p *pb.PostScript, _ *pb.Footer) { p.Compression = new(pb.CompressionKind_LZO) },
		"version [1 9999]":         func(p *pb.PostScript, _ *pb.Footer) { p.Version = []uint32{1, 9999} },
		"block size": func(p *pb.PostScript, _ *pb.Footer) {
			p.Compression, p.CompressionBlockSize = new(pb.CompressionKind_LZ4), new(uint64(1<<40))
		},
		"encrypted columns": func(_ *pb.PostScript, f *pb.Footer) {
			f.XXX_unrecognized = protowire.AppendBytes(protowire.AppendTag(nil, footerEncryption, protowire.BytesType), nil)
		},
		"nested deeper": func(_ *pb.PostScript, f *pb.Footer) {
			f.Types = nil
			for i := range uint32(2 * maxDepth) {
				f.Types = append(f.Types, &pb.Type{Kind: new(pb.Type_LIST), Subtypes: []uint32{i + 1}})
			}
		},
	} {
		t.Run(want, func(t *testing.T) { formattest.Refuses(t, Format{}, editTail(t, data, edit), want) })
	}
	formattest.Refuses(t, Format{}, slices.Concat(data, data), "files were joined")
	formattest.Refuses(t, Format{}, []byte("id,name\n1,a\n"), "not an ORC file")
}

func TestClaimedSizesAllocateNothing(t *testing.T) {
	lengths := func(n int64) []byte { // a column of integers, passed off as the lengths of strings
		data := encode(t, Format{Compression: None}, oneColumn(haul.KindLong, haul.Long(n/2)))
		data = editStripe(t, data, func(f *pb.StripeFooter) { f.Streams[len(f.Streams)-1].Kind = new(pb.Stream_LENGTH) })
		return editTail(t, data, func(_ *pb.PostScript, f *pb.Footer) { f.Types[1].Kind = new(pb.Type_STRING) })
	}
	formattest.Refuses(t, Format{}, lengths(1<<40), "limit of 64 MiB")
	formattest.Refuses(t, Format{}, lengths(60<<20), "too few values")

	repeated := encode(t, Format{Compression: None}, oneColumn(haul.KindString, haul.Row("a", "a", "a")...))
	formattest.Refuses(t, Format{}, editStripe(t, repeated, func(f *pb.StripeFooter) { f.Columns[1].DictionarySize = new(uint32(1 << 31)) }), "too few values")
	formattest.Refuses(t, Format{}, editStripe(t, repeated, func(f *pb.StripeFooter) { f.Streams[0].Length = new(uint64(1 << 40)) }), "outside its stripe")

	emptyStripes := bytes.Repeat([]byte{3<<3 | 2, 0}, maxFooterFields+1)
	formattest.Refuses(t, Format{}, withTail([]byte(magic), emptyStripes, &pb.PostScript{}), "limit of 500000 entries")
}

func TestBlocksCannotInflatePastTheirLimits(t *testing.T) {
	for _, codec := range codecs[1:] {
		kind := must(codec.kind())
		zeros := outStream{compress: must(newCompressor(kind)), pending: make([]byte, blockSize)}
		chunk := zeros.drain()[0]
		small := &pb.PostScript{Compression: &kind, CompressionBlockSize: new(uint64(1024))}
		formattest.Refuses(t, Format{}, withTail([]byte(magic), chunk, small), "does not decompress")

		usual := &pb.PostScript{Compression: &kind, CompressionBlockSize: new(uint64(blockSize))}
		_, err := formattest.Read(t.Context(), Format{}, withTail([]byte(magic), bytes.Repeat(chunk, 2*maxFooterSize/blockSize), usual))
		if err == nil || !strings.Contains(err.Error(), "limit of 16 MiB") {
			t.Errorf("%s: got %v", codec, err)
		}
	}
}

type namedFile struct {
	format.File
	name string
}

func (f namedFile) Name() string { return f.name }

func TestTransactionalTablesAreRefusedByName(t *testing.T) {
	data := smallFile(t, None)
	for folder, refused := range map[string]bool{
		"base_0000005": true, "base_0000005_v0000012": true, "delta_0000001_0000001_0000": true, "delete_delta_0000002_0000002": true,
		"base_20240101": false, "dt=delta_1": false,
	} {
		_, err := Format{}.Schema(t.Context(), namedFile{formattest.NewFile(data), "/t/" + folder + "/bucket_00000"})
		if errors.Is(err, errTransactional) != refused {
			t.Errorf("%s: got %v", folder, err)
		}
	}
	moved := editTail(t, data, func(_ *pb.PostScript, f *pb.Footer) {
		f.Types = f.Types[:7]
		f.Types[0].Subtypes, f.Types[0].FieldNames = f.Types[0].Subtypes[:6], transactionalFields
	})
	formattest.Refuses(t, Format{}, moved, "Hive transactional (ACID) table")
}

func FuzzRead(f *testing.F) {
	for _, codec := range codecs {
		f.Add(smallFile(f, codec))
	}
	f.Add(nestedFile(f))
	f.Fuzz(func(t *testing.T, data []byte) { formattest.Exercise(t.Context(), Format{}, data) })
}

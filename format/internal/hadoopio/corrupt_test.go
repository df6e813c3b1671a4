package hadoopio_test

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/format/internal/hadoopio"
	"github.com/rowhaul/haul/format/rcfile"
	"github.com/rowhaul/haul/format/seqfile"
	"github.com/rowhaul/haul/internal/test/formattest"
	"github.com/rowhaul/haul/internal/test/systemtest"
)

func ints(numbers ...int) (data []byte) {
	for _, n := range numbers {
		data = binary.BigEndian.AppendUint32(data, uint32(n))
	}
	return data
}

func short(text string) []byte { return append([]byte{byte(len(text))}, text...) }

func keyless(value []byte) []byte { return append(ints(len(value), 0), value...) }

func sequenceOf(t testing.TB, values ...string) []byte {
	_, data := load(t, "no-rows.seq")
	for _, value := range values {
		data = append(data, keyless(short(value))...)
	}
	return data
}

func compressedHeader(codec string) []byte {
	const io = "org.apache.hadoop.io."
	return slices.Concat([]byte("SEQ\x06"), short(io+"NullWritable"), short(io+"Text"), []byte{1, 0}, short(io+"compress."+codec), make([]byte, 4+16))
}

func zstdOf(t testing.TB, plain []byte) []byte {
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest))
	systemtest.Must(t, err)
	return encoder.EncodeAll(plain, nil)
}

// Hadoop writes Zstandard only with its native library, so this file is put together here.
func TestZstandardRecords(t *testing.T) {
	data := slices.Concat(compressedHeader("ZStandardCodec"), keyless(zstdOf(t, short("a"))), keyless(zstdOf(t, short("b"))))
	if got := formattest.Records(t, seqfile.Format{}, data); !equal(got, []haul.Record{haul.Row("a"), haul.Row("b")}) {
		t.Error(got)
	}
}

// Neither format marks its end, so a cut exactly between records or blocks leaves a valid file.
func TestCutOffFileIsAnErrorUnlessCutBetweenRecords(t *testing.T) {
	for name, boundaries := range map[string]int{"plain.seq": 120 + 4, "block-snappy.seq": 5, "plain.rc": 5 + 2, "default.rc": 5 + 2} {
		f, data := load(t, name)
		valid := 0
		for size := 1; size < len(data); size++ {
			rows, err := formattest.Read(t.Context(), f, data[:size])
			if err == nil && equal(rows.Records, sampleRows()[:len(rows.Records)]) {
				valid++
			} else if err == nil || !strings.Contains(err.Error(), "cut off") {
				t.Fatalf("%s cut at %d: %v", name, size, err)
			}
		}
		if valid != boundaries {
			t.Errorf("%s: %d cuts went unnoticed, want %d", name, valid, boundaries)
		}
	}
}

// Only zlib, gzip and bzip2 have checksums; otherwise a changed byte may be a changed value.
func TestChangedByteLosesNoRowInSilence(t *testing.T) {
	for name, checksummed := range map[string]bool{"block-default.seq": true, "default.rc": true, "block-lz4.seq": false, "snappy.rc": false, "plain.rc": false} {
		f, data := load(t, name)
		for at := range data {
			changed := slices.Clone(data)
			changed[at] ^= 1 << (at % 8)
			rows, err := formattest.Read(t.Context(), f, changed)
			if err == nil && (len(rows.Records)+len(rows.Reasons) != 120 || checksummed && !equal(rows.Records, sampleRows())) {
				t.Fatalf("%s, byte %d: %d rows", name, at, len(rows.Records))
			}
		}
	}
}

func TestWrongFilesAndFalseClaimsAreRefusedCheaply(t *testing.T) {
	sample := func(name string) []byte {
		_, data := load(t, name)
		return data
	}
	for _, c := range []struct {
		words string
		data  []byte
	}{
		{"neither SEQ nor RCF", []byte("id,name\n")},
		{"version 4", []byte("SEQ\x04")},
		{"it is an RCFile", sample("plain.rc")},
		{"it is an RCFile", sample("old-header.rc")},
		{"IntWritable", sample("numbers.seq")},
		{"LzoCodec", compressedHeader("LzoCodec")},
		{"limit of 1 MiB", append([]byte("SEQ\x06\x8c"), ints(math.MaxInt32)...)},
		{"cut off", append(sequenceOf(t), ints(math.MaxInt32, 0)...)},
		{"the length -2", append(sequenceOf(t), ints(-2, 0)...)},
		{"two different lengths", append(sequenceOf(t), keyless([]byte("\x05abc"))...)},
		{"limit of 64 MiB", append(sequenceOf(t), keyless(make([]byte, hadoopio.MaxBlock+1))...)},
		{"limit of 100000", append(sequenceOf(t), keyless(slices.Concat([]byte{0x8c}, ints(200_000), bytes.Repeat([]byte{1}, 200_000)))...)},
		{"cannot be read", append(compressedHeader("Lz4Codec"), keyless(ints(math.MaxInt32, 4, 0))...)},
		{"byte 86: not valid UTF-8", sequenceOf(t, "\xff")},
	} {
		formattest.Refuses(t, seqfile.Format{}, c.data, c.words)
	}

	// One row, whose first cell claims 2 GiB.
	key := slices.Concat([]byte{1, 0, 0x8c}, ints(math.MaxInt32), []byte{5, 0x8c}, ints(math.MaxInt32), bytes.Repeat([]byte{0, 0, 1, 0}, 3))
	for _, c := range []struct {
		words string
		data  []byte
	}{
		{"it is a SequenceFile", sample("plain.seq")},
		{"binary SerDes", sample("binary-serde.rc")},
		{"limit of 100000", bytes.Replace(sample("no-rows.rc"), []byte("number\x014"), []byte("number\x09999999999"), 1)},
		{"limit of 64 MiB", slices.Concat(sample("no-rows.rc"), ints(len(key), len(key), len(key)), key)},
		{"do not agree", slices.Concat(sample("no-rows.rc"), ints(len(key), len(key), len(key)), []byte{2}, key[1:])},
	} {
		formattest.Refuses(t, rcfile.Format{}, c.data, c.words)
	}
}

func TestDecompressionStopsAtTheLimit(t *testing.T) {
	bomb := bytes.Repeat(zstdOf(t, make([]byte, 1<<20)), 10_000)
	_, err := formattest.Read(t.Context(), seqfile.Format{}, append(compressedHeader("ZStandardCodec"), keyless(bomb)...))
	if err == nil || !strings.Contains(err.Error(), "limit of 64 MiB") {
		t.Error(err)
	}
}

func FuzzSequenceFile(f *testing.F) { fuzz(f, ".seq") }

func FuzzRCFile(f *testing.F) { fuzz(f, ".rc") }

func fuzz(f *testing.F, extension string) {
	reader, _ := load(f, "plain"+extension)
	for _, name := range samples {
		if strings.HasSuffix(name, extension) {
			_, data := load(f, name)
			f.Add(data)
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) { formattest.Exercise(t.Context(), reader, data) })
}

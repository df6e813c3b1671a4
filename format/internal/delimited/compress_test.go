package delimited_test

import (
	"archive/zip"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/format"
	"github.com/rowhaul/haul/format/compress"
	"github.com/rowhaul/haul/format/csv"
	"github.com/rowhaul/haul/format/text"
	"github.com/rowhaul/haul/internal/test/systemtest"
	"github.com/rowhaul/haul/internal/test/testenv"
)

var codecs = []compress.Codec{compress.Gzip, compress.Bzip2, compress.Zstd, compress.Deflate, compress.Snappy, compress.FramedSnappy, compress.Zip}

func counted(rows int) (records []haul.Record) {
	for i := range rows {
		records = append(records, haul.Row(i, "some text"))
	}
	return records
}

func TestEveryMemberIsReadAndTheExtensionNamesTheCodec(t *testing.T) {
	for _, codec := range codecs[:len(codecs)-1] {
		f := text.Format{Compression: codec}
		member, _ := encode(t, f, counted(10)...)
		var got witness
		err := text.Format{}.Decode(t.Context(), memoryFile{strings.NewReader(member + member), "in" + f.Extension()}, format.Request{}, &got)
		if err != nil || len(got.records) != 20 {
			t.Errorf("%s: got %d rows, %v, want 20", codec, len(got.records), err)
		}
	}
}

func TestEachZipEntryIsAFile(t *testing.T) {
	archive := func(entries ...string) string {
		var content strings.Builder
		w := zip.NewWriter(&content)
		for i := 0; i < len(entries); i += 2 {
			entry, err := w.Create(entries[i])
			systemtest.Must(t, err)
			_, err = io.WriteString(entry, entries[i+1])
			systemtest.Must(t, err)
		}
		systemtest.Must(t, w.Close())
		return content.String()
	}
	f := csv.Format{Header: true, Compression: compress.Zip}
	got, err := decode(f, archive("empty", "", "a", "x,y\n1,a", "d/", "", "d/b", "x,y\n2,b", "__MACOSX/._a", "\xff"))
	if err != nil || got.rows() != "<1><a>;<2><b>" || got.notes["hidden zip entries skipped"] != 1 {
		t.Errorf("got %q, %v, %v", got.rows(), got.notes, err)
	}
	if _, err := decode(f, archive("a", "x,y\n1,a", "b", "y,x\nb,2")); err == nil || !strings.Contains(err.Error(), "entry b: its header differs") {
		t.Errorf("got %v for entries that disagree", err)
	}
}

func TestACutOffOrCorruptFileIsAnError(t *testing.T) {
	for _, codec := range codecs {
		f := text.Format{Compression: codec}
		whole, _ := encode(t, f, counted(30)...)
		want, _ := decode(f, whole)
		for at := 1; at < len(whole); at++ {
			const framedSnappyHeader = 10 // alone, it is a valid file with no rows
			if _, err := decode(f, whole[:at]); err == nil && (codec != compress.FramedSnappy || at != framedSnappyHeader) {
				t.Errorf("%s: no error for %d of %d bytes", codec, at, len(whole))
			}
			if _, err := decode(f, whole+whole[:at]); err == nil && codec != compress.Zip && (codec != compress.FramedSnappy || at != framedSnappyHeader) {
				t.Errorf("%s: no error for %d bytes of a second member", codec, at)
			}
			got, err := decode(f, whole[:at]+string([]byte{whole[at] ^ 0x10})+whole[at+1:])
			if err == nil && got.rows() != want.rows() && codec != compress.Snappy { // which has no checksum
				t.Errorf("%s: byte %d changed the rows without an error", codec, at)
			}
		}
	}
}

func FuzzHadoopSnappy(f *testing.F) {
	hadoop := text.Format{Compression: compress.Snappy}
	seed, _ := encode(f, hadoop, counted(10)...)
	f.Add(seed)
	f.Fuzz(func(t *testing.T, content string) {
		if _, err := decode(hadoop, content); err == nil && len(content)%4 != 0 && len(content) < 9 {
			t.Errorf("%q is shorter than any block, and was accepted", content)
		}
	})
}

func TestHadoopReadsWhatWeCompress(t *testing.T) {
	classpath, dir, records := testenv.Get(t, "HADOOP_CLASSPATH"), t.TempDir(), counted(40_000)
	args := []string{"-XX:TieredStopAtLevel=1", "-cp", classpath, "org.apache.hadoop.fs.FsShell", "-text"}
	written := []compress.Codec{compress.Gzip, compress.Bzip2, compress.Deflate, compress.Snappy}
	for _, codec := range written {
		f := text.Format{Compression: codec}
		content, _ := encode(t, f, records...)
		name := filepath.Join(dir, "f"+f.Extension())
		systemtest.Must(t, os.WriteFile(name, []byte(content), 0o666))
		args = append(args, "file://"+name)
	}
	got, err := exec.CommandContext(t.Context(), "java", args...).Output()
	plain, _ := encode(t, text.Format{}, records...)
	if want := strings.Repeat(plain, len(written)); err != nil || !strings.HasSuffix(string(got), want) {
		t.Errorf("got %d bytes, %v, want %d: %.300s", len(got), err, len(want), got)
	}
}

func TestPythonReadsWhatWeCompress(t *testing.T) {
	const script = `
import sys, zipfile, pyarrow
sys.stdout.buffer.write(pyarrow.input_stream(sys.argv[1] + ".zst").read() + zipfile.ZipFile(sys.argv[1] + ".zip").read("data"))`
	python, name, records := testenv.Get(t, "PYARROW"), filepath.Join(t.TempDir(), "f"), counted(40_000)
	for _, f := range []text.Format{{Compression: compress.Zstd}, {Compression: compress.Zip}} {
		content, _ := encode(t, f, records...)
		systemtest.Must(t, os.WriteFile(name+f.Extension(), []byte(content), 0o666))
	}
	got, err := exec.CommandContext(t.Context(), python, "-c", script, name).CombinedOutput()
	if plain, _ := encode(t, text.Format{}, records...); err != nil || string(got) != plain+plain {
		t.Error(err, fmt.Sprintf("%.300s", got))
	}
}

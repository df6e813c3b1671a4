package orc

import (
	"slices"
	"testing"

	pb "github.com/scritchley/orc/proto"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/test/formattest"
)

func TestBlockSizeMayBeLeftOut(t *testing.T) {
	table := oneColumn(haul.KindLong, haul.Long(1), haul.Long(2))
	data := encode(t, Format{Compression: Zlib}, table)
	postscript, length, err := parsePostscript(formattest.NewFile(data), data)
	if err != nil {
		t.Fatal(err)
	}
	postscript.CompressionBlockSize = nil
	last := must(marshal(postscript))
	sameRows(t, decode(t, slices.Concat(data[:len(data)-int(length)], last, []byte{byte(len(last))})), table.Records)
}

func TestCountOfRowsMayBeLeftOut(t *testing.T) {
	table := oneColumn(haul.KindLong, haul.Long(1), haul.Long(2))
	data := editTail(t, encode(t, Format{Compression: None}, table), func(_ *pb.PostScript, f *pb.Footer) { f.NumberOfRows = nil })
	sameRows(t, decode(t, data), table.Records)
}

func TestDecimalWithNoDeclaredSizeKeepsItsDigits(t *testing.T) {
	table := oneColumn(haul.KindDecimal, parsed(haul.KindDecimal, "-1.123456789"))
	data := encode(t, Format{Compression: None, Columns: []Column{{Type: "decimal(20,9)"}}}, table)
	data = editTail(t, data, func(_ *pb.PostScript, f *pb.Footer) { f.Types[1].Precision, f.Types[1].Scale = nil, nil })
	sameRows(t, decode(t, data), table.Records)
}

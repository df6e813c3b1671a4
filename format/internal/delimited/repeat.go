package delimited

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector/table"
)

var (
	errRepeatedHeader = errors.New("the row repeats the header, as in files that were joined")
	errMovedHeader    = errors.New("the row has the header's names in another order, as in files that were joined, so the rows below it would land in other columns; " +
		`read the files apart, or if it is data, give "skipLines" in place of "skipHeader" (in Go, SkipLines)`)
)

// aroundName is what a header may have around a name. Quotes stay on the fields of unquoted text.
const aroundName = " \t\""

// headerNames knows a file's header when it comes again, whatever its quotes, letter case, table name and order.
type headerNames struct {
	// ends marks the last bytes of the names, by which nearly every row is passed at one look.
	ends [256]bool
	null []byte
	// numbers has a number for each name, and header those of the header. The empty name's is zero.
	numbers map[string]int
	header  []int
	width   int
	// wordy means that the names in another order are unlikely to be data, as 1,0 is below 0,1.
	wordy bool

	row    []int
	folded []byte
}

// newHeaderNames returns nil for a header of one name, which may well be a value.
func (d *dialect) newHeaderNames(header []string) *headerNames {
	if len(header) < 2 {
		return nil
	}
	h := &headerNames{null: []byte(d.Null), numbers: map[string]int{"": 0}, width: len(header)}
	for _, around := range []byte(aroundName) {
		h.ends[around] = true
	}
	for _, name := range header {
		key := string(h.fold([]byte(name)))
		if _, known := h.numbers[key]; !known {
			h.numbers[key] = len(h.numbers)
			last, _ := utf8.DecodeLastRuneInString(key)
			for _, spelt := range []string{name, key, string(unicode.ToUpper(last))} {
				h.ends[spelt[len(spelt)-1]] = true
			}
		}
		h.header = append(h.header, h.numbers[key])
	}
	h.wordy = len(h.numbers) > 2 && slices.ContainsFunc(header, func(name string) bool { return shapeOf([]byte(name)) == textShape })
	for i, name := range header {
		if short := string(h.fold([]byte(table.Unqualified(name)))); h.numbers[short] == 0 && short != "" {
			h.numbers[short] = h.header[i]
		}
	}
	h.header = withoutPadding(h.header)
	return h
}

// fold returns a name as it is compared, until the next call.
func (h *headerNames) fold(name []byte) []byte {
	h.folded = h.folded[:0]
	for name = bytes.Trim(name, aroundName); len(name) > 0; {
		r, size := utf8.DecodeRune(name)
		h.folded, name = utf8.AppendRune(h.folded, unicode.ToLower(r)), name[size:]
	}
	return h.folded
}

func withoutPadding(numbers []int) []int {
	for len(numbers) > 0 && numbers[len(numbers)-1] == 0 {
		numbers = numbers[:len(numbers)-1]
	}
	return numbers
}

// mayEnd reports whether a row's last field ends as a name does. It is small enough to be inlined.
func (h *headerNames) mayEnd(cells haul.Record) bool {
	if h == nil {
		return false
	}
	field := cells[len(cells)-1].Raw()
	return len(field) == 0 || h.ends[field[len(field)-1]]
}

// check returns errRepeatedHeader or errMovedHeader for a row of just the header's names.
func (h *headerNames) check(cells haul.Record) error {
	if !h.mayEnd(cells[:1]) {
		return nil
	}
	h.row = h.row[:0]
	for _, cell := range cells {
		number, known := h.number(cell)
		if !known {
			return nil
		}
		h.row = append(h.row, number)
	}
	switch row := withoutPadding(h.row); {
	case slices.Equal(row, h.header):
		return errRepeatedHeader
	case h.wordy && len(row) >= len(h.header) && slices.Equal(sortedNames(row), sortedNames(h.header)):
		return errMovedHeader
	}
	return nil
}

func sortedNames(numbers []int) []int {
	return slices.DeleteFunc(slices.Sorted(slices.Values(numbers)), func(number int) bool { return number == 0 })
}

func (h *headerNames) number(cell haul.Value) (_ int, known bool) {
	name := cell.Raw()
	if cell.IsNull() {
		name = h.null
	}
	name = h.fold(name)
	number, known := h.numbers[string(name)]
	if dot := bytes.LastIndexByte(name, '.'); !known && dot > 0 {
		number = h.numbers[string(name[dot+1:])]
		known = number > 0 && table.Unqualified(string(name)) != string(name)
	}
	return number, known
}

// endsInMoved reports whether a row ends in a header of another order, since its file lacked the last line end.
func (h *headerNames) endsInMoved(cells haul.Record) bool {
	if len(cells) != 2*h.width-1 {
		return false
	}
	row := slices.Clone(cells[h.width-1:])
	glued := string(h.fold(row[0].Raw()))
	for name := range h.numbers {
		row[0] = haul.String(name)
		if strings.HasSuffix(glued, name) && errors.Is(h.check(row), errMovedHeader) {
			return true
		}
	}
	return false
}

// repeatsHeader reports whether the row is the header again. One in another order ends the read.
func (h *headerNames) repeatsHeader(s *scanner) (bool, error) {
	err := h.check(s.cells)
	if errors.Is(err, errMovedHeader) || h.endsInMoved(s.cells) {
		return false, &lineError{s.line, errMovedHeader}
	}
	return err != nil, nil
}

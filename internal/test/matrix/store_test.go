package matrix

import (
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/rowhaul/haul"
)

// The three zones differ, so that a value which passes through the wrong one shows it.
var (
	jobZone     = mustZone("Europe/Berlin")
	hostZone    = mustZone("America/St_Johns")
	sessionZone = time.FixedZone("+05:45", 5*3600+45*60) // a server that takes names may use Asia/Kathmandu
)

func mustZone(name string) *time.Location { return must(time.LoadLocation(name)) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// store is a server or a file format. Its methods are called from parallel tests, and only reader
// and writer may lead to haul.
type store interface {
	// types returns each column type in each declared form and spelling.
	types() []*column
	// targets returns the types that a user would pick for a source column. The matrix adds the
	// source's own type if it is of this store. Each costs a job, so keep to a handful.
	targets(from *column) []*column
	// create makes an empty table.
	create(t *testing.T, tab *table)
	// load fills a table that create has made. A row has a value for each of tab.columns.
	load(t *testing.T, tab *table, rows [][]value)
	// read returns all rows, in any order.
	read(t *testing.T, tab *table) [][]value
	// reader and writer give the plugin for tab.columns, which may be only some of a source's.
	reader(tab *table) plugin
	writer(tab *table) plugin
}

// creator is a store whose writer can make its table. It is asked to if [table.missing] is set.
type creator interface {
	// describe returns the columns that the writer made, in order, as the store's catalogue has them.
	describe(t *testing.T, tab *table) []*column
}

// entry is a store as the matrix knows it.
type entry struct {
	name string
	// page is the file in docs whose type table lists the store's types, under heading or else "Types".
	page, heading string
	// open skips the test if there is no server.
	open                func(t *testing.T) store
	readOnly, writeOnly bool
	cannotVerify        bool
	// peers, if any, are the only other stores that this one is paired with.
	peers []string
}

var entries []entry

func (e entry) pairsWith(other entry) bool {
	return e.peers == nil || e.name == other.name || slices.Contains(e.peers, other.name)
}

// register is for a store's file to call, as in var _ = register(entry{...}).
func register(e entry) bool {
	entries = append(entries, e)
	return true
}

// plugin is a reader or a writer of a job file.
type plugin struct {
	Name      string         `json:"name"`
	Parameter map[string]any `json:"parameter"`
	// edit changes the loaded job, for what no job file can say.
	edit func(*haul.Job)
	// columnName gives the name that a bad row has for the table's column i, if that is not its own.
	columnName func(i int) string
}

// table has a name that no other has. Its first column is the key, "id", an integer.
type table struct {
	name    string
	columns []*column
	// missing says that the writer is to make the table. The columns are the source's until it has.
	missing bool
	// source is the table that a target is filled from, column by column.
	source *table
}

func (tab *table) names() []string {
	names := make([]string, len(tab.columns))
	for i, c := range tab.columns {
		names[i] = c.name
	}
	return names
}

// column is a type, and what it can hold. The zero value of each bound means none.
type column struct {
	// name and store are set by the matrix. The key has no declared type: each store picks its own.
	name, store string
	// declared is the type in the store's words, and listed its name in the manual's table.
	declared, listed string
	family           family
	// tag tells targets more than the family does: "uuid", "ip", "geometry" and so on.
	tag string
	// spelling marks another name for a type that is there already. It gets few values and few targets.
	spelling bool
	// readOnly marks a type that its own store's writer cannot be asked for.
	readOnly bool

	// low and high bound a number, or a clock in seconds.
	low, high *big.Rat
	// scale counts the digits after the point, of a number or of seconds. It may be anyScale.
	scale int
	// nonFinite says that a number or float may be NaN or infinite.
	nonFinite bool
	// width is the bits of a float.
	width int
	// length is the most characters, bytes or bits.
	length int
	// fixed says that shorter text is padded with spaces and shorter bytes with zeros, and that bits have one length.
	fixed bool
	// first and last bound a date, datetime or instant. The default is the years 1 to 9999.
	first, last time.Time
	// zone is where this column's instants meet wall clocks, if not in the job's zone.
	zone *time.Location
	// element is the type of an array's elements.
	element *column
	// notNull says that NULL does not fit. Such a column can only be a target for arrays, which are never left NULL,
	// and for itself. As a source it needs a filler in place of NULL.
	notNull bool
	filler  value
	// limit is any further condition on what fits. It gets values of the column's family.
	limit func(value) bool
	// closed says that the type's values are those in extra: none is made up, and only those of the same
	// declared type or tag have to arrive in it.
	closed bool
	// oneNull says that JSON's null is the store's NULL.
	oneNull bool
	// unique says that no value may be there twice, so that the column needs a table of its own.
	unique bool
	// zeroDates says that MySQL's 0000-00-00 fits.
	zeroDates bool
	// untyped says that each value has a type of its own, so that a writer may refuse to create a column for it.
	untyped bool
	// extra are values beside the edges that the bounds imply.
	extra []value
	// random replaces the usual way to make up a value.
	random func(*rand.Rand) value
	// parsedAs is the family that a text column's values spell. Its targets are picked for that family.
	parsedAs *column
}

const anyScale = 1 << 20

// with returns a changed copy.
func (c *column) with(change func(*column)) *column {
	changed := *c
	changed.extra = slices.Clone(c.extra)
	change(&changed)
	return &changed
}

// blank is what the column has in the rows that test other columns.
func (c *column) blank() value {
	if c.family == array {
		return arrayOf()
	}
	return c.filler
}

// integerColumn holds the integers of so many bits.
func integerColumn(declared string, bits uint, unsigned bool) *column {
	low, high := new(big.Int), new(big.Int).Lsh(big.NewInt(1), bits)
	if !unsigned {
		low.Neg(high.Rsh(high, 1))
	}
	high.Sub(high, big.NewInt(1))
	return &column{declared: declared, family: number, low: new(big.Rat).SetInt(low), high: new(big.Rat).SetInt(high)}
}

// decimalColumn holds numbers of so many digits, of which scale are after the point.
func decimalColumn(declared string, precision, scale int) *column {
	high := new(big.Rat).Sub(pow10(precision-scale), pow10(-scale))
	return &column{declared: declared, family: number, low: new(big.Rat).Neg(high), high: high, scale: scale}
}

// isInteger reports whether the column holds only whole numbers of at most 64 bits.
func (c *column) isInteger() bool {
	return c.family == number && c.scale == 0 && c.high != nil && c.high.Num().BitLen() <= 64
}

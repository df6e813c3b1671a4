package haul

import (
	"math"
	"slices"
	"sync"
	"time"

	"github.com/rowhaul/haul/internal/cell/civil"
)

// position is a cursor's value: an integer, or the seconds and nanoseconds of a date kind. Nil is open.
type position [2]int64

// positionOf takes v as a cursor of the kind.
func positionOf(v Value, kind Kind, zone *time.Location) (*position, error) {
	v, err := v.Convert(kind, zone)
	if err != nil || v.IsNull() {
		return nil, err
	}
	return &position{v.num, int64(v.nanos)}, nil
}

func (p *position) below(q *position) bool { return slices.Compare(p[:], q[:]) < 0 }

func (p *position) value(kind Kind) Value {
	if p == nil {
		return Value{}
	}
	return Value{kind: kind, num: p[0], nanos: uint32(p[1])}
}

// minus returns the position that is that many numbers, or that much time, below p.
func (p *position) minus(kind Kind, ids int64, span time.Duration) *position {
	switch {
	case p == nil:
		return nil
	case kind == KindLong:
		return &position{max(p[0], math.MinInt64+ids) - ids}
	}
	t := time.Unix(p[0], p[1]).Add(-span)
	switch {
	case !civil.InRange(t.Unix()):
		return nil
	case kind == KindDate:
		return &position{civil.Midnight(t.Unix())}
	}
	return &position{t.Unix(), int64(t.Nanosecond())}
}

// higher and lower take nil for a position below all others.
func higher(p, q *position) *position {
	if p == nil || q != nil && p.below(q) {
		return q
	}
	return p
}

func lower(p, q *position) *position {
	if higher(p, q) == p {
		return q
	}
	return p
}

// under reports whether p is below the lower bound, if there is one.
func (p *position) under(bound *position) bool { return bound != nil && (p == nil || p.below(bound)) }

// mark is where a finished incremental load leaves the next.
type mark struct {
	// Source is a hash of the reader's identity, and Origins are what its servers said.
	Source  string  `json:"source,omitempty"`
	Origins []Place `json:"origins,omitempty"`
	// Moved says that the next run's source and target are the same, whatever they are called.
	Moved  bool      `json:"moved,omitempty"`
	Column string    `json:"column"`
	Kind   Kind      `json:"kind"`
	From   *position `json:"from"`
	High   *position `json:"high"`
	// At is when High was found, by this machine's clock.
	At time.Time `json:"at,omitzero"`

	// Seen holds a hash of each row that was copied and will be read again, over the Hashed columns.
	// There are none of either if the writer was keyed.
	Hashed []string `json:"hashed,omitempty"`
	Seen   []byte   `json:"seen,omitempty"`
	// Rows below Exact are hashed by their Key and cursor alone, since a change that leaves the cursor
	// as it was does not make a row new.
	Exact *position `json:"exact,omitempty"`
	Key   []string  `json:"key,omitempty"`

	// Owed are the bad rows that have not arrived yet.
	Owed     []debt    `json:"owed,omitempty"`
	Delivery *delivery `json:"delivery,omitempty"`
	// Surplus is set while the target may hold rows from beyond the mark.
	Surplus *surplus `json:"surplus,omitempty"`

	index      sync.Once
	seen, owed claims
	// owedAt has the cursors of the owed rows, and owedAnywhere says that one of them is unknown.
	owedAt       map[position]bool
	owedAnywhere bool
}

// progress returns what a mark says of the source's rows, without where they are and where they went.
func (m *mark) progress() *mark {
	return &mark{
		Column: m.Column, Kind: m.Kind, From: m.From, High: m.High, At: m.At,
		Hashed: m.Hashed, Seen: m.Seen, Exact: m.Exact, Key: m.Key, Owed: m.Owed,
	}
}

// ready indexes the rows that the mark knows.
func (m *mark) ready() *mark {
	m.index.Do(func() {
		m.seen.counts, m.owed.counts, m.owedAt = countHashes(m.Seen), map[rowHash]int{}, map[position]bool{}
		for _, d := range m.Owed {
			if len(d.Hash) != len(rowHash{}) {
				continue
			}
			if m.owed.counts[rowHash(d.Hash)]++; d.At != nil {
				m.owedAt[*d.At] = true
			} else {
				m.owedAnywhere = true
			}
		}
	})
	return m
}

// restore takes the share of a split that another process committed.
func (m *mark) restore(result Result) {
	_, known := decodeWindow(result.Window)
	m.seen.restore(result.Split, known)
	m.owed.restore(result.Split, decodeArrears(result.Arrears).Paid)
}

// claims shares out the rows that the last run copied or owes, since a new row may equal one of
// them and lie in another split. A split keeps its share through all its attempts.
type claims struct {
	counts map[rowHash]int

	mu      sync.Mutex
	bySplit map[claim]int
	total   map[rowHash]int
}

type claim struct {
	split int
	hash  rowHash
}

// take reports whether the split may have that many of the equal rows.
func (c *claims) take(of claim, rows int) bool {
	known := c.counts[of.hash]
	if known == 0 {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.total == nil {
		c.bySplit, c.total = map[claim]int{}, map[rowHash]int{}
	}
	more := max(rows-c.bySplit[of], 0)
	if c.total[of.hash]+more > known {
		return false
	}
	c.bySplit[of] += more
	c.total[of.hash] += more
	return true
}

func (c *claims) restore(split int, hashes []byte) {
	for hash, rows := range countHashes(hashes) {
		c.take(claim{split, hash}, rows)
	}
}

func countHashes(hashes []byte) map[rowHash]int {
	counts := map[rowHash]int{}
	for ; len(hashes) >= len(rowHash{}); hashes = hashes[len(rowHash{}):] {
		counts[rowHash(hashes)]++
	}
	return counts
}

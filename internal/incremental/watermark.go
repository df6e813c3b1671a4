package incremental

import (
	"sync"
	"time"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/record"
)

// Watermark is where a finished incremental load leaves the next.
type Watermark struct {
	// Source is a hash of the reader's identity, and Origins are what its servers said.
	Source  string            `json:"source,omitempty"`
	Origins []connector.Place `json:"origins,omitempty"`
	// Moved says that the next run's source and target are the same, whatever they are called.
	Moved  bool        `json:"moved,omitempty"`
	Column string      `json:"column"`
	Kind   record.Kind `json:"kind"`
	From   *position   `json:"from"`
	High   *position   `json:"high"`
	// At is when High was found, by this machine's clock.
	At time.Time `json:"at,omitzero"`

	// Seen holds a hash of each row that was copied and will be read again, over the Hashed columns.
	// There are none of either if the writer was keyed.
	Hashed []string `json:"hashed,omitempty"`
	Seen   []byte   `json:"seen,omitempty"`
	// Spelt has the [spelling] of those of the Hashed columns that a table declares.
	Spelt map[string]string `json:"spelt,omitempty"`
	// Rows below Exact are hashed by their Key and cursor alone, since a change that leaves the cursor
	// as it was does not make a row new.
	Exact *position `json:"exact,omitempty"`
	Key   []string  `json:"key,omitempty"`

	// Owed are the bad rows that have not arrived yet, and OwedBy is the key that they are known by, if any.
	Owed     []owedRow `json:"owed,omitempty"`
	OwedBy   []string  `json:"owedBy,omitempty"`
	Delivery *delivery `json:"delivery,omitempty"`
	// Surplus is set while the target may hold rows from beyond the watermark.
	Surplus *surplus `json:"surplus,omitempty"`

	index      sync.Once
	seen, owed quotas
	// owedAt has the cursors of the owed rows, and owedAnywhere says that one of them is unknown.
	owedAt       map[position]bool
	owedAnywhere bool
}

// progress returns what a watermark says of the source's rows, without where they are and where they went.
func (m *Watermark) progress() *Watermark {
	return &Watermark{
		Column: m.Column, Kind: m.Kind, From: m.From, High: m.High, At: m.At,
		Hashed: m.Hashed, Seen: m.Seen, Spelt: m.Spelt, Exact: m.Exact, Key: m.Key, Owed: m.Owed, OwedBy: m.OwedBy,
	}
}

// ready indexes the rows that the watermark knows.
func (m *Watermark) ready() *Watermark {
	m.index.Do(func() {
		m.seen.counts, m.owed.counts, m.owedAt = countHashes(m.Seen), map[rowHash]int{}, map[position]bool{}
		for _, d := range m.Owed {
			if len(d.Hash) != len(rowHash{}) {
				continue
			}
			m.owed.counts[rowHash(d.Hash)]++
			if d.At != nil {
				m.owedAt[*d.At] = true
			} else {
				m.owedAnywhere = true
			}
		}
	})
	return m
}

// quotas counts how many equal rows each split has matched with those that the last run copied or owes.
// Once all are matched, a further equal row is new, in whichever split it is. A redone split matches its own again.
type quotas struct {
	counts map[rowHash]int

	mu      sync.Mutex
	bySplit map[share]int
	total   map[rowHash]int
}

type share struct {
	split int
	hash  rowHash
}

// take reports whether the split may match that many rows with this hash.
func (c *quotas) take(of share, rows int) bool {
	known := c.counts[of.hash]
	if known == 0 {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.total == nil {
		c.bySplit, c.total = map[share]int{}, map[rowHash]int{}
	}
	more := max(rows-c.bySplit[of], 0)
	if c.total[of.hash]+more > known {
		return false
	}
	c.bySplit[of] += more
	c.total[of.hash] += more
	return true
}

func (c *quotas) restore(split int, hashes []byte) {
	for hash, rows := range countHashes(hashes) {
		c.take(share{split, hash}, rows)
	}
}

func countHashes(hashes []byte) map[rowHash]int {
	counts := map[rowHash]int{}
	for ; len(hashes) >= len(rowHash{}); hashes = hashes[len(rowHash{}):] {
		counts[rowHash(hashes)]++
	}
	return counts
}

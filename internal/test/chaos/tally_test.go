//go:build linux

package chaos

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"
)

type outcome struct {
	trial
	ending ending
}

// tally holds the trials that kept every promise.
type tally struct {
	mu     sync.Mutex
	struck []outcome
	missed []trial
}

func (c *tally) add(o outcome) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.struck = append(c.struck, o)
}

func (c *tally) miss(tr trial) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.missed = append(c.missed, tr)
}

// print writes Markdown, as docs/guarantees.md has it.
func (c *tally) print(w io.Writer) {
	var storeNames, faultNames []string
	for _, s := range stores {
		storeNames = append(storeNames, s.name)
	}
	for _, f := range faults {
		faultNames = append(faultNames, f.name)
	}
	byStore := axis{storeNames, func(o outcome) string { return o.victim().name }}
	byFault := axis{slices.Compact(faultNames), func(o outcome) string { return o.fault.name }}
	byEnding := axis{
		[]string{string(equalAtOnce), string(equalOnRerun), string(errorThenEqual), string(errorThenStep), string(errorStateless)},
		func(o outcome) string { return string(o.ending) },
	}
	_, _ = fmt.Fprintf(w, "\n%s\n%s\n%s\nSeed %d: %d faults struck, %d of them without --state. Never struck: %q\n",
		c.table("Store", byStore, byFault), c.table("Store", byStore, byEnding), c.table("Fault", byFault, byEnding), *seed, len(c.struck),
		c.count(func(o outcome) bool { return o.stateless }), c.missed)
}

type axis struct {
	labels []string
	of     func(outcome) string
}

const all = "all"

func (c *tally) table(title string, down, across axis) string {
	columns := append(slices.Clone(across.labels), all)
	text := "| " + title + " | " + strings.Join(columns, " | ") + " |\n|---" + strings.Repeat("|--:", len(columns)) + "|\n"
	for _, row := range append(slices.Clone(down.labels), all) {
		cells := []string{row}
		for _, column := range columns {
			n := c.count(func(o outcome) bool {
				return (row == all || down.of(o) == row) && (column == all || across.of(o) == column)
			})
			cells = append(cells, strings.TrimPrefix(strconv.Itoa(n), "0"))
		}
		text += "| " + strings.Join(cells, " | ") + " |\n"
	}
	return text
}

func (c *tally) count(matches func(outcome) bool) (n int) {
	for _, o := range c.struck {
		if matches(o) {
			n++
		}
	}
	return n
}

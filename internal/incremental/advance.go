package incremental

import (
	"cmp"
	"slices"

	"github.com/rowhaul/haul/record"
	"github.com/rowhaul/haul/run"
)

// NextWatermark returns the watermark that a published run leaves, given the one that it found and its stream's results.
func (i *Increment) NextWatermark(found *Watermark, source record.Schema, results []run.Result) *Watermark {
	base := found
	if i.Again {
		base = found.Delivery.Before
	}
	next := &Watermark{Source: i.Source, Origins: i.Origins, Column: i.Column, Kind: i.Kind, From: i.Next, High: i.To, Exact: i.Exact, Key: source.Key(), Delivery: i.Delivery}
	if i.Outlook != nil {
		next.At = i.Outlook.At
	}
	if i.Remember {
		next.Hashed, next.Spelt = i.hashed(source), map[string]string{}
		for _, name := range next.Hashed {
			if spelt := spelling(source[source.Index(name)]); spelt != "" {
				next.Spelt[name] = spelt
			}
		}
	}
	var splits []backlog
	for _, result := range results {
		remembered, _ := decodeWindow(result.Window)
		a := decodeBacklog(result.Backlog)
		next.Seen, splits = append(next.Seen, remembered...), append(splits, a)
		if a.Crowded {
			next.From = i.Firm
		}
	}
	last := cmp.Or(base, new(Watermark))
	next.OwedBy = owedKey(source)
	next.Owed = stillOwed(last, splits, slices.Equal(last.OwedBy, next.OwedBy))
	return next
}

// AbandonedWatermark returns the watermark that a run leaves if it is given up in that phase, when its target may hold some of its rows.
func (i *Increment) AbandonedWatermark(found *Watermark, at run.Phase) *Watermark {
	m := found
	if m == nil || i.Again { // what the last run delivered may be gone
		m = &Watermark{Column: i.Column, Kind: i.Kind}
		if i.Again && found.Delivery.Before != nil {
			m = found.Delivery.Before.progress()
		}
		m.Source, m.Origins = i.Source, i.Origins
		if found != nil {
			m.Delivery = found.Delivery
		}
	}
	m.Surplus = &surplus{Phase: at}
	if i.Delivery != nil {
		m.Surplus.Slot = i.Delivery.Slot
	}
	return m
}

package incremental

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/rowhaul/haul/record"
	"github.com/rowhaul/haul/run"
)

// Info describes the watermark for people.
func (m *Watermark) Info(stream string) run.WatermarkInfo {
	text := func(p *position) string {
		if p == nil {
			return ""
		}
		return p.value(m.Kind).String()
	}
	info := run.WatermarkInfo{Stream: stream, Column: m.Column, From: text(m.From), High: text(m.High), At: m.At, Owed: m.OwedRows(), Surplus: m.Surplus != nil && !m.Surplus.Deleted}
	if m.Delivery != nil {
		info.Targets = m.Delivery.Places
	}
	for _, d := range m.Owed {
		switch {
		case d.More > 0:
			info.OwedRows = append(info.OwedRows, fmt.Sprintf("%d more, from %s %s on", d.More, m.Column, text(d.At)))
		case d.Row == "":
			info.OwedRows = append(info.OwedRows, "one that could not be read")
		default:
			info.OwedRows = append(info.OwedRows, d.Row)
		}
	}
	return info
}

// Edit changes the watermark as the user asks.
func (m *Watermark) Edit(edit run.WatermarkEdit) error {
	m.Moved = m.Moved || edit.Moved
	if edit.DropOwed {
		if m.Owed != nil && m.Delivery != nil {
			m.Delivery.Stamp = "" // the rows may now be replayed
		}
		m.Owed = nil
	}
	if edit.Rewind == "" {
		return nil
	}
	to, err := m.parse(edit.Rewind)
	if err != nil {
		return err
	}
	if m.From.under(to) {
		if m.High.under(to) {
			return fmt.Errorf("%s is beyond the watermark, so rows would be skipped: it can be rewound to %s or less", edit.Rewind, cmp.Or(m.Info("").From, "start"))
		}
		if edit.Deleted { // the rows between the two are in the target, and which they are would be forgotten
			return fmt.Errorf("%s is within the overlap: delete the target's rows from %s on, and rewind to there", edit.Rewind, cmp.Or(m.Info("").From, "start"))
		}
		to = m.From
	}
	// Nothing is remembered of the rows from there on, so any writer may follow.
	m.From, m.High, m.Exact, m.Hashed, m.Seen, m.At = to, nil, nil, nil, nil, time.Now()
	m.Owed = slices.DeleteFunc(m.Owed, func(d owedRow) bool { return to == nil || d.At != nil && !d.At.under(to) })
	m.Surplus = &surplus{Rewound: true, Deleted: edit.Deleted}
	return nil
}

func (m *Watermark) parse(text string) (*position, error) {
	if text == "start" {
		return nil, nil
	}
	v, err := record.String(text).Convert(m.Kind, time.UTC)
	if err != nil {
		return nil, fmt.Errorf("the cursor %s: %w", m.Column, err)
	}
	if elsewhere, _ := record.String(text).Convert(m.Kind, time.FixedZone("", 3600)); elsewhere != v {
		return nil, fmt.Errorf("the cursor %s is an instant, so %s needs its zone, as in %v", m.Column, text, v)
	}
	return positionOf(v, m.Kind, nil)
}

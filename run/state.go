package run

import (
	"time"

	"github.com/rowhaul/haul/connector"
)

// StateInfo is what a state holds.
type StateInfo struct {
	// Run is the unfinished run, if there is one.
	Run        *Info           `json:"run,omitempty"`
	Watermarks []WatermarkInfo `json:"watermarks,omitempty"`
}

// Info describes an unfinished run.
type Info struct {
	ID      string            `json:"id"`
	Started time.Time         `json:"started,omitzero"`
	Phase   Phase             `json:"phase"`
	Targets []connector.Place `json:"targets,omitempty"`
	Splits  int               `json:"splits"`
	// Committed counts the splits that the state knows to have committed.
	Committed int `json:"committed"`
}

// WatermarkInfo describes where an incremental load has got to.
type WatermarkInfo struct {
	Stream string `json:"stream,omitempty"`
	Column string `json:"column"`
	// From is where the next run starts, and High the highest cursor that was copied. Either is empty if there is none.
	From    string            `json:"from,omitempty"`
	High    string            `json:"high,omitempty"`
	At      time.Time         `json:"at,omitzero"`
	Targets []connector.Place `json:"targets,omitempty"`
	// Owed counts the bad rows that have not arrived, and OwedRows names up to 10,000 of them.
	Owed     int64    `json:"owed"`
	OwedRows []string `json:"owedRows,omitempty"`
	// Surplus says that the target may hold rows from beyond the watermark, after a rewind or an abandoned run.
	Surplus bool `json:"surplus,omitempty"`
}

// WatermarkEdit is a change to the watermarks of incremental loads.
type WatermarkEdit struct {
	// Stream names the one watermark to change. The default is all of them.
	Stream string
	// Rewind is a value of the cursor from which the next run copies again, or "start". That run is
	// refused if it would double rows, unless Deleted says that the target's rows from there on are gone.
	Rewind  string
	Deleted bool
	// Moved says that the source and the target are the same ones, although their servers or names have changed.
	Moved bool
	// DropOwed gives up the bad rows that have not arrived.
	DropOwed bool
}

// Phase is how far a run has come. Each is stored before any of its work begins.
type Phase string

// The phases, in order.
const (
	PhasePreparing  Phase = "preparing"
	PhaseCopying    Phase = "copying"
	PhasePublishing Phase = "publishing" // the results are final, and the target is not asked about them again
	PhasePublished  Phase = "published"  // only the markers are left
	PhaseAbandoned  Phase = "abandoned"
)

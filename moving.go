package haul

import (
	"time"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/record"
)

// Names that the stores will take from packages connector and record.
type (
	ColumnAccepter = connector.ColumnAccepter
	Describer      = connector.Describer
	Effect         = connector.Effect
	Horizon        = connector.Horizon
	HorizonFinder  = connector.HorizonFinder
	Lock           = connector.Lock
	Place          = connector.Place
	Selector       = connector.Selector
	ShardChecker   = connector.ShardChecker
	Source         = connector.Source
	Sourcer        = connector.Sourcer
	SplitChecker   = connector.SplitChecker
	Target         = connector.Target
	Targeter       = connector.Targeter
	Native         = record.Native
	Index          = record.Index
	ForeignKey     = record.ForeignKey
)

const (
	Appends  = connector.Appends
	Merges   = connector.Merges
	Replaces = connector.Replaces
)

var ErrPostponed = connector.ErrPostponed

func BitString(digits []byte) Value { return record.BitString(digits) }

func ZonedDateTime(t time.Time) Value { return record.ZonedDateTime(t) }

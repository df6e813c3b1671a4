package sqlcore

import (
	"encoding/json"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector/table"
)

// tokenVersion is that of a staged load. Any other still has version 1.
const tokenVersion = 2

// way is how a load reaches its table. Its values are stored.
type way string

const (
	direct     way = ""
	refreshing way = "refresh" // staged rows take the place of all
	mirroring  way = "mirror"  // staged rows take the place of those with their keys, and the keys in a second stage are deleted
	adding     way = "add"     // staged rows are inserted
	upserting  way = "upsert"  // staged rows take the place of those with their keys
)

// replaces reports whether the table has only the source's rows afterwards.
func (w way) replaces() bool { return w == refreshing || w == mirroring }

// token is what Prepare has settled.
type token struct {
	Version int `json:"version"`
	// ByKey is for a load that is verified.
	ByKey bool `json:"byKey,omitempty"`
	Way   way  `json:"way,omitempty"`
	// Stages has one for each shard.
	Stages []stageName `json:"stages,omitempty"`
	// Loops means that the load is direct, and that its rows may refer to later ones.
	Loops bool `json:"loops,omitempty"`
}

func readToken(load haul.Load) (token, error) {
	return table.Decode[token]("token", load.Token, tokenVersion)
}

func (t token) encode() (json.RawMessage, error) {
	t.Version = tokenVersion
	if t.Way == direct {
		t.Version = 1
	}
	return json.Marshal(t)
}

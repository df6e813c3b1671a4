// Package record has the rows that haul copies, and what describes them.
//
// A [Record] is a slice of [Value], and a [Schema] describes the records of a stream. A value converts
// to another [Kind] exactly or not at all: see [Value.Fit]. Package haul has aliases for the everyday names.
package record

// Package table holds the rules that all table stores share, so that a job means the same whichever
// store it names. A store describes, reads, encodes, loads and commits, and asks this package:
//
//   - which column each value goes to: [Match]
//   - how the statements before and after a load run exactly once: [Statements]
//   - whether it can read a stored token, receipt or split: [Decode]
//   - whether a split's staged rows still count: [FindStaged]
//   - how shards are paired and combined: [CheckShards], [TargetOf] and [Widen]
//   - how to select a range of keys or of a cursor: [CompareKey] and [CursorRange]
//   - what becomes of a row whose key exists: [Mode]
//
// Package haultest checks a store against these rules.
package table

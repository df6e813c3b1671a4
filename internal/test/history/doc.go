// Package history has only tests. They play a scheduler's month against a plain model of the source:
// rows are inserted, updated and committed late under skewed clocks, while runs overlap, are killed and
// are retried with other variables. After every success, the target must equal the model.
//
// The clock is simulated. The targets are real: SQLite, and files on the local disk. A history is
// seeded by its number, so -first N -histories 1 -v repeats one. docs/guarantees.md has the method.
package history

// Package jobs holds two matrices that run job files through the command: awkward names from every
// store into every other, and every feature against every store.
//
// Sources are filled, and targets read, by each server's own driver or by another project's code, never by haul.
package jobs

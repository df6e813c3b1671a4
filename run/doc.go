// Package run has the limits that a run keeps, and the plans and reports that it makes.
// Package haul runs jobs, and has aliases for the everyday names.
package run

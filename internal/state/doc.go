// Package state reads and writes a job's state: its unfinished run and its watermarks.
package state

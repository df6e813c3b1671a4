// Package verify compares the rows that were written with those that a target gives back.
package verify

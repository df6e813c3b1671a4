// Package onecopy tests that one line of haul copy takes a whole database to each store.
package onecopy

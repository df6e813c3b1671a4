// Package project holds the tests of the repository as a whole: its layers and its manual.
package project

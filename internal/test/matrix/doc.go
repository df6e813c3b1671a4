// Package matrix holds only tests. They copy every column type of every store into each target type
// that a user would pick for it, through job files, and compare the two sides without haul's help.
//
// A cell must arrive exactly, or make a bad row that names its column. A value that the target type
// can hold must arrive. The type tables of the manual are held to the same list of types.
//
//	go test ./internal/test/matrix -run TestMatrix/mysql/postgres -v
//	go test ./internal/test/matrix -seed 7 -random 50
//
// To add a store, implement the interface in store_test.go and register it.
package matrix

// Package upgrade has only tests. They go on with incremental loads from the watermarks that the first release left.
// Those are in testdata. With -earlier, that release's command makes them anew, and they must be the same.
package upgrade

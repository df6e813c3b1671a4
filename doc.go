// Package haul copies tables and files between stores, in parallel and exactly.
//
// A [Job] joins a [Reader] to a [Writer], and [Run] runs it:
//
//	report, err := haul.Run(ctx, haul.Job{Reader: source, Writer: target, Workers: 4})
//
// Each store has a package of plain configuration structs, such as mysql and hdfs. Packages reader
// and writer adapt slices, functions and iterators, and let a pipeline be tested with no server.
// This package imports no driver.
//
// # Rows
//
// A [Record] is a slice of [Value], and a [Schema] describes the records of a stream. A row that
// cannot arrive as it is does not arrive altered: it is a bad row, which goes to [Job.OnReject]
// and counts toward the [ErrorLimit]. By default one bad row fails the run.
//
// # Splits
//
// A [Splitter] cuts a source into splits, which the workers read, write and commit one by one.
// A split that meets a [Retryable] error is redone only if that cannot lose or double a row,
// as [ReaderTraits] and [WriterTraits] tell.
//
// # Resuming and verifying
//
// With [Job.State], a run that failed or was killed goes on where it was, and [Incremental] loads
// keep their watermarks. [Job.Verify] and [Verify] compare the target with the source.
//
// # Connectors
//
// A reader has two methods, and a writer one with its [Sink]. All else is optional. Batching,
// limits, retries and counting belong to Run. Package haultest checks a connector in one call.
// Any database/sql driver is a store through package sqldb.
//
// # Aliases
//
// Most types here are aliases, so that a program needs one import. Their fields and methods are
// documented in packages [record] (rows), [connector] (what a store implements) and [run] (limits and reports).
package haul

// Package connector is the contract between the engine and a store.
//
// A [Reader] has two methods, and a [Writer] one with its [Sink]. Every other ability is an optional
// interface; [ReaderAbilities] and [WriterAbilities] list them. Batching, limits, retries and counting
// belong to the engine. Package haultest checks a connector in one call, and package haul has aliases
// for the everyday names.
package connector

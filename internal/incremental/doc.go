// Package incremental decides which rows an incremental load reads, and where it leaves its watermark.
package incremental

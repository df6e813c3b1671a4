// Package file reads and writes files of any format on any file system.
//
// A [Reader] or [Writer] pairs a [System], such as [Local] or an HDFS cluster, with a format from
// the packages below format. The reader finds the files, cuts large ones and gathers small ones into
// splits, and selects and converts columns. The writer stages its files in a hidden folder and
// publishes them only when the whole run has succeeded. On an object store, which is an [Uploader],
// it stages them as unfinished uploads.
package file

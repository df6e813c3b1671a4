package tables

import (
	"path"
	"regexp"
)

var dataExtensions = regexp.MustCompile(`(?i)(\.(csv|tsv|tab|txt|orc|parquet|parq|pq|c\d{3}))?(\.(gz|zst|bz2|zip|deflate|snappy|sz))?$`)

// OfFile returns a file's name without the extensions of a format and a compression.
func OfFile(name string) string { return dataExtensions.ReplaceAllString(name, "") }

// IsDataFile reports whether a name has such an extension, or none at all, as Hive's have.
func IsDataFile(name string) bool {
	if stem := OfFile(name); stem != name {
		return stem != "README"
	}
	return path.Ext(name) == "" && name != "README"
}

// IsUnderscored reports whether a name is that of a table's file, as _b.csv is, and no marker such as _SUCCESS.
func IsUnderscored(name string) bool { return name[0] == '_' && OfFile(name) != name }

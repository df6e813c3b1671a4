package record

// Table is what a source's catalogue says of a table, beyond its columns.
type Table struct {
	Comment string `json:"comment,omitempty"`
	// Indexes has the primary key, the other unique keys and the plain indexes.
	Indexes []Index `json:"indexes,omitempty"`
	// Parents has the foreign keys.
	Parents []ForeignKey `json:"parents,omitempty"`
}

// Index is a key or an index of a [Table].
type Index struct {
	Name string `json:"name,omitempty"`
	// Columns has an empty name for an expression.
	Columns []string `json:"columns"`
	Primary bool     `json:"primary,omitempty"`
	Unique  bool     `json:"unique,omitempty"`
	// Partial means that it covers only some of the rows, or only a prefix of a column.
	Partial bool `json:"partial,omitempty"`
}

// ForeignKey says that the rows of a [Table] refer to those of a parent.
type ForeignKey struct {
	Name    string   `json:"name,omitempty"`
	Columns []string `json:"columns"`
	// Parent is the table that is referred to, and References are its columns, one for each of Columns.
	Parent     string   `json:"parent"`
	References []string `json:"references"`
}

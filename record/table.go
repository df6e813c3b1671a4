package record

// Table is what a source's catalogue says of a table, beyond its [Schema]. Whatever is in the store's own
// words is data: a writer must check it before it puts it in a statement.
type Table struct {
	// Store is as in [Native].
	Store string `json:"store,omitempty"`
	// Name has no quotes, nor has Schema, which is the database or schema that the table is in.
	Name   string `json:"name,omitempty"`
	Schema string `json:"schema,omitempty"`
	// Server is equal for the tables of one run that may refer to each other. It holds no secret.
	Server  string `json:"server,omitempty"`
	Comment string `json:"comment,omitempty"`
	// Definition has what the other fields do not, in the store's own words, such as the table's options.
	Definition string `json:"definition,omitempty"`
	// Rows is an estimate. Zero means unknown.
	Rows int64 `json:"rows,omitempty"`
	// Columns has those that are not read too. See [Native.Column].
	Columns []TableColumn `json:"columns,omitempty"`
	// Indexes has the primary key, the other unique keys and the plain indexes.
	Indexes []Index `json:"indexes,omitempty"`
	// Parents has the foreign keys.
	Parents []ForeignKey `json:"parents,omitempty"`
	Checks  []Check      `json:"checks,omitempty"`
	// Types has the columns' enums and domains, each after those that it is made of.
	Types []Type `json:"types,omitempty"`

	// Filtered means that some of the table's rows may not arrive.
	Filtered bool `json:"filtered,omitempty"`
	// Merged means that the rows come from other tables too, and so need not obey this one's constraints.
	Merged bool `json:"merged,omitempty"`
	// Transformed is set by the run if a transform may have changed any value without saying so in the schema.
	Transformed bool `json:"transformed,omitempty"`
	// Followed is set by the run if the writer creates or alters its target, which may then have columns that the source has lost.
	Followed bool `json:"followed,omitempty"`
}

// TableColumn is how a [Table] fills and compares a column. Its texts but the Name are in the store's own words.
type TableColumn struct {
	Name    string `json:"name"`
	Default string `json:"default,omitempty"`
	// NotNull is set by a store whose results, and so whose [Schema], do not tell it.
	NotNull bool `json:"notNull,omitempty"`
	// Serial means that the store numbers the rows that leave it out.
	Serial bool `json:"serial,omitempty"`
	// Generated is the expression that the column is computed by, and Stored says that its result is kept.
	Generated string `json:"generated,omitempty"`
	Stored    bool   `json:"stored,omitempty"`
	// Clauses has the rest, such as "ON UPDATE CURRENT_TIMESTAMP".
	Clauses []string `json:"clauses,omitempty"`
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
	// Descending names the columns that are sorted from the top.
	Descending []string `json:"descending,omitempty"`
	// Method is empty for an index that finds equal values, and otherwise a word such as "fulltext" or "gin".
	Method string `json:"method,omitempty"`
	// Constraint means that the table declares it, and not a statement of its own.
	Constraint bool `json:"constraint,omitempty"`
	// Definition is what follows the names of the index and its table, in the store's own words.
	Definition string `json:"definition,omitempty"`
}

// ForeignKey says that the rows of a [Table] refer to those of a parent.
type ForeignKey struct {
	Name    string   `json:"name,omitempty"`
	Columns []string `json:"columns"`
	// Parent is the table that is referred to, and References are its columns, one for each of Columns.
	Parent     string   `json:"parent"`
	References []string `json:"references"`
	// OnDelete and OnUpdate are CASCADE, RESTRICT, SET NULL or SET DEFAULT. Empty means NO ACTION.
	OnDelete string `json:"onDelete,omitempty"`
	OnUpdate string `json:"onUpdate,omitempty"`
	// Deferrable means that its check can wait for the commit, and Deferred that it does.
	Deferrable bool `json:"deferrable,omitempty"`
	Deferred   bool `json:"deferred,omitempty"`
	// MatchFull means that either all of its columns are NULL, or none.
	MatchFull bool `json:"matchFull,omitempty"`
}

// Check is a condition that each row of a [Table] meets.
type Check struct {
	Name string `json:"name,omitempty"`
	// Column is set if the check is declared as a part of one.
	Column string `json:"column,omitempty"`
	// Condition is in the store's own words.
	Condition string `json:"condition"`
}

// Type is an enum or a domain that has a name of its own.
type Type struct {
	// Name is spelt as a [Native.Type] is.
	Name string `json:"name"`
	// Members are the values of an enum.
	Members []string `json:"members,omitempty"`
	// Base is the type of a domain, and Definition is what follows that, in the store's own words.
	Base       string `json:"base,omitempty"`
	Definition string `json:"definition,omitempty"`
}

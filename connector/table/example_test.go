package table_test

import (
	"fmt"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/connector/table"
	"github.com/rowhaul/haul/record"
)

// A writer asks where each value of a record goes. Here the job lists no columns, so the names decide.
func ExampleMatch() {
	target := []table.Column{{Name: "id"}, {Name: "created"}, {Name: "name"}}
	load := connector.Load{Schema: record.Schema{{Name: "NAME"}, {Name: "ID"}}}
	fmt.Println(table.Match(target, nil, load))
	// Output: [2 0] <nil>
}

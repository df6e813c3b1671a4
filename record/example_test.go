package record_test

import (
	"fmt"

	"github.com/rowhaul/haul/record"
)

func ExampleValue_Fit() {
	price := record.String("19.90")
	fmt.Println(price.Fit(record.KindDouble, nil, false))
	fmt.Println(price.Fit(record.KindLong, nil, false))
	fmt.Println(price.Fit(record.KindLong, nil, true))
	// Output:
	// 19.9 false <nil>
	// NULL false cannot convert "19.90" to long: its fraction would be lost
	// 20 true <nil>
}

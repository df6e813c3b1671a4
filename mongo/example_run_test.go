package mongo_test

import (
	"testing"

	"github.com/rowhaul/haul/internal/test/testenv"
	"github.com/rowhaul/haul/mongo"
)

func TestExample(t *testing.T) {
	t.Setenv("MONGO_URI", mongo.DatabaseWith(t, "orders",
		`{"number": 1, "status": "paid", "at": {"$date": "2024-05-01T00:00:00Z"}, "address": {"city": "Oslo"}, "tags": ["a", "b"]}`,
		`{"number": 2, "status": "paid", "at": {"$date": "2023-05-01T00:00:00Z"}}`,
		`{"number": 3, "status": "open", "at": {"$date": "2024-05-01T00:00:00Z"}}`,
		`{"number": 4, "status": "paid", "at": {"$date": "2024-01-01T00:00:00Z"}}`))
	testenv.RunExample(t, Example, "2 documents\n")
}

package mongo

import (
	"bytes"
	"encoding/json"
	"fmt"

	"go.mongodb.org/mongo-driver/v2/bson"
)

func (s *source) identify() (string, error) {
	where, err := spellFilter(s.where)
	identity := fmt.Sprintf("mongodb %q %q where %s lenient %t", s.hosts, s.name(), where, s.lenient)
	for _, c := range s.columns {
		identity += fmt.Sprintf(", %q %s(%d,%d) %q %t %t", c.Name, c.Kind, c.Precision, c.Scale, c.Separator, c.Canonical, c.DoubleAsDecimal)
	}
	if s.all {
		identity += " all"
	}
	return identity, err
}

func (t *target) identify() (string, error) {
	w := t.config
	deleted, err := spellFilter(w.Delete)
	identity := fmt.Sprintf("mongodb %q %q replace by %q drop %t delete %s lenient %t", t.hosts, t.name(), w.Key, w.Drop, deleted, w.Lenient)
	for _, f := range w.Columns {
		identity += fmt.Sprintf(", %q %d %t %q %t", f.Name, byte(f.Type), f.KeepText, f.Separator, f.JSON)
	}
	if t.mode != Insert && t.mode != Replace {
		identity += " mode " + t.mode.String()
	}
	return identity, err
}

// spellFilter sorts the keys, since those of a bson.M within the filter come in any order.
func spellFilter(filter bson.D) ([]byte, error) {
	if filter == nil {
		return []byte("none"), nil
	}
	text, err := bson.MarshalExtJSON(filter, false, false)
	if err != nil {
		return nil, fmt.Errorf("the filter is not BSON: %w", err)
	}
	var tree any
	in := json.NewDecoder(bytes.NewReader(text))
	in.UseNumber()
	if err := in.Decode(&tree); err != nil {
		return nil, err
	}
	return json.Marshal(tree)
}

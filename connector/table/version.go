package table

import (
	"encoding/json"
	"fmt"
)

// Decode reads JSON that a store wrote in an earlier step: a token, a receipt or the body of a split,
// as what says. Its format's version is the number under the key "version", or 1 if there is none.
// A version above latest is refused. Empty data gives the zero T.
func Decode[T any](what string, data json.RawMessage, latest int) (decoded T, _ error) {
	if len(data) == 0 {
		return decoded, nil
	}
	// The version comes first, since a later format may not fit T.
	var header struct{ Version int }
	_ = json.Unmarshal(data, &header) // a list has no version, and damage shows below
	if err := CheckVersion(what, header.Version, latest); err != nil {
		return decoded, err
	}
	if err := json.Unmarshal(data, &decoded); err != nil {
		return decoded, fmt.Errorf("the %s is damaged: %w", what, err)
	}
	return decoded, nil
}

// CheckVersion is the check of [Decode], for data that is not kept as JSON.
func CheckVersion(what string, version, latest int) error {
	if version < 0 || version > latest {
		return fmt.Errorf("the %s has version %d, and this release reads up to version %d: use the release that wrote it", what, version, latest)
	}
	return nil
}

// Package brief keeps messages short.
package brief

import (
	"fmt"
	"strings"
)

// List names the first few, and counts the rest.
func List(names []string, most int) string {
	if more := len(names) - most; more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), more)
	}
	return strings.Join(names, ", ")
}

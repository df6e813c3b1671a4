// Package javazone resolves time zone names as Java programs write them.
package javazone

import (
	"fmt"
	"regexp"
	"strconv"
	"time"
)

var offsetPattern = regexp.MustCompile(`^(?:GMT|UTC|UT)?([+-])([01]?\d|2[0-3])(?::?([0-5]\d))?$`)

// Load accepts IANA names and offsets such as GMT+8, GMT+08:00 and +0800. Unlike Java, it refuses
// a name that it does not know, and abbreviations such as CST that mean several zones.
func Load(name string) (*time.Location, error) {
	if name == "GMT" || name == "UTC" || name == "Z" {
		return time.UTC, nil
	}
	if match := offsetPattern.FindStringSubmatch(name); match != nil {
		hours, _ := strconv.Atoi(match[2])         // digits, by the pattern
		minutes, _ := strconv.Atoi("0" + match[3]) // likewise
		seconds := hours*3600 + minutes*60
		if match[1] == "-" {
			seconds = -seconds
		}
		return time.FixedZone(name, seconds), nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil || name == "" || name == "Local" {
		return nil, fmt.Errorf("unknown time zone %.60q: use a name such as Asia/Shanghai, or an offset such as GMT+8", name)
	}
	return zone, nil
}

package javadate

import (
	"errors"
	"slices"
	"strings"
)

// checkLetters refuses a letter in the wrong case, which Java would take at its word.
func checkLetters(fields []field) error {
	var letters []byte
	for _, f := range slices.DeleteFunc(slices.Clone(fields), func(f field) bool { return f.letter == 0 }) {
		letters = append(letters, f.letter)
	}
	// All the hours become H.
	order := strings.NewReplacer("h", "H", "k", "H", "K", "H").Replace(string(letters))
	has := func(set string) bool { return strings.ContainsAny(order, set) }
	switch {
	case has("yd") && !has("MD") && strings.Count(order, "m") > strings.Count(order, "Hm"):
		return errors.New("mm is minutes, and the pattern has no month, which is MM")
	case !has("m") && (strings.Contains(order, "HMs") || strings.HasSuffix(order, "HM")):
		return errors.New("MM is the month, and the pattern has no minutes, which are mm")
	case slices.Contains(fields, field{letter: 'D', width: 2}) && has("M") && !has("d"):
		return errors.New("DD is the day of the year, and the pattern has no day of the month, which is dd")
	case strings.Contains(order, "mS") && !has("s"):
		return errors.New("SS is a fraction of a second, and the pattern has no seconds, which are ss")
	}
	return nil
}

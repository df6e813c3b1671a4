package javazone

import (
	"testing"
	"time"
	_ "time/tzdata"
)

func TestLoad(t *testing.T) {
	for name, want := range map[string]int{"GMT+8": 480, "GMT+08:00": 480, "-0330": -210, "UTC": 0, "Asia/Shanghai": 480} {
		zone, err := Load(name)
		if err != nil {
			t.Fatal(err)
		}
		if _, got := time.Date(2024, 1, 1, 0, 0, 0, 0, zone).Zone(); got != want*60 {
			t.Errorf("%s: got %d seconds, want %d minutes", name, got, want)
		}
	}
	for _, name := range []string{"", "Local", "CST", "GMT+24", "Asia/Shangai"} {
		if _, err := Load(name); err == nil {
			t.Errorf("%q was accepted", name)
		}
	}
}

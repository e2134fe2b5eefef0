package config

import (
	"slices"
	"strings"
	"testing"
)

func TestNextCyclesThroughAllModesExceptYolo(t *testing.T) {
	var visitedModes []Mode
	for mode := ModeYolo.Next(); !slices.Contains(visitedModes, mode); mode = mode.Next() {
		visitedModes = append(visitedModes, mode)
	}
	if len(visitedModes) != len(ListModes())-1 || slices.Contains(visitedModes, ModeYolo) {
		t.Error(visitedModes)
	}
}

func TestParseMode(t *testing.T) {
	if mode, err := ParseMode(" Plan"); mode != ModePlan || err != nil {
		t.Error(mode, err)
	}
	if _, err := ParseMode("fast"); err == nil || !strings.Contains(err.Error(), "yolo") {
		t.Error(err)
	}
}

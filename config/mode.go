package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Mode selects the operations that need no approval. The zero value is ModeAsk.
type Mode string

// The permission modes; see Describe.
const (
	ModeStrict Mode = "strict"
	ModeAsk    Mode = "ask"
	ModeEdit   Mode = "edit"
	ModeAuto   Mode = "auto"
	ModePlan   Mode = "plan"
	ModeYolo   Mode = "yolo"
)

// ListModes returns all modes in menu order.
func ListModes() []Mode { return []Mode{ModeStrict, ModeAsk, ModeEdit, ModeAuto, ModePlan, ModeYolo} }

// ParseMode parses a mode name, ignoring case. An empty name selects ModeAsk.
func ParseMode(name string) (Mode, error) {
	mode := cmp.Or(Mode(strings.ToLower(strings.TrimSpace(name))), ModeAsk)
	if mode.Describe() == "" {
		return "", fmt.Errorf("unknown mode %q: use strict, ask, edit, auto, plan or yolo", name)
	}
	return mode, nil
}

// Next returns the mode that follows m when the user cycles through the modes.
// It never returns ModeYolo.
func (m Mode) Next() Mode {
	cycle := []Mode{ModeAsk, ModeEdit, ModeAuto, ModePlan, ModeStrict}
	return cycle[(slices.Index(cycle, m)+1)%len(cycle)]
}

// Describe returns a one-line description of m, or "" if m is invalid.
func (m Mode) Describe() string {
	return map[Mode]string{
		ModeStrict: "asks before everything, even reading",
		ModeAsk:    "reads freely; asks before edits and commands",
		ModeEdit:   "edits freely; asks before commands",
		ModeAuto:   "edits freely; runs commands in a sandbox",
		ModePlan:   "only reads; changes nothing",
		ModeYolo:   "never asks; no sandbox",
	}[m]
}

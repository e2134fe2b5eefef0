package app

import (
	"cmp"

	"gantry/config"
)

// Overrides take precedence over the settings files. A zero field overrides nothing.
type Overrides struct {
	Model, Agent, Mode, ToolProtocol, Effort, CheckCommand string
	AllowRules                                             []string
	ContextWindow, MaxSteps                                int
	MaxCost                                                float64
	// PrefersEditMode selects edit mode if Mode is empty, unless the settings select strict or plan.
	PrefersEditMode bool
}

func (o Overrides) applyToSettings(s *config.Settings) error {
	if mode := config.Mode(s.Mode); o.PrefersEditMode && mode != config.ModeStrict && mode != config.ModePlan {
		s.Mode = string(config.ModeEdit)
	}
	s.Model, s.Agent, s.Mode = cmp.Or(o.Model, s.Model), cmp.Or(o.Agent, s.Agent), cmp.Or(o.Mode, s.Mode)
	s.ToolProtocol, s.Effort, s.Check = cmp.Or(o.ToolProtocol, s.ToolProtocol), cmp.Or(o.Effort, s.Effort), cmp.Or(o.CheckCommand, s.Check)
	s.ContextWindow, s.MaxSteps, s.MaxCost = cmp.Or(o.ContextWindow, s.ContextWindow), cmp.Or(o.MaxSteps, s.MaxSteps), cmp.Or(o.MaxCost, s.MaxCost)
	s.Allow = append(s.Allow, o.AllowRules...)
	return s.Validate()
}

package app

import (
	"gantry/agent"
	"gantry/agent/event"
	"gantry/agent/permission"
	"gantry/config"
)

// Rule is an allow or deny rule of a session.
type Rule struct {
	Text   string
	Scope  event.Scope
	IsDeny bool
}

// SetMode changes the permission mode for subsequent tool calls, and emits ModeChange.
func (s *Session) SetMode(mode config.Mode) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.applyMode(mode)
}

func (s *Session) switchMode(name string) error {
	mode, err := config.ParseMode(name)
	if err == nil {
		s.applyMode(mode)
	}
	return err
}

func (s *Session) applyMode(mode config.Mode) {
	s.runtime.SetMode(mode)
	s.emit(event.ModeChange{Mode: string(mode)})
	go s.runtime.WarnIfSandboxMissing(s.emit)
}

// isModeExplicit reports whether the mode was given at startup, in which case /fix and /team use it unchanged.
func (s *Session) isModeExplicit() bool {
	return s.options.Mode != "" || s.workspace.options.Overrides.Mode != ""
}

func (s *Session) getRuleSet(scope event.Scope) *agent.RuleSet {
	switch scope {
	case event.ScopeSettings:
		return &s.services.SettingsRules
	case event.ScopeProject:
		return &s.services.SavedRules
	}
	return &s.state.SessionRules
}

// GrantRules adds and returns the allow rules in the comma-separated ruleList.
// It fails only if ruleList is invalid: project rules that cannot be saved
// cause a warning, and apply until the process exits.
func (s *Session) GrantRules(ruleList string, scope event.Scope) ([]string, error) {
	rules, err := permission.SplitRules(ruleList)
	if err != nil || len(rules) == 0 {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.getRuleSet(scope).Add(rules...); err != nil {
		return nil, err
	}
	if scope == event.ScopeProject {
		s.reportError(config.SaveRules(s.services.Dirs, s.services.Project.Root, rules...))
	}
	return rules, nil
}

// RevokeRule removes an allow rule; a ScopeSettings rule only until restart.
func (s *Session) RevokeRule(rule Rule) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.getRuleSet(rule.Scope).Remove(rule.Text)
	if rule.Scope != event.ScopeProject {
		return nil
	}
	return config.RemoveRule(s.services.Dirs, s.services.Project.Root, rule.Text)
}

// ListRules returns the allow rules, and then the deny rules.
func (s *Session) ListRules() (rules []Rule) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, scope := range []event.Scope{event.ScopeSettings, event.ScopeProject, event.ScopeSession} {
		for _, rule := range s.getRuleSet(scope).List() {
			rules = append(rules, Rule{Text: rule.String(), Scope: scope})
		}
	}
	for _, rule := range s.services.DenyRules {
		rules = append(rules, Rule{Text: rule.String(), Scope: event.ScopeSettings, IsDeny: true})
	}
	return rules
}

package agent

import (
	"slices"
	"sync"

	"gantry/agent/permission"
)

// RuleSet is a mutable set of allow rules. It is safe for concurrent use.
type RuleSet struct {
	mu    sync.Mutex
	rules []permission.Rule // copy-on-write, because List returns it without copying
}

// List returns the rules in the order in which they were added. The caller must not modify the slice.
func (s *RuleSet) List() []permission.Rule {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.rules
}

// Add parses texts and adds the rules that are not yet in the set. After an error, the set is unchanged.
func (s *RuleSet) Add(texts ...string) error {
	rules, err := permission.ParseRules(texts)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, rule := range rules {
		if !slices.ContainsFunc(s.rules, func(existingRule permission.Rule) bool { return existingRule.String() == rule.String() }) {
			s.rules = append(slices.Clip(s.rules), rule)
		}
	}
	return nil
}

// Remove deletes the rule whose String is text.
func (s *RuleSet) Remove(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.rules = slices.DeleteFunc(slices.Clone(s.rules), func(rule permission.Rule) bool { return rule.String() == text })
}

// Clear deletes all rules.
func (s *RuleSet) Clear() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.rules = nil
}

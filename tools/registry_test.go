package tools

import (
	"encoding/json"
	"regexp"
	"slices"
	"testing"

	"gantry/tools/toolcall"
)

func TestEveryBuiltInToolDeclaresCompleteMetadata(t *testing.T) {
	familiesByEffect := map[toolcall.Effect][]toolcall.RuleFamily{
		toolcall.EffectNone:    {toolcall.FamilyPlain},
		toolcall.EffectRead:    {toolcall.FamilyRead},
		toolcall.EffectWrite:   {toolcall.FamilyWrite},
		toolcall.EffectCommand: {toolcall.FamilyCommand},
		toolcall.EffectWeb:     {toolcall.FamilyWeb, toolcall.FamilyPlain},
	}
	namePattern := regexp.MustCompile(`^[a-z]+(_[a-z]+)*$`)
	isRegistered := map[string]bool{}
	for _, tool := range ListBuiltInTools(Options{}) {
		if !namePattern.MatchString(tool.Name) || isRegistered[tool.Name] {
			t.Errorf("name %q is invalid or registered twice", tool.Name)
		}
		isRegistered[tool.Name] = true
		if tool.Verb == "" || tool.ProgressVerb == "" || tool.Description == "" {
			t.Errorf("%s: Verb %q, ProgressVerb %q or Description %q is empty", tool.Name, tool.Verb, tool.ProgressVerb, tool.Description)
		}
		if !slices.Contains(familiesByEffect[tool.Effect], tool.RuleFamily) {
			t.Errorf("%s: RuleFamily %d does not apply to Effect %q", tool.Name, tool.RuleFamily, tool.Effect)
		}
		if tool.IsParallel && (tool.Effect == toolcall.EffectWrite || tool.Effect == toolcall.EffectCommand) {
			t.Errorf("%s: IsParallel is set with Effect %q", tool.Name, tool.Effect)
		}
		if !json.Valid(tool.Schema()) {
			t.Errorf("%s: invalid schema %q", tool.Name, tool.Schema())
		}
		if actual, found := LookupMetadata(tool.Name); !found || actual != tool.Metadata {
			t.Errorf("LookupMetadata(%q) = %+v, %v; expected %+v", tool.Name, actual, found, tool.Metadata)
		}
	}
}

func TestSchemasAreDeterministic(t *testing.T) {
	expected := ListBuiltInTools(Options{})
	for i, tool := range ListBuiltInTools(Options{}) {
		toolFixture{TB: t}.assertEqual(string(tool.Schema()), string(expected[i].Schema()))
	}
}

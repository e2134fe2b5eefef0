package prompts

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const reviewerAgentText = `---
name: reviewer
description: Tidy up: logs
model: acme/big
tools:
  [
    read_file,
    bash,
  ]
subagents: [default]
---
You review.

Carefully.
`

func TestBuiltInAgentsLoad(t *testing.T) {
	library := Load(Sources{})
	if agent, err := library.FindAgent("default"); err != nil || agent.Body == "" || agent.Description == "" || agent.Path != "" || library.Warnings != nil {
		t.Errorf("actual %+v, %v, warnings %q", agent, err, library.Warnings)
	}
}

func TestAgentLoadsInEachEncodingAndSyntax(t *testing.T) {
	fixture := newPromptFixture(t)
	expected := Agent{
		Name: "reviewer", Description: "Tidy up: logs", Model: "acme/big", Body: "You review.\n\nCarefully.",
		Path: fixture.Root + "/.gantry/agents/r.md", Tools: []string{"read_file", "bash"}, Subagents: []string{"default"},
	}
	replaceOnce := func(oldText, newText string) string { return strings.Replace(reviewerAgentText, oldText, newText, 1) }
	const flowSequence = "\n  [\n    read_file,\n    bash,\n  ]"
	utf16Text, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(reviewerAgentText)
	for name, text := range map[string]string{
		"plain":        reviewerAgentText,
		"BOM and CRLF": "\ufeff" + strings.ReplaceAll(reviewerAgentText, "\n", "\r\n"),
		"CR":           strings.ReplaceAll(reviewerAgentText, "\n", "\r"),
		"UTF-16":       utf16Text,
		"blank lines":  "\n\n" + reviewerAgentText,
		"commas":       replaceOnce(flowSequence, " read_file, bash"),
		"dashes":       replaceOnce(flowSequence, "\n- read_file\n- bash"),
		"letter case":  replaceOnce("tools:", "Tools:"),
		"quoted":       replaceOnce("Tidy up: logs", `"Tidy up: logs"`),
		"folded":       replaceOnce("Tidy up: logs", ">\n  Tidy up:\n\n  logs"),
		"two lines":    replaceOnce("Tidy up: logs", "Tidy up:\n  logs"),
	} {
		fixture.mustWriteFile(expected.Path, text)
		library := Load(fixture.Sources)
		if actual, err := library.FindAgent("Reviewer"); !reflect.DeepEqual(actual, expected) || library.Warnings != nil {
			t.Errorf("%s: actual %+v, %v, warnings %q", name, actual, err, library.Warnings)
		}
	}
}

func TestInvalidOverrideDoesNotFallBack(t *testing.T) {
	for text, expected := range map[string]string{
		"---\nname: default\ntools: [read_file\n---\nx":               "not valid YAML",
		"\n---\ndescription: a\n  b\nname: default\nmodel: a: b\n---": "mine.md:6:",
		"---\nname: default\ntools: [read_file]\nx":                   "mine.md:1: the frontmatter is not terminated",
		"name: default\ntools: [read_file]\n---\nx":                   "mine.md:2: tools must",
		"---\nname: default\ndescription: a\n tools: [job]\n---\nx":   "mine.md:4: tools must",
		"---\nname: default\ntool: [read_file]\n---\nx":               `mine.md:3: unknown key "tool"`,
		"---\nname: default\ntools: {bash: false}\n---\nx":            "mine.md:3: tools must be a list",
		"---\nname: default\ntools: []\ntools: bash\n---\nx":          `mine.md:4: "tools" is a duplicate key`,
	} {
		fixture := newPromptFixture(t)
		fixture.mustWriteFile(fixture.Root+"/.gantry/agents/mine.md", text)
		fixture.mustWriteFile(fixture.Root+"/.gantry/agents/other.md", "Fine.")
		library := Load(fixture.Sources)
		if _, err := library.FindAgent("default"); err == nil || !strings.Contains(err.Error(), expected) || len(library.Warnings) != 1 {
			t.Errorf("%q: actual %v, warnings %q", text, err, library.Warnings)
		}
		if _, err := library.FindAgent("other"); err != nil {
			t.Error(err)
		}
	}
}

func TestProjectAgentsRequireTrust(t *testing.T) {
	fixture := newPromptFixture(t)
	fixture.mustWriteFile(fixture.ConfigDir+"/agents/default.md", "The user's.")
	fixture.mustWriteFile(fixture.Root+"/.gantry/agents/default.md", "The project's.")
	fixture.mustWriteFile(fixture.Root+"/.gantry/agents/extra.md", "More.")
	if agent, _ := Load(fixture.Sources).FindAgent("default"); agent.Body != "The project's." {
		t.Errorf("trusted: actual %+v", agent)
	}
	fixture.IsTrusted = false
	library := Load(fixture.Sources)
	if agent, _ := library.FindAgent("default"); agent.Body != "The user's." {
		t.Errorf("untrusted: actual %+v", agent)
	}
	if _, err := library.FindAgent("extra"); err == nil || !strings.Contains(err.Error(), "gantry trust") {
		t.Errorf("actual %v", err)
	}
	if _, err := library.FindAgent("absent"); err == nil || !strings.Contains(err.Error(), "default") {
		t.Errorf("actual %v", err)
	}
}

func TestAllowsTool(t *testing.T) {
	toolNames := []string{"bash", "job", "read_file", "run_agent", "mcp__a__b"}
	for frontmatterText, expected := range map[string][]string{
		"":                              {"bash", "job", "read_file", "mcp__a__b"},
		"tools:":                        nil,
		"tools: []":                     nil,
		"tools: Bash":                   {"bash", "job"},
		"tools: [mcp__*]\nsubagents: x": {"run_agent", "mcp__a__b"},
		"tools: job\ncolor: blue":       {"job"},
	} {
		agent := parseAgent("a.md", "---\n"+frontmatterText+"\n---\ntools: are prose here")
		actual := slices.DeleteFunc(slices.Clone(toolNames), func(tool string) bool { return !agent.AllowsTool(tool) })
		if agent.err != nil || !slices.Equal(actual, expected) {
			t.Errorf("%q: actual %q, %v", frontmatterText, actual, agent.err)
		}
	}
	agent := Agent{Tools: []string{"bash", "raed_file", "read_*", "mcp__z__*", "["}}
	if actual := agent.FindUnknownTools(toolNames); !slices.Equal(actual, []string{"raed_file", "["}) {
		t.Errorf("unknown: %q", actual)
	}
}

func FuzzAgent(f *testing.F) {
	f.Add(reviewerAgentText)
	f.Add("---\ndescription: |\n  a\nx: &a [b]\ntools: *a\n---")
	f.Fuzz(func(t *testing.T, text string) {
		agent := parseAgent("a.md", text)
		if agent.err != nil && (agent.AllowsTool("bash") || agent.AllowsTool("run_agent") || !strings.HasPrefix(agent.err.Error(), "a.md:")) {
			t.Errorf("an invalid file produced %+v", agent)
		}
		if agent.Name == "" || strings.Contains(agent.Description, "\n") {
			t.Errorf("actual %+v", agent)
		}
	})
}

func TestEmptyAgentFileIsRejected(t *testing.T) {
	fixture := newPromptFixture(t)
	fixture.mustWriteFile(fixture.Root+"/.gantry/agents/poet.md", "\ufeff\r\n")
	if agent, err := Load(fixture.Sources).FindAgent("poet"); err == nil || !strings.Contains(err.Error(), "poet.md:1: the file is empty") {
		t.Errorf("actual %+v, %v", agent, err)
	}
}

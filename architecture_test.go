package main

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// leafPackages have no conversation state, and import only each other.
var leafPackages = []string{
	"config", "prompts", "agent/event", "agent/message", "agent/mention", "agent/modelinfo", "tools/toolcall", "tools/patch",
	"tools/textfmt", "tools/textfile", "tools/safefile", "tools/fspath", "tools/secret", "tools/pdftext", "tools/lazyregexp",
}

// listImports returns the non-test imports of every package, without the module prefix.
func listImports(t *testing.T) map[string][]string {
	output, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...").Output()
	if err != nil {
		t.Fatal(err)
	}
	imports := map[string][]string{}
	for line := range strings.Lines(string(output)) {
		paths := strings.Fields(line)
		imports[strings.TrimPrefix(paths[0], "gantry/")] = paths[1:]
	}
	return imports
}

func getLayer(path string) string {
	layer, _, _ := strings.Cut(path, "/")
	return layer
}

func TestImportsFollowLayers(t *testing.T) {
	allowedLayers := map[string][]string{
		"gantry": {"ui"},
		"ui":     {"ui", "agent", "tools", "config", "prompts"},
		"agent":  {"agent", "tools", "config", "prompts"},
		"tools":  {"tools", "config"},
	}
	for importer, paths := range listImports(t) {
		for _, path := range paths {
			imported, isInternal := strings.CutPrefix(path, "gantry/")
			isCharm := strings.HasPrefix(path, "charm.land/") || strings.HasPrefix(path, "github.com/charmbracelet/")
			switch {
			case isInternal && !slices.Contains(allowedLayers[getLayer(importer)], getLayer(imported)),
				isInternal && slices.Contains(leafPackages, importer) && !slices.Contains(leafPackages, imported),
				isCharm && getLayer(importer) != "ui",
				strings.HasPrefix(path, "github.com/openai/") && importer != "agent/llm":
				t.Errorf("%s must not import %s", importer, path)
			}
		}
	}
}

func TestFrontEndsUseOnlySessionAPIAndLeaves(t *testing.T) {
	for importer, paths := range listImports(t) {
		// ui/e2etest is a test harness, which runs the mock provider.
		if getLayer(importer) != "ui" || strings.HasPrefix(importer, "ui/e2etest") {
			continue
		}
		for _, path := range paths {
			imported, isInternal := strings.CutPrefix(path, "gantry/")
			// The review screen is a git client, which works without a conversation.
			isGitClient := importer == "ui/review" && imported == "tools/git"
			if isInternal && getLayer(imported) != "ui" && imported != "agent/app" && !slices.Contains(leafPackages, imported) && !isGitClient {
				t.Errorf("%s imports %s; add what it needs to agent/app", importer, imported)
			}
		}
	}
}

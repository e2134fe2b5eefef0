package tools

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"gantry/tools/writeset"

	"gantry/tools/lazyregexp"
)

// taskGraph maps each task name of a task runner to its shell commands. A
// dependency is represented as a command that consists of a task name.
type taskGraph map[string][]string

// rewritesFiles reports whether the task, or one that it invokes, formats or fixes
// source files. isRuffFixEnabled means that settings make `ruff check` apply fixes.
func (g taskGraph) rewritesFiles(name string, isRuffFixEnabled bool) bool {
	isVisited := map[string]bool{}
	var visitTask func(name string) bool
	visitTask = func(name string) bool {
		if isVisited[name] {
			return false
		}
		isVisited[name] = true
		return slices.ContainsFunc(g[name], func(command string) bool {
			writeSet := writeset.AnalyzeScript(command)
			return writeSet.RewritesFiles || slices.ContainsFunc(writeSet.Calls, func(words []string) bool {
				isRuffFix := isRuffFixEnabled && words[0] == "ruff" && slices.Contains(words, "check") && !slices.Contains(words, "--no-fix")
				return isRuffFix || slices.ContainsFunc(g.listInvokedTasks(words), visitTask)
			})
		})
	}
	return visitTask(name)
}

func (g taskGraph) listInvokedTasks(words []string) []string {
	runners := []string{"npm", "pnpm", "yarn", "bun", "npm-run-all", "run-s", "run-p", "concurrently", "make", "just", "task", "mise"}
	if len(words) > 1 && !slices.Contains(runners, words[0]) {
		return nil
	}
	return slices.DeleteFunc(slices.Collect(maps.Keys(g)), func(name string) bool {
		return !slices.ContainsFunc(words, func(word string) bool {
			prefix, isPattern := strings.CutSuffix(strings.TrimPrefix(word, "npm:"), "*")
			return name == prefix || isPattern && strings.HasPrefix(name, prefix)
		})
	})
}

func parsePackageScripts(manifest string) taskGraph {
	var packageManifest struct{ Scripts map[string]string }
	_ = json.Unmarshal([]byte(manifest), &packageManifest) // ignore the error: an invalid manifest counts as having no scripts
	graph := taskGraph{}
	for name, script := range packageManifest.Scripts {
		// npm init generates a test script that always fails.
		if script != "" && !strings.Contains(script, "no test specified") {
			graph[name] = []string{script, "pre" + name, "post" + name}
		}
	}
	return graph
}

var (
	rulePattern      = lazyregexp.New(`^@?([\w./-][^:#]*)::?([^:=].*)?$`)
	makeCheckPattern = lazyregexp.New(`(?m)^([\w./-]+[ \t]+)*check([ \t]+[\w./-]+)*[ \t]*::?([^:=]|$)`)
	justCheckPattern = lazyregexp.New(`(?m)^@?check([ \t][^:\n]*)?:([^=]|$)|^alias +check *:=`)
	ruffFixPattern   = lazyregexp.New(`(?m)^\s*([\w.]+\.)?fix(-only)?\s*=\s*true`)
)

// parseRecipes returns the tasks in manifest, a Makefile or a justfile.
func parseRecipes(manifest string) taskGraph {
	graph := taskGraph{}
	var targets []string
	expander := strings.NewReplacer("\\\n", " ", "$(MAKE)", "make", "$(GO)", "go", "$(CARGO)", "cargo")
	for line := range strings.Lines(expander.Replace(manifest)) {
		line = strings.TrimRight(line, "\r\n")
		var commands []string
		if ruleMatch := rulePattern().FindStringSubmatch(line); ruleMatch != nil {
			dependencies, _, _ := strings.Cut(ruleMatch[2], "#")
			targets, commands = strings.Fields(ruleMatch[1]), strings.Fields(dependencies)
		} else if strings.HasPrefix(line, "\t") || strings.HasPrefix(line, " ") {
			commands = []string{strings.TrimLeft(line, " \t@-")}
		}
		for _, target := range targets {
			graph[target] = append(graph[target], commands...)
		}
	}
	return graph
}

func parseTaskTable(unmarshal func([]byte, any) error, manifest string) taskGraph {
	var taskManifest struct{ Tasks map[string]any }
	if manifest == "" || unmarshal([]byte(manifest), &taskManifest) != nil {
		return nil
	}
	graph := taskGraph{}
	for name, task := range taskManifest.Tasks {
		graph[name] = collectCommands(task)
	}
	return graph
}

// collectCommands returns the commands in task: a string, a list or a table.
func collectCommands(task any) []string {
	commands := []string{}
	switch task := task.(type) {
	case string:
		commands = append(commands, task)
	case []any:
		for _, item := range task {
			commands = append(commands, collectCommands(item)...)
		}
	case map[string]any:
		for _, key := range []string{"cmd", "cmds", "deps", "task", "run", "depends", "depends_post"} {
			commands = append(commands, collectCommands(task[key])...)
		}
	}
	return commands
}

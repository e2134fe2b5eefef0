package tools

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"gantry/tools/shell"
	"gantry/tools/toolcall"
)

type runCheckParams struct {
	Path string `json:"path,omitempty" jsonschema:"check the package nearest to it"`
}

// NewRunCheckTool returns the tool that runs the project's check command.
func NewRunCheckTool() Tool {
	metadata := toolcall.Metadata{
		Name: "run_check", Effect: toolcall.EffectCommand, RuleFamily: toolcall.FamilyCommand,
		Verb: "Check", ProgressVerb: "Checking", ApprovalSubject: "the check", RunsCheck: true,
	}
	return Define(metadata, "Run the project's check: lint, build and tests.",
		func(_ context.Context, env *Env, params runCheckParams) (*Action, error) {
			check, err := env.FindCheckCommand(params.Path)
			if err != nil {
				return nil, err
			}
			resultPrefix := "$ " + check.Command + "\n"
			if check.Dir != env.Dir {
				resultPrefix = "In " + env.RelativePath(check.Dir) + ":\n" + resultPrefix
			}
			if check.Warning != "" {
				resultPrefix = check.Warning + "\n" + resultPrefix
			}
			return commandCall{env: env, command: shell.Command{Script: check.Command, Dir: check.Dir}, resultPrefix: resultPrefix}.buildAction()
		})
}

// Check is a check command and its working directory.
type Check struct {
	Command, Dir string
	// Warning lists the tasks that Command omits because they rewrite files.
	Warning string
}

// FindCheckCommand returns ConfiguredCheck, or else the check of the package
// nearest to path, without running it. An empty path selects all checks of Dir.
func (t *Tree) FindCheckCommand(path string) (Check, error) {
	if t.ConfiguredCheck != "" {
		return Check{Command: t.ConfiguredCheck, Dir: t.Dir}, nil
	}
	dir, err := t.ResolvePath(path)
	if err != nil {
		return Check{}, err
	}
	if !t.ContainsPath(dir) {
		return Check{}, fmt.Errorf("%s is outside the project", dir)
	}
	var target, failureReason string
	if path != "" {
		target = dir
	}
	var skippedTasks []string
	for previousDir := ""; previousDir != t.Root; dir, previousDir = filepath.Dir(dir), dir {
		detector := checkDetector{dir: dir, root: t.Root}
		commands, rewritingTasks := detector.listChecks(target)
		skippedTasks = append(skippedTasks, rewritingTasks...)
		for _, command := range commands {
			if detector.canRunCommand(command) {
				return Check{Command: command, Dir: dir, Warning: describeSkippedTasks(skippedTasks)}, nil
			}
			failureReason = cmp.Or(failureReason, fmt.Sprintf("the check is `%s`, but %s is not installed", command, strings.Fields(command)[0]))
		}
	}
	if len(skippedTasks) > 0 {
		failureReason = cmp.Or(failureReason, fmt.Sprintf("`%s` rewrites files, and no read-only check was found", skippedTasks[0]))
	}
	failureReason = cmp.Or(failureReason, "found no check task, go.mod, Cargo.toml, pyproject.toml or test script")
	return Check{}, NoCheckError{failureReason}
}

// NoCheckError means that FindCheckCommand found no usable check.
type NoCheckError struct{ Reason string }

func (e NoCheckError) Error() string {
	return e.Reason + `; pass a package path, run a command yourself, or set check = "..." in .gantry/config.toml`
}

func describeSkippedTasks(commands []string) string {
	if len(commands) == 0 {
		return ""
	}
	return "The check omits `" + strings.Join(commands, "` and `") + "`, which would rewrite files."
}

package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"gantry/tools/shell"
	"gantry/tools/textfmt"
	"gantry/tools/toolcall"
)

type bashParams struct {
	Command        string  `json:"command"`
	TimeoutSeconds float64 `json:"timeout,omitempty" jsonschema:"seconds; without it, becomes a job after 120"`
	IsBackground   bool    `json:"background,omitempty" jsonschema:"start as a job"`
	IsUnsandboxed  bool    `json:"unsandboxed,omitempty" jsonschema:"only after the sandbox blocked it"`
}

const maxCommandTimeout = 365 * 24 * time.Hour

// NewBashTool returns the tool that runs a shell command.
func NewBashTool() Tool {
	metadata := toolcall.Metadata{
		Name: "bash", Effect: toolcall.EffectCommand, RuleFamily: toolcall.FamilyCommand,
		Verb: "Run", ProgressVerb: "Running", IsCore: true,
	}
	return Define(metadata, "Run a command in a fresh bash, with no terminal or input. cd and variables do not persist.",
		func(_ context.Context, env *Env, params bashParams) (*Action, error) {
			if params.TimeoutSeconds < 0 {
				return nil, errors.New("timeout must be a positive number of seconds")
			}
			timeout := time.Duration(min(params.TimeoutSeconds, maxCommandTimeout.Seconds()) * float64(time.Second))
			return commandCall{
				env:           env,
				command:       shell.Command{Script: params.Command, Dir: env.Dir, Timeout: timeout, IsBackground: params.IsBackground},
				isUnsandboxed: params.IsUnsandboxed,
			}.buildAction()
		})
}

// commandCall is a tool call that runs a command, which the user may amend.
type commandCall struct {
	env           *Env
	command       shell.Command
	isUnsandboxed bool
	resultPrefix  string // text before the output; shows the command if the model did not supply it
}

func (c commandCall) buildAction() (*Action, error) {
	script := c.command.Script
	if err := shell.ValidateScript(script); err != nil {
		return nil, err
	}
	return &Action{
		Intent: toolcall.Intent{
			Target:  textfmt.TruncateToFirstLine(script, toolcall.MaxTargetBytes),
			Command: script, Dir: c.command.Dir, IsUnsandboxed: c.isUnsandboxed,
		},
		EditableText: script,
		Amend:        c.applyAmendment,
		Run:          c.runCommand,
	}, nil
}

func (c commandCall) applyAmendment(amendment toolcall.Amendment) (*Action, error) {
	amendedText := cmp.Or(amendment.Text, &c.command.Script)
	// Ignore the trailing newline that an editor appends.
	if script := strings.TrimRight(*amendedText, "\n"); script != strings.TrimRight(c.command.Script, "\n") {
		c.command.Script = script
		c.resultPrefix = "The user changed the command. This ran instead:\n" + textfmt.TruncateWithEllipsis(script, c.env.getMaxResultBytes()/8) + "\n\n"
	}
	return c.buildAction()
}

// maxCommandNotesBytes is the result bytes reserved for the status and notes.
const maxCommandNotesBytes = 1000

func (c commandCall) runCommand(ctx context.Context, options RunOptions) (toolcall.Result, error) {
	command := c.command
	command.IsSandboxed, command.OnOutput = options.RequiresSandbox, options.OnOutput
	command.MaxOutputBytes = max(c.env.getMaxResultBytes()-len(c.resultPrefix)-maxCommandNotesBytes, c.env.getMaxResultBytes()/4)
	outcome, err := c.env.Shell.Run(ctx, command)
	if err != nil {
		return toolcall.Result{}, err
	}
	var note string
	switch {
	case outcome.State == shell.TimedOut:
		note = fmt.Sprintf("Process tree killed after %v.", command.Timeout)
	case outcome.State == shell.Running:
		note = "Use the job tool to read its output or to kill it."
	case outcome.JobID != 0:
		note = fmt.Sprintf("A child is still running as job %d.", outcome.JobID)
	}
	if outcome.JobID != 0 && outcome.IsSandboxed && !c.env.Shell.SharesLoopback() {
		note += " A server in the sandbox can be reached only from the command that started it."
	}
	result := formatCommandResult(c.env, command, outcome, note)
	result.Text = c.resultPrefix + result.Text
	if outcome.JobDone != nil && options.OnJobStart != nil {
		options.OnJobStart(outcome.JobDone)
	}
	return result, nil
}

func formatCommandResult(env *Env, command shell.Command, outcome shell.Outcome, note string) toolcall.Result {
	note = strings.TrimSpace(note + " " + env.Shell.DescribeAbsentPaths(command, outcome))
	if quarantinedPaths := outcome.QuarantinedPaths; len(quarantinedPaths) > 0 {
		note += fmt.Sprintf(" The sandbox allows no new .gantry, git hook, denied path or repository that could start a program, so %d were renamed, such as %s.",
			len(quarantinedPaths), env.RelativePath(quarantinedPaths[0]))
	}
	if outcome.HasSandboxDenial() {
		note += " This ran in the sandbox: no network or host sockets; secret and denied files cannot be opened; other projects and most of the home directory are absent; " +
			"only the project (not .git, git hooks or denied paths) and $TMPDIR are writable. " +
			"If that is the cause, call bash with unsandboxed: true to ask the user."
	}
	hasFailed := !outcome.IsSuccess() && outcome.State != shell.Running
	if hasFailed && outcome.IsSandboxed && env.Shell.DescribeSandboxLimitation() != "" {
		note += " " + env.Shell.DescribeSandboxLimitation() + ". If that is the cause, call bash with unsandboxed: true to ask the user."
	}
	text := outcome.String()
	if note != "" {
		text = strings.TrimSuffix(text, "\n") + "\n\n" + strings.TrimSpace(note)
	}
	return toolcall.Result{Text: text, Summary: outcome.Summary(), IsFailure: hasFailed}
}

package fix

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"gantry/agent"
	"gantry/agent/event"
	"gantry/agent/permission"
	"gantry/config"
	"gantry/tools"
	"gantry/tools/lazyregexp"
	"gantry/tools/shell"
	"gantry/tools/toolcall"
)

// prepareCommands resolves, validates and authorizes l.check and l.verify.
func (l *repairLoop) prepareCommands(ctx context.Context) error {
	tree := l.Runtime.Tree
	l.checkCommand = checkCommand{script: strings.TrimSpace(cmp.Or(l.CheckCommand, tree.ConfiguredCheck)), dir: tree.Dir, isExplicit: true, isCheck: true}
	l.verifyCommand = checkCommand{script: strings.TrimSpace(l.VerifyCommand), dir: tree.Dir, isExplicit: true}
	switch {
	case l.MaxRounds < 1:
		return usageError{errors.New("--max-rounds must be at least 1")}
	case l.Timeout <= 0:
		return usageError{errors.New("--timeout must be positive, such as 90s or 20m")}
	case l.Runtime.Mode() == config.ModePlan:
		return usageError{errors.New("plan mode allows no edits and no check; choose another mode")}
	case l.checkCommand.script == "":
		check, err := tree.FindCheckCommand("")
		if noCheckErr, ok := errors.AsType[tools.NoCheckError](err); ok {
			err = errors.New(noCheckErr.Reason) // omit the error's advice, which is addressed to the model
		}
		if err != nil {
			return usageError{fmt.Errorf("%w; specify a check with --check", err)}
		}
		l.checkCommand = checkCommand{script: check.Command, dir: check.Dir, isCheck: true}
		if check.Warning != "" {
			l.emit(event.Notice{IsWarning: true, Text: check.Warning})
		}
	}
	var explicitCommands []shell.Command
	for _, command := range []checkCommand{l.checkCommand, l.verifyCommand} {
		if command.script == "" {
			continue
		} else if err := shell.ValidateScript(command.script); err != nil {
			return usageError{err}
		}
		if command.isExplicit {
			explicitCommands = append(explicitCommands, shell.Command{Script: command.script, Dir: command.dir})
		}
		switch verdict := l.evaluateCommand(command); {
		case verdict.Decision == permission.Denied:
			return usageError{fmt.Errorf("`%s` may not run. %s", command.script, verdict.Reason)}
		case verdict.Decision == permission.NeedsApproval && !command.isExplicit:
			if err := l.requestApproval(ctx, command, verdict); err != nil {
				return err
			}
		case verdict.Decision == permission.NeedsApproval && !verdict.IsSandboxed && l.Runtime.Mode() == config.ModeAuto:
			l.emit(event.Notice{IsWarning: true, Text: fmt.Sprintf("`%s` runs outside the sandbox. %s", command.script, verdict.Reason)})
		}
	}
	tree.Shell.ExposePrograms(explicitCommands...)
	return nil
}

func (l *repairLoop) evaluateCommand(command checkCommand) permission.Verdict {
	return permission.Decide(command.newIntent(), l.Runtime.Policy())
}

func (l *repairLoop) requestApproval(ctx context.Context, command checkCommand, verdict permission.Verdict) error {
	if !l.Runtime.IsInteractive {
		return usageError{fmt.Errorf("the check `%s` was detected, and needs approval; give it with --check, or add --allow run_check", command.script)}
	}
	answer, err := l.Runtime.Requests.Await(ctx, func(requestID string) {
		l.emit(event.Approval{
			RequestID: requestID, Intent: command.newIntent(), Reason: "It runs now, and after each round of this repair.",
			HighlightRanges: verdict.ApprovalSpans, SuggestedRules: verdict.SuggestedRules,
		})
	})
	if err == nil && !answer.IsAllowed {
		return newStopError("The check did not run. Specify another with --check.")
	}
	return err
}

// newInterceptor preapproves the explicit commands, denies changes to git
// history, and records each call that runs in activity.
func (l *repairLoop) newInterceptor(activity *activityLog) agent.Interceptor {
	return agent.Interceptor{BeforeRun: func(_ context.Context, call *agent.Call) error {
		intent, runAction := call.Action.Intent, call.Action.Run
		isExplicit := l.checkCommand.matchesExplicitIntent(intent) || l.verifyCommand.matchesExplicitIntent(intent)
		call.IsPreapproved = isExplicit
		call.Action.Run = func(ctx context.Context, options tools.RunOptions) (toolcall.Result, error) {
			switch intent.Effect {
			case toolcall.EffectCommand:
				activity.recordCommand(intent.Command, intent.Dir, isExplicit || call.Tool.RunsCheck)
			case toolcall.EffectWrite:
				for _, path := range intent.Paths {
					defer activity.recordEdit(path, string(loadFile(path).RawContent))
				}
			}
			return runAction(ctx, options)
		}
		return rejectHistoryChanges(intent)
	}}
}

func (c checkCommand) matchesExplicitIntent(intent toolcall.Intent) bool {
	return c.isExplicit && intent.Effect == toolcall.EffectCommand && !intent.IsUnsandboxed &&
		c.script == strings.TrimSpace(intent.Command) && c.dir == intent.Dir
}

var historyCommandPattern = lazyregexp.New(`\bgit(\s+(-[cC]\s+\S+|-\S+))*\s+(commit|push|stash|reset|rebase|merge|switch)(\s|;|$)`)

// rejectHistoryChanges denies an intent that changes git commits, branches or
// the stash. It applies in every mode, because a revert cannot undo those.
func rejectHistoryChanges(intent toolcall.Intent) error {
	if intent.Effect == toolcall.EffectCommand && historyCommandPattern().MatchString(intent.Command) {
		return agent.NewDenial("fix may not change commits, branches or the stash")
	}
	return nil
}

package team

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"gantry/agent"
	"gantry/agent/event"
	"gantry/agent/permission"
	"gantry/config"
	"gantry/tools"
	"gantry/tools/fspath"
	"gantry/tools/toolcall"
)

// evaluateUnsandboxedCommand returns the verdict on script in (unsandboxed) edit mode.
func (r *Run) evaluateUnsandboxedCommand(tool, script string) permission.Verdict {
	policy := r.Runtime.Policy()
	policy.Mode = config.ModeEdit
	return permission.Decide(toolcall.Intent{Tool: tool, Effect: toolcall.EffectCommand, Command: script, Dir: r.getProjectRoot()}, policy)
}

// checkPlanCommands fails if the policy denies plan.Setup or plan.Check, since
// no approval can override a denial.
func (r *Run) checkPlanCommands(plan Plan) error {
	for _, script := range []string{plan.SetupCommand, plan.CheckCommand} {
		if verdict := r.evaluateUnsandboxedCommand("bash", script); script != "" && verdict.Decision == permission.Denied {
			return fmt.Errorf("the plan's command `%s` may not run: %s Change it in %s", script, verdict.Reason, r.getPlanPath())
		}
	}
	return nil
}

func (r *Run) describeMissingSandbox() string {
	if err := r.Runtime.Tree.Shell.CheckSandbox(); err != nil {
		return fmt.Sprintf("The plan's commands will run unsandboxed, since %v.", err)
	}
	return ""
}

// requestCheckRules asks the user once, if there is no sandbox, for session
// rules that let all workers run the check.
func (r *Run) requestCheckRules(ctx context.Context) error {
	warning := r.describeMissingSandbox()
	if warning == "" {
		return nil
	}
	r.emitWarning("%s", warning)
	checkCommand := r.state.Plan.CheckCommand
	rules := slices.Concat(r.evaluateUnsandboxedCommand("run_check", checkCommand).SuggestedRules, r.evaluateUnsandboxedCommand("bash", checkCommand).SuggestedRules)
	slices.Sort(rules)
	if rules = slices.Compact(rules); len(rules) == 0 || r.Mode != config.ModeAuto {
		return nil
	}
	if !r.Runtime.IsInteractive {
		r.emitWarning("Workers cannot build or test without these rules; add them with --allow: %s", strings.Join(rules, ", "))
		return nil
	}
	answer, err := r.Runtime.Requests.AskQuestion(ctx, r.Emit, event.Question{
		Agent: "The team", IsConfirmation: true,
		Text: "There is no sandbox. Allow all workers to build and test, unsandboxed, for this session?\n- " + strings.Join(rules, "\n- "),
	})
	if err != nil || !answer.IsAllowed {
		return err
	}
	return r.Runtime.SessionRules.Add(rules...)
}

// checkFileAccess fails if intent accesses the user's checkout, or writes a
// team file that the task does not own.
func (w *worker) checkFileAccess(intent toolcall.Intent) error {
	if intent.Effect != toolcall.EffectWrite && intent.Effect != toolcall.EffectRead {
		return nil
	}
	for _, target := range intent.Paths {
		if name, isInside := fspath.RelativeTo(target, w.getProjectRoot()); isInside {
			return fmt.Errorf("%s is in the user's checkout. You work in a copy: use %s, which is %s", target, name, filepath.Join(w.worktree.Root, name))
		}
		if intent.Effect == toolcall.EffectRead {
			continue
		}
		if name, isInside := fspath.RelativeTo(target, w.worktree.Root); isInside {
			if err := w.checkWriteAccess(name); err != nil {
				return err
			}
		} else if fspath.IsWithin(target, w.teamDir) {
			return fmt.Errorf("%s is not in your worktree, %s", target, w.worktree.Root)
		}
	}
	return nil
}

// newOwnershipInterceptor returns an interceptor that applies checkFileAccess,
// also before Prepare, whose errors about an unowned file would mislead.
func (w *worker) newOwnershipInterceptor() agent.Interceptor {
	return agent.Interceptor{
		BeforePrepare: func(_ context.Context, call *agent.Call) error {
			var params pathParams
			_ = json.Unmarshal(call.Arguments, &params) // ignore the error: the tool reports invalid arguments
			if target, err := w.worktree.runtime.Tree.ResolvePath(params.Path); err == nil && params.Path != "" {
				if err := w.checkFileAccess(toolcall.Intent{Effect: call.Tool.Effect, Paths: []string{target}}); err != nil {
					return fmt.Errorf("refused: %w", err)
				}
			}
			return nil
		},
		BeforeRun: func(_ context.Context, call *agent.Call) error {
			if err := w.checkFileAccess(call.Action.Intent); err != nil {
				return agent.NewDenial(err.Error())
			}
			return nil
		},
	}
}

func (w *worker) checkWriteAccess(name string) error {
	if err := w.checkWritable(name); err != nil {
		return fmt.Errorf("%s %w. Work around it, or say in your report what it needs", name, err)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.task.ownsPath(name) {
		if !slices.Contains(w.task.writtenPaths, name) {
			w.task.writtenPaths = append(w.task.writtenPaths, name)
		}
		return nil
	}
	ownershipPhrase := "no task owns"
	if i := slices.IndexFunc(w.state.Tasks, func(task *taskState) bool { return task.Stage != event.TaskDone && task.ownsPath(name) }); i >= 0 {
		ownershipPhrase = "task " + w.state.Tasks[i].Name + " owns"
	}
	return fmt.Errorf("%s is not yours: %s it, and you own %s. If your task needs it, ask for it with request_file", name, ownershipPhrase, strings.Join(w.task.OwnedPatterns, ", "))
}

type pathParams struct {
	Path string `json:"path"`
}

func (w *worker) newRequestTools() []tools.Tool {
	newAction := func(target string, runRequest func(context.Context) (string, error)) *tools.Action {
		return &tools.Action{Intent: toolcall.Intent{Effect: toolcall.EffectNone, Target: target}, Run: func(ctx context.Context, _ tools.RunOptions) (toolcall.Result, error) {
			text, err := runRequest(ctx)
			return toolcall.Result{Text: text, Summary: "granted"}, err
		}}
	}
	return []tools.Tool{
		tools.Define(toolcall.Metadata{Name: "request_file", Effect: toolcall.EffectNone}, "Request write access to a file that is not yours. Granted unless a running task owns it.",
			func(_ context.Context, env *tools.Env, params pathParams) (*tools.Action, error) {
				target, err := env.ResolvePath(params.Path)
				if err != nil {
					return nil, err
				}
				name, err := cleanPath(env.RelativePath(target))
				if err != nil || isGlob(name) {
					return nil, fmt.Errorf("%.200s cannot be granted; name one file in your worktree", params.Path)
				}
				if err := w.checkWritable(name); err != nil {
					return nil, fmt.Errorf("%s %w", name, err)
				}
				return newAction(name, func(ctx context.Context) (string, error) {
					if err := w.grantFile(name); err != nil {
						return "", err
					}
					_, err := w.warnAboutCheckout(ctx, []Task{{Name: w.task.Name, OwnedPatterns: []string{name}}})
					return name + " is yours now.", err
				}), nil
			}),
		tools.Define(toolcall.Metadata{Name: "request_dependencies", Effect: toolcall.EffectNone}, "Fetch the dependencies that the manifest now lists. First add the new one to the manifest, after request_file if that is not yours.",
			func(context.Context, *tools.Env, struct{}) (*tools.Action, error) {
				if w.worktree.plan.SetupCommand == "" {
					return nil, errors.New("the plan has no setup command, so nothing can be fetched; do without, and say so in your report")
				}
				return newAction("", func(ctx context.Context) (string, error) {
					return "Ran `" + w.worktree.plan.SetupCommand + "`. Do not edit the lockfile: it is updated when you merge.", w.installDependencies(ctx)
				}), nil
			}),
	}
}

// grantFile grants name to the task, unless another active task owns it.
func (w *worker) grantFile(name string) (conflictErr error) {
	saveErr := w.updateState(func(s *runState) {
		for _, task := range s.Tasks {
			isActive := task.Stage == event.TaskRunning || task.Stage == event.TaskMerging
			if _, _, hasOverlap := findOverlap(task.listOwnedPatterns(), []string{name}); hasOverlap && task != w.task && isActive {
				conflictErr = fmt.Errorf("the running task %s owns %s; do the rest and ask again, or say in your report what it needs", task.Name, name)
				return
			}
		}
		w.task.GrantedPaths = append(w.task.GrantedPaths, name)
	})
	return errors.Join(conflictErr, saveErr)
}

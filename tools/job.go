package tools

import (
	"context"
	"fmt"
	"time"

	"gantry/tools/shell"
	"gantry/tools/textfmt"
	"gantry/tools/toolcall"
)

type jobParams struct {
	ID     int    `json:"id"`
	Action string `json:"action" enum:"output kill"`
}

// jobPollTimeout is how long a poll waits for output, to save model requests.
const jobPollTimeout = 5 * time.Second

// killWaitTimeout is how long a kill waits before it reports shell.Stopping.
const killWaitTimeout = 100 * time.Millisecond

// NewJobTool returns the tool that polls or kills a background command.
func NewJobTool() Tool {
	metadata := toolcall.Metadata{
		Name: "job", Effect: toolcall.EffectNone,
		Verb: "Job", ProgressVerb: "Checking job", IsCore: true,
	}
	return Define(metadata, "Get a job's new output, waiting briefly for it, or kill it.",
		func(_ context.Context, env *Env, params jobParams) (*Action, error) {
			script, err := env.Shell.GetJobScript(params.ID)
			if err != nil {
				return nil, err
			}
			return &Action{
				Intent: toolcall.Intent{Target: fmt.Sprintf("%s %d: %s", params.Action, params.ID, textfmt.TruncateToFirstLine(script, toolcall.MaxTargetBytes))},
				Run: func(ctx context.Context, _ RunOptions) (toolcall.Result, error) {
					return params.runJobAction(ctx, env, script)
				},
			}, nil
		})
}

func (p jobParams) runJobAction(ctx context.Context, env *Env, script string) (toolcall.Result, error) {
	var outcome shell.Outcome
	var err error
	if p.Action == "kill" {
		waitCtx, cancel := context.WithTimeout(ctx, killWaitTimeout)
		defer cancel()
		outcome, err = env.Shell.TerminateJob(waitCtx, p.ID)
	} else {
		outcome, err = env.Shell.PollJob(ctx, p.ID, jobPollTimeout)
	}
	if err != nil {
		return toolcall.Result{}, err
	}
	var note string
	switch {
	case outcome.State == shell.Stopping:
		note = fmt.Sprintf("Sent SIGTERM; SIGKILL follows unless the job exits within %v.", shell.JobKillGracePeriod)
	case outcome.State == shell.Running && outcome.Stdout.Text+outcome.Stderr.Text == "":
		note = "No new output."
	}
	result := formatCommandResult(env, shell.Command{Script: script, Dir: env.Dir}, outcome, note)
	result.IsPolling = outcome.State == shell.Running || outcome.State == shell.Stopping
	result.IsFailure = result.IsFailure && p.Action != "kill" && !result.IsPolling
	return result, nil
}

package tools

import (
	"context"

	"gantry/tools/textfmt"
	"gantry/tools/toolcall"
)

type askUserParams struct {
	Question string   `json:"question"`
	Options  []string `json:"options,omitempty"`
}

// NewAskUserTool returns the tool that asks the user a question.
func NewAskUserTool() Tool {
	metadata := toolcall.Metadata{Name: "ask_user", Effect: toolcall.EffectNone, Verb: "Ask", ProgressVerb: "Asking"}
	return Define(metadata, "Ask the user what only they can decide, and wait.", func(_ context.Context, env *Env, params askUserParams) (*Action, error) {
		return &Action{
			Intent: toolcall.Intent{Target: textfmt.TruncateToFirstLine(params.Question, toolcall.MaxTargetBytes)},
			Run: func(ctx context.Context, _ RunOptions) (toolcall.Result, error) {
				if env.AskQuestion == nil {
					return toolcall.Result{Text: "The session is non-interactive. Decide for yourself, and say what you assumed.", Summary: "non-interactive"}, nil
				}
				answer, err := env.AskQuestion(ctx, params.Question, params.Options)
				if answer == "" {
					return toolcall.Result{Text: "The user chose not to answer.", Summary: "no answer"}, err
				}
				return toolcall.Result{Text: answer, Summary: textfmt.TruncateToFirstLine(answer, toolcall.MaxTargetBytes)}, err
			},
		}, nil
	})
}

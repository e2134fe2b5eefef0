package agent

import (
	"context"
	"encoding/json"
	"fmt"

	"gantry/agent/event"
	"gantry/tools"
	"gantry/tools/toolcall"
)

// RunUserCommand runs a command typed by the user, unsandboxed, and adds its
// output to the conversation. Undo does not cover it. Its last event is Done.
func (a *Agent) RunUserCommand(ctx context.Context, command string) event.Done {
	return a.runAsTurn(ctx, func(t *turn) error {
		args, _ := json.Marshal(struct { // cannot fail for a struct of strings
			Command string `json:"command"`
		}{command})
		action, err := tools.NewBashTool().Prepare(ctx, a.env, args)
		if err != nil {
			return err
		}
		a.runtime.Redactor().Refresh(a.runtime.listCommandPaths(command)...)
		var result toolcall.Result
		action.Intent.Tool = event.UserShell
		event.ReportCall(ctx, a.emit, action.Intent, func(onOutput func(string)) (toolcall.Result, error) {
			result, err = action.Run(ctx, tools.RunOptions{OnOutput: onOutput})
			return result, err
		})
		if err == nil {
			a.emit(event.Reminder{Text: fmt.Sprintf("The user ran this command:\n$ %s\n%s", command, result.Text)})
		}
		return nil
	})
}

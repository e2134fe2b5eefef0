package event

import (
	"cmp"
	"context"
	"time"

	"gantry/tools/toolcall"
)

// ReportCall emits ToolStart, ToolOutput and ToolEnd for work that the model
// did not request, such as a check.
func ReportCall(ctx context.Context, emit func(Event), intent toolcall.Intent, runCall func(onOutput func(string)) (toolcall.Result, error)) {
	id, startTime := NewID(), time.Now()
	emit(ToolStart{ID: id, Intent: intent})
	result, err := runCall(func(text string) { emit(ToolOutput{ID: id, Text: text}) })
	if err != nil {
		result.Text, result.IsFailure = cmp.Or(result.Text, err.Error()), true
	}
	endEvent := ToolEnd{ID: id, Tool: intent.Tool, Status: Succeeded, Result: result, Duration: time.Since(startTime)}
	if ctx.Err() != nil {
		endEvent.Status = Canceled
	} else if result.IsFailure {
		endEvent.Status = Failed
	}
	emit(endEvent)
}

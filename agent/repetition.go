package agent

import (
	"crypto/sha256"
	"encoding/json/jsontext"
	"fmt"

	"gantry/agent/event"
	"gantry/agent/message"
)

const (
	repeatsBeforeWarning = 2
	repeatsBeforeStop    = 6
	repetitionReminder   = "You are repeating calls and getting the same results. Doing so again will not help: try another way, or tell the user what blocks you."
)

// repetitionDetector detects cycles of tool calls, of any length.
type repetitionDetector struct {
	seenDigests map[[sha256.Size]byte]bool
	repeatCount int
}

// recordStep records a step's calls and results. It returns the number of
// consecutive steps that only repeated earlier call and result pairs.
func (r *repetitionDetector) recordStep(calls []message.Call, results []event.ToolEnd) int {
	if r.seenDigests == nil {
		r.seenDigests = map[[sha256.Size]byte]bool{}
	}
	r.repeatCount++
	for i, call := range calls {
		digest := sha256.Sum256(fmt.Appendf(nil, "%s\x00%s\x00%s", call.Name, canonicalizeArguments(call.Arguments), results[i].Result.Text))
		if results[i].Result.IsPolling || !r.seenDigests[digest] {
			r.repeatCount = 0
		}
		r.seenDigests[digest] = true
	}
	return r.repeatCount
}

// canonicalizeArguments normalizes the whitespace and key order of valid JSON.
func canonicalizeArguments(arguments string) []byte {
	value := jsontext.Value(arguments)
	_ = value.Format(jsontext.ReorderRawObjects(true)) // invalid JSON stays unchanged
	return value
}

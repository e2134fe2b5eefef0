package cli_test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"gantry/agent/event"
	"gantry/agent/llm"
	"gantry/agent/message"
	"gantry/agent/mockmodel"
	"gantry/ui/e2etest"
)

// scriptMultiStepTurn scripts a four-step turn that streams text, writes files,
// runs a command and reads files. The prompt "resume" gets an immediate answer.
func scriptMultiStepTurn(req llm.Request) mockmodel.Step {
	if mockmodel.GetLastMessageText(req) == "resume" {
		return mockmodel.NewTextStep("resumed")
	}
	step := mockmodel.Step{Reasoning: "Thinking it over.", Text: fmt.Sprint("Step ", len(req.Messages), " has some text."), ChunkInterval: 200 * time.Microsecond}
	switch len(req.Messages) {
	case 1:
		step.Calls = []mockmodel.Call{mockmodel.NewCall("write_file", "path", "a", "content", "one\n"), mockmodel.NewCall("bash", "command", "echo ran >> runs; sleep 0.003")}
	case 4:
		step.Calls = []mockmodel.Call{mockmodel.NewCall("read_file", "path", "a"), mockmodel.NewCall("search_files", "query", "one"), mockmodel.NewCall("list_files")}
	case 8:
		step.Calls = []mockmodel.Call{mockmodel.NewCall("replace_in_file", "path", "a", "oldText", "one", "newText", "two")}
	}
	return step
}

func TestKilledTurnResumesWithAllCompletedMessages(t *testing.T) {
	const killCount, eventsPerTurn = 200, 28
	if testing.Short() {
		t.Skip("it starts the program 400 times")
	}
	for seed := range uint64(killCount) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			rng, model := rand.New(rand.NewPCG(seed, 0)), &mockmodel.Model{Script: scriptMultiStepTurn, ContextWindow: 100_000}
			newCommand := newCommandFactory(t, model)
			cmd := newCommand("run", "--json", "--mode", "yolo", "work")
			completedMessages := killAfterEvents(t, cmd, 2+rng.IntN(eventsPerTurn), time.Duration(rng.IntN(3000))*time.Microsecond)
			runLogBeforeResume, _ := os.ReadFile(cmd.Dir + "/runs")

			// The mock server rejects a request with unmatched tool calls and results.
			if out, err := newCommand("run", "--continue", "--mode", "yolo", "resume").CombinedOutput(); err != nil {
				t.Fatalf("%v: %s", err, out)
			}
			requests := model.Requests()
			i := slices.IndexFunc(requests, func(req llm.Request) bool { return mockmodel.GetLastMessageText(req) == "resume" })
			for _, text := range completedMessages {
				if !slices.ContainsFunc(requests[i].Messages, func(m *message.Message) bool { return m.Text == text }) {
					t.Errorf("the resumed conversation does not contain %q", text)
				}
			}
			if runLogAfterResume, _ := os.ReadFile(cmd.Dir + "/runs"); len(runLogBeforeResume) > 0 && !bytes.Equal(runLogBeforeResume, runLogAfterResume) {
				t.Errorf("the command ran again: %q", runLogAfterResume)
			}
		})
	}
}

// killAfterEvents starts cmd, waits for eventCount events and then for delay,
// and kills it. It returns the texts of the messages that cmd reported as
// complete.
func killAfterEvents(t *testing.T, cmd *exec.Cmd, eventCount int, delay time.Duration) (completedMessages []string) {
	stdout, err := cmd.StdoutPipe()
	assertNoError(t, err)
	assertNoError(t, cmd.Start())
	for lineScanner, n := bufio.NewScanner(stdout), 1; lineScanner.Scan(); n++ {
		if n == eventCount {
			time.Sleep(delay)
			_ = cmd.Process.Kill() // fails only if the process has already exited
		}
		switch e, _ := event.Unmarshal(lineScanner.Bytes()); e := e.(type) {
		case event.Prompt:
			completedMessages = append(completedMessages, e.Text)
		case event.Reply:
			completedMessages = append(completedMessages, e.Message.Text)
		case event.ToolEnd:
			completedMessages = append(completedMessages, e.Result.Text)
		}
	}
	_ = cmd.Wait() // returns an error after the kill
	return completedMessages
}

func TestRequestPrefixIsByteIdenticalAcrossResume(t *testing.T) {
	type requestBody struct {
		Tools    json.RawMessage
		Messages []json.RawMessage
	}
	var mu sync.Mutex
	var bodies []requestBody
	model := &mockmodel.Model{Script: scriptMultiStepTurn, ContextWindow: 100_000}
	newCommand := newCommandFactory(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		data, _ := io.ReadAll(r.Body)
		var b requestBody
		if json.Unmarshal(data, &b) == nil {
			mu.Lock()
			bodies = append(bodies, b)
			mu.Unlock()
		}
		r.Body = io.NopCloser(bytes.NewReader(data))
		model.ServeHTTP(w, r)
	}))
	for _, args := range []string{"run --mode yolo <work>&é", "run --continue --mode plan resume", "run --continue resume"} {
		if out, err := newCommand(strings.Fields(args)...).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
	}
	if len(bodies) != 6 {
		t.Fatalf("the model received %d requests, expected 6", len(bodies))
	}
	for i, currentBody := range bodies[1:] {
		isEqual := func(a, b json.RawMessage) bool { return bytes.Equal(a, b) }
		if previousBody := bodies[i]; !isEqual(previousBody.Tools, currentBody.Tools) || !slices.EqualFunc(previousBody.Messages, currentBody.Messages[:len(previousBody.Messages)], isEqual) {
			t.Errorf("request %d does not have the previous request as its prefix:\n%s\n%s", i+2, previousBody.Messages, currentBody.Messages)
		}
	}
}

func TestLongSessionLoadsFullyBeforeNextPrompt(t *testing.T) {
	model := &mockmodel.Model{Script: func(req llm.Request) mockmodel.Step {
		return mockmodel.NewTextStep(fmt.Sprint("Answer to ", len(req.Messages), "."))
	}}
	newCommand := newCommandFactory(t, model)
	for _, args := range []string{"run --agent poet", "run --continue"} {
		cmd := newCommand(strings.Fields(args)...)
		cmd.Stdin = strings.NewReader(strings.Repeat("A long prompt.\n", 100_000))
		assertNoError(t, cmd.Run())
	}
	terminal, err := e2etest.StartTerminal(newCommand("--continue", "next"), 80, 24)
	assertNoError(t, err)
	defer terminal.Close()
	assertNoError(t, terminal.WaitUntil("the answer", func() bool { return strings.Contains(terminal.Text(), "Answer to 5.") }))
	if screen := terminal.Text(); !strings.Contains(screen, "agent poet") {
		t.Errorf("the resumed session does not use agent poet:\n%s", screen)
	}
}

package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/charmbracelet/x/term"
	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"gantry/agent/app"
	"gantry/agent/event"
)

func (l *launcher) newRunCommand() *cobra.Command {
	var isJSONOutput bool
	command := &cobra.Command{
		Use:   "run [PROMPT]",
		Short: "Run one turn non-interactively",
		Long: "Run one turn non-interactively. Piped input is appended to the prompt. The final answer goes to\n" +
			"stdout and progress to stderr. A call that needs approval is refused, and the exit status is then 4.",
		Example: "  git diff | gantry run 'Review this change'\n  gantry run --mode edit --allow run_check 'Fix the failing test'",
		RunE: func(command *cobra.Command, args []string) error {
			// Open a session first, so configuration errors do not wait for stdin's EOF.
			return l.withSession(command.Context(), app.SessionOptions{}, func(ctx context.Context, session *app.Session) error {
				return l.runPrompt(ctx, session, strings.Join(args, " "), isJSONOutput)
			})
		},
	}
	command.Flags().BoolVar(&isJSONOutput, "json", false, "print one JSON event per line")
	return command
}

// runPrompt runs one turn with text and the piped input. It resumes a stored
// session only after reading a non-empty prompt: the upstream process of a
// pipeline may have that session locked, and opening it then would fork it.
func (l *launcher) runPrompt(ctx context.Context, session *app.Session, text string, isJSONOutput bool) error {
	pipedText, err := readPipedInput(ctx)
	if err != nil {
		return err
	} else if strings.TrimSpace(text) == "" && strings.TrimSpace(pipedText) == "" {
		return newUsageError("there is no prompt; pass one as an argument, or pipe it in")
	}
	if l.resumeOptions.ShouldResumeLatest || l.resumeOptions.ResumeID != "" {
		session, err = session.Workspace().NewSession(ctx, l.resumeOptions)
		if err != nil {
			return exitError{exitUsage, err}
		}
		defer session.Close()
	}
	return runTurn(session, app.Message{Text: text, LiteralText: pipedText}, isJSONOutput)
}

func runTurn(session *app.Session, prompt app.Message, isJSONOutput bool) error {
	printEvent := newTextPrinter(session).printEvent
	if isJSONOutput {
		printEvent = func(e event.Event) { printJSONEvent(session, e) }
		status := session.Status()
		printEvent(startEvent{status.SessionID, status.Model.Name})
	}
	session.Start()
	session.Prompt(prompt)
	doneEvent := consumeEvents(session, printEvent)
	if isJSONOutput || doneEvent.Outcome != event.Answered && doneEvent.Outcome != event.Truncated {
		return convertOutcome(doneEvent)
	}
	answer := session.Workspace().Redactor().RedactKnownValues([]byte(strings.Trim(doneEvent.Answer, "\n")))
	return cmp.Or(printStdout(string(answer)), convertOutcome(doneEvent))
}

// maxPipedBytes limits piped input to several times the largest context window.
const maxPipedBytes = 16 << 20

// readPipedInput returns stdin as UTF-8, or "" if it is a terminal.
func readPipedInput(ctx context.Context) (string, error) {
	if term.IsTerminal(os.Stdin.Fd()) {
		return "", nil
	}
	var input strings.Builder
	readErr := make(chan error, 1)
	go func() {
		_, err := io.Copy(&input, io.LimitReader(transform.NewReader(os.Stdin, unicode.BOMOverride(unicode.UTF8.NewDecoder())), maxPipedBytes+1))
		readErr <- err
	}()
	hintTimer := time.AfterFunc(3*time.Second, func() { printStderr("Waiting for the piped input to end; add </dev/null if there is none.") })
	defer hintTimer.Stop()
	select {
	case <-ctx.Done():
		return "", ctx.Err()
	case err := <-readErr:
		switch {
		case err != nil:
			return "", fmt.Errorf("reading the piped input: %w", err)
		case input.Len() > maxPipedBytes:
			return "", newUsageError("the piped input is over %d MB; save it to a file, and name that in the prompt", maxPipedBytes>>20)
		case strings.ContainsRune(input.String(), 0):
			return "", newUsageError("the piped input is not text; save it to a file, and mention that as @FILE")
		}
		return input.String(), nil
	}
}

// startEvent is the first line of the --json output.
type startEvent struct {
	Session string `json:"session"`
	Model   string `json:"model"`
}

func (startEvent) Kind() string { return "start" }

// printJSONEvent prints e as a JSON line if its type is documented for --json.
// It cancels the turn if the write fails, as when stdout is closed.
func printJSONEvent(session *app.Session, e event.Event) {
	switch e.(type) {
	case startEvent, event.Prompt, event.Text, event.Reasoning, event.Retry, event.Reply, event.ToolStart, event.ToolOutput, event.ToolEnd,
		event.Usage, event.Notice, event.Reminder, event.Activity, event.Compaction, event.Nested, event.Done:
		line, err := event.MarshalRedacted(e, session.Workspace().Redactor())
		if err == nil {
			_, err = os.Stdout.Write(line)
		}
		if err != nil {
			session.Cancel()
		}
	}
}

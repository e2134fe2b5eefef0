package team

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"gantry/agent/agenttest"
	"gantry/agent/event"
	"gantry/agent/llm"
	"gantry/agent/message"
	"gantry/agent/mockmodel"
	"gantry/config"
	"gantry/tools/git/gittest"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "300")
	os.Exit(m.Run())
}

// teamFixture is a repository and a mock model with steps for each task.
type teamFixture struct {
	*gittest.Repo
	t            *testing.T
	home         string
	model        *mockmodel.Model
	scaffoldStep mockmodel.Step
	// scaffoldReplies, if set, are the responses to the first scaffold requests.
	scaffoldReplies []mockmodel.Step
	stepsByTask     map[string][]mockmodel.Step
	// beforeRequest is called before each model request of a worker, and may block.
	beforeRequest func(taskName string, stepIndex int)
	// onEvent is called with each event, on a new goroutine.
	onEvent           func(*Run, event.Event)
	configureSettings func(*config.Settings)
	environment       map[string]string

	mu          sync.Mutex
	noticeText  string
	historyText string
}

func newTeamFixture(t *testing.T, files ...string) *teamFixture {
	f := &teamFixture{Repo: gittest.NewRepo(t, files...), t: t, home: t.TempDir(), scaffoldStep: mockmodel.NewTextStep("[]")}
	f.model = &mockmodel.Model{Script: f.selectNextStep, ContextWindow: 200_000}
	return f
}

func getTaskName(req llm.Request) string {
	line, _, _ := strings.Cut(req.Messages[0].Text, "\n")
	if task, ok := strings.CutPrefix(line, "Task: "); ok {
		return task
	}
	return ""
}

func (f *teamFixture) selectNextStep(req llm.Request) mockmodel.Step {
	taskName, stepIndex := getTaskName(req), 0
	if taskName == "" && len(f.scaffoldReplies) > 0 {
		reply := f.scaffoldReplies[0]
		f.scaffoldReplies = f.scaffoldReplies[1:]
		return reply
	} else if taskName == "" {
		return f.scaffoldStep
	}
	for _, entry := range req.Messages {
		if entry.Role == message.Assistant {
			stepIndex++
		}
	}
	if f.beforeRequest != nil {
		f.beforeRequest(taskName, stepIndex)
	}
	if stepIndex < len(f.stepsByTask[taskName]) {
		return f.stepsByTask[taskName][stepIndex]
	}
	return finishStep
}

var finishStep = mockmodel.NewTextStep("Finished.")

func newWriteFileStep(path, content string) mockmodel.Step {
	return mockmodel.NewCallStep("write_file", "path", path, "content", content)
}

func newBashStep(command string) mockmodel.Step {
	return mockmodel.NewCallStep("bash", "command", command)
}

// formatPlan returns a plan file with the YAML lines commands, and with tasks,
// each of the form "name: OWNS... < AFTER...".
func formatPlan(commands string, tasks ...string) string {
	text := "---\n" + commands + "\ntasks:\n"
	for _, task := range tasks {
		name, definition, _ := strings.Cut(task, ":")
		ownedPatterns, dependencies, _ := strings.Cut(definition, "<")
		text += fmt.Sprintf("  - {name: %s, description: Do it., owns: ['%s'], after: [%s]}\n",
			name, strings.Join(strings.Fields(ownedPatterns), "', '"), strings.Join(strings.Fields(dependencies), ", "))
	}
	return text + "---\n# Architecture\n"
}

// mustRun runs plan, or resumes if plan is empty. It is interactive if
// f.onEvent is set.
func (f *teamFixture) mustRun(plan string, expected event.Outcome) event.Done {
	f.t.Helper()
	setup := agenttest.NewSetup(f.t, f.home, f.Dir)
	setup.IsInteractive = f.onEvent != nil
	getenv := setup.Getenv
	setup.Getenv = func(name string) string { return cmp.Or(f.environment[name], getenv(name)) }
	if f.configureSettings != nil {
		f.configureSettings(&setup.Settings.Settings)
	}
	runtime := agenttest.NewRuntime(f.t, setup)
	var run *Run
	var handlerGroup sync.WaitGroup
	defer handlerGroup.Wait()
	options := Options{Runtime: runtime, ResumeCommand: "`gantry team --continue`", Model: f.model, WorkerCount: 8, Mode: config.ModeYolo, ShouldAutoApprove: f.onEvent == nil, ShouldResume: plan == "", Emit: func(e event.Event) {
		if notice, ok := event.Unwrap(e).(event.Notice); ok {
			f.mu.Lock()
			defer f.mu.Unlock()
			f.noticeText += notice.Text + "\n"
		}
		if history, ok := e.(event.TeamHistory); ok {
			f.historyText += fmt.Sprintln(history)
		}
		if f.onEvent != nil {
			handlerGroup.Go(func() { f.onEvent(run, e) })
		}
	}}
	if plan != "" {
		options.PlanFile = filepath.Join(f.home, "plan.md")
		f.AssertNoError(os.WriteFile(options.PlanFile, []byte(plan), 0o600))
	}
	if f.configureSettings != nil && setup.Settings.Mode == "auto" {
		options.Mode = config.ModeAuto
	}
	var err error
	run, err = Open(options)
	f.AssertNoError(err)
	defer run.Close()
	done := run.Execute(context.Background())
	if done.Outcome != expected {
		f.t.Fatalf("outcome is %s, expected %s: %s%s\n%s", done.Outcome, expected, done.Answer, done.Cause, f.noticeText)
	}
	return done
}

// getTaskMessages concatenates the messages sent to the workers of taskName.
func (f *teamFixture) getTaskMessages(taskName string) (text string) {
	for _, req := range f.model.Requests() {
		if getTaskName(req) == taskName {
			text += mockmodel.GetLastMessageText(req) + "\n"
		}
	}
	return text
}

func (f *teamFixture) assertContains(text string, parts ...string) {
	f.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			f.t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

func (f *teamFixture) assertOmits(text string, parts ...string) {
	f.t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			f.t.Errorf("unexpected %q in:\n%s", part, text)
		}
	}
}

// readRunFile returns the content of the one file that pattern matches in the run's directory.
func (f *teamFixture) readRunFile(pattern string) string {
	f.t.Helper()
	matches, _ := filepath.Glob(f.home + "/.local/state/gantry/projects/*/team/*/" + pattern)
	if len(matches) != 1 {
		f.t.Fatalf("%s matches %q, expected one file", pattern, matches)
	}
	data, err := os.ReadFile(matches[0])
	f.AssertNoError(err)
	return string(data)
}

func (f *teamFixture) assertEqual(actual, expected string) {
	f.t.Helper()
	if actual = strings.TrimSpace(actual); actual != expected {
		f.t.Errorf("actual:\n%s\nexpected:\n%s", actual, expected)
	}
}

func (f *teamFixture) assertCleanedUp() {
	f.t.Helper()
	f.assertEqual(f.MustRunGit("for-each-ref", "refs/heads/gantry"), "")
	if worktreeList := f.MustRunGit("worktree", "list"); strings.Contains(strings.TrimSpace(worktreeList), "\n") {
		f.t.Errorf("worktrees were not removed:\n%s", worktreeList)
	}
}

func (f *teamFixture) getIntegrationBranch() string {
	return strings.TrimSpace(f.MustRunGit("for-each-ref", "--format=%(refname:short)", "refs/heads/gantry/*/trunk"))
}

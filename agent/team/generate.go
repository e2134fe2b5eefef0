package team

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"gantry/agent"
	"gantry/agent/event"
	"gantry/agent/llm"
	"gantry/prompts"
	"gantry/tools/lazyregexp"
	"gantry/tools/walk"
)

const maxDesignAttempts = 4

// designPlan runs a read-only agent until it returns a valid plan.
func (r *Run) designPlan(ctx context.Context) error {
	designer := r.Runtime.NewAgent(agent.Options{
		Name: "designer", Label: "designer", Model: r.Model, Emit: r.Emit, ShouldSkipCheckReminder: true,
		Definition: &prompts.Agent{Name: "designer", Body: prompts.BuiltinText("team-design"), Tools: []string{"list_files", "read_file", "search_files"}},
	})
	prompt := agent.Input{Text: "Goal: " + cmp.Or(r.state.Goal, "as in the plan"), Attachments: r.describeProjectFiles(ctx)}
	if checkCommand := r.Runtime.Settings.Check; checkCommand != "" {
		prompt.Attachments += "The project's check is: " + checkCommand + "\n"
	}
	if r.state.Comments != "" {
		text, _ := readPlanFile(r.getPlanPath()) // ignore a read error: the model then generates a new version
		prompt.Attachments += "\nYour last plan:\n\n" + text
		prompt.Text += "\n\nGive the whole plan again, changed as I ask.\n\n" + r.state.Comments
	}
	for attemptNumber := 1; ; attemptNumber++ {
		done := designer.RunTurn(ctx, prompt)
		if done.Outcome != event.Answered {
			return event.StopError{Outcome: done.Outcome, Cause: done.Cause}
		}
		text := extractPlan(done.Answer)
		plan, err := r.parseWritablePlan(text)
		switch {
		case err == nil:
			defer r.emitStatus()
			return r.savePlanDraft(plan, text)
		case attemptNumber == maxDesignAttempts:
			return fmt.Errorf("the model returned no valid plan in %d attempts; write one for --plan, or try another model:\n%w", attemptNumber, err)
		}
		r.emitWarning("Asking the model to correct the plan: %v", err)
		prompt = agent.Input{Text: fmt.Sprintf("That plan has errors:\n%v\n\nAnswer with the whole plan again, corrected.", err)}
	}
}

func (r *Run) savePlanDraft(plan Plan, text string) error {
	r.state.Plan, r.state.Phase = plan, event.TeamScaffolding
	if r.state.PlanName == "" {
		r.state.PlanName = r.choosePlanName()
	}
	if err := (fileContents{r.state.PlanName: text}).writeFiles(r.getRunPath(draftDir)); err != nil {
		return err
	}
	return writeJSONFile(r.getStatePath(), r.state)
}

// choosePlanName returns a plan path that does not exist and that no task owns.
func (r *Run) choosePlanName() string {
	directory := "docs/"
	if info, err := os.Lstat(filepath.Join(r.getProjectRoot(), "docs")); err == nil && !info.IsDir() {
		directory = ""
	}
	for n, name := 2, directory+"PLAN.md"; ; n, name = n+1, fmt.Sprintf("%sPLAN-%d.md", directory, n) {
		isOwned := slices.ContainsFunc(r.state.Plan.Tasks, func(t Task) bool {
			return slices.ContainsFunc(t.OwnedPatterns, func(pattern string) bool { return strings.EqualFold(pattern, name) })
		})
		if !isOwned && checkPathAvailable(r.getProjectRoot(), name) == nil {
			return name
		}
	}
}

// describeProjectFiles lists the project's files, shallowest first.
func (r *Run) describeProjectFiles(ctx context.Context) string {
	const maxWalkedFiles, maxListedFiles = 20_000, 300
	names := walk.ListFiles(ctx, r.getProjectRoot(), maxWalkedFiles, nil)
	if len(names) == 0 {
		return "The project directory is empty.\n"
	}
	slices.SortStableFunc(names, func(a, b string) int { return strings.Count(a, "/") - strings.Count(b, "/") })
	if len(names) > maxListedFiles {
		names = append(names[:maxListedFiles], "(and more)")
	}
	return fmt.Sprintf("The project is %s, and already has these files:\n%s\n", r.getProjectRoot(), strings.Join(names, "\n"))
}

func (r *Run) parseWritablePlan(text string) (Plan, error) {
	plan, err := parsePlan(text, r.Runtime.Settings.Check)
	if err != nil {
		return plan, err
	}
	var problems []error
	for _, task := range plan.Tasks {
		for _, pattern := range task.OwnedPatterns {
			if err := r.checkWritable(pattern); err != nil && len(problems) < maxPlanErrors {
				problems = append(problems, fmt.Errorf("task %s: %s %w; remove it from `owns`, or run a team in the submodule", task.Name, pattern, err))
			}
		}
	}
	return plan, errors.Join(problems...)
}

const maxScaffoldFiles = 1000

type scaffoldFile struct {
	Path    string `json:"path"`
	Content string `json:"content"`
}

var arrayStartPattern = lazyregexp.New(`\[\s*\{\s*"|(?m:^\s*\[\s*\]\s*$)`)

// parseScaffold decodes the JSON array in answer, ignoring surrounding text.
func parseScaffold(answer string) (files []scaffoldFile, err error) {
	match := arrayStartPattern().FindStringIndex(answer)
	if match == nil {
		return nil, errors.New("the response contains no JSON array")
	}
	if err := json.NewDecoder(strings.NewReader(answer[match[0]:])).Decode(&files); err != nil {
		return nil, fmt.Errorf("the response is invalid JSON: %w", err)
	}
	if len(files) > maxScaffoldFiles {
		return nil, fmt.Errorf("the response has more than %d files", maxScaffoldFiles)
	}
	return files, nil
}

func (r *Run) warnAboutScaffold(format string, args ...any) {
	text := r.redactText(fmt.Sprintf(format, args...))
	r.scaffoldWarnings = append(r.scaffoldWarnings, text)
	r.emitWarning("%s", text)
}

func (r *Run) generateScaffold(ctx context.Context) error {
	if err := r.Runtime.Budget.Check(r.Model.Info()); err != nil {
		return event.StopError{Outcome: event.CostLimit, Cause: err.Error()}
	}
	files, err := r.requestScaffold(ctx)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	r.scaffoldWarnings = nil
	switch {
	case err != nil && r.state.Comments != "":
		r.warnAboutScaffold("The scaffold is unchanged, and does not reflect your comments: %v", err)
	case err != nil:
		r.warnAboutScaffold("Continuing without a scaffold: %v", err)
	default:
		scaffold := r.filterScaffold(files)
		for name, content := range buildPlaceholders(r.state.Plan, scaffold, r.getProjectRoot()) {
			if r.checkScaffoldPath(name, scaffold) == nil {
				scaffold[name] = content
			}
		}
		if err := r.replaceScaffold(scaffold); err != nil {
			return err
		}
	}
	return r.updateState(func(s *runState) { s.Phase, s.Comments = event.TeamApproving, "" })
}

func (r *Run) requestScaffold(ctx context.Context) ([]scaffoldFile, error) {
	text, err := readPlanFile(r.getPlanPath())
	if err != nil {
		return nil, err
	}
	requestText := "The plan:\n\n" + text + "\n" + r.describeProjectFiles(ctx)
	if comments := r.state.Comments; comments != "" {
		oldDraft, _ := r.readDraft() // ignore a read error: the model then generates a new version
		requestText += "\nYour last scaffold:\n"
		delete(oldDraft, r.state.PlanName)
		for _, name := range slices.Sorted(maps.Keys(oldDraft)) {
			requestText += fmt.Sprintf("<file path=%q>\n%s</file>\n", name, oldDraft[name])
		}
		requestText += "\nGive all of it again, changed as the user asks.\n\n" + comments
	}
	byteCount := 0
	reply, err := r.Runtime.RequestCompletion(ctx, r.Model, prompts.BuiltinText("team-scaffold"), requestText, func(delta llm.Delta) {
		byteCount += len(delta.Text)
		if byteCount >= 1000 {
			r.Emit(event.Activity{Label: fmt.Sprintf("Writing the scaffold, %d kB", byteCount/1000)})
		}
	})
	r.Emit(event.Usage{Usage: reply.Usage})
	if err != nil {
		return nil, err
	}
	return parseScaffold(reply.Message.Text)
}

func (r *Run) filterScaffold(files []scaffoldFile) fileContents {
	scaffold := fileContents{}
	for _, file := range files {
		name, err := cleanPath(file.Path)
		if err == nil {
			err = r.checkScaffoldPath(name, scaffold)
		}
		if err != nil {
			r.warnAboutScaffold("Dropped %.200q from the scaffold: it %v.", file.Path, err)
			continue
		}
		scaffold[name] = file.Content
	}
	return scaffold
}

// checkScaffoldPath fails if name exists or overlaps scaffold or the plan.
func (r *Run) checkScaffoldPath(name string, scaffold fileContents) error {
	for otherName := range scaffold {
		if otherName != name && hasPatternOverlap(strings.ToLower(otherName), strings.ToLower(name)) {
			return errors.New("collides with " + otherName)
		}
	}
	if hasPatternOverlap(r.state.PlanName, name) {
		return errors.New("conflicts with the plan file")
	}
	return cmp.Or(r.checkWritable(name), checkPathAvailable(r.getProjectRoot(), name))
}

// checkPathAvailable fails if name exists or an ancestor is not a directory.
func checkPathAvailable(root, name string) error {
	for ancestor := name; ancestor != "."; ancestor = path.Dir(ancestor) {
		switch info, err := os.Lstat(filepath.Join(root, ancestor)); {
		case err != nil:
		case ancestor == name:
			return errors.New("already exists")
		case !info.IsDir():
			return fmt.Errorf("is below %s, which is a file or a symbolic link", ancestor)
		}
	}
	return nil
}

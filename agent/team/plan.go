package team

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/adrg/frontmatter"
	"go.yaml.in/yaml/v4"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"gantry/tools/lazyregexp"
	"gantry/tools/shell"
)

const (
	maxPlanBytes  = 1 << 20
	maxTasks      = 200
	maxPatterns   = 2000 // ownership patterns, summed over all tasks
	maxPlanErrors = 20   // validation errors in one report
)

// Plan is a parsed plan file.
type Plan struct {
	SetupCommand string `json:"setup,omitempty" yaml:"setup"`
	CheckCommand string `json:"check" yaml:"check"`
	Tasks        []Task `json:"tasks" yaml:"tasks"`
	Architecture string `json:"architecture" yaml:"-"`
}

// Task is the unit of work of one worker.
type Task struct {
	Name          string     `json:"name" yaml:"name"`
	Description   string     `json:"description" yaml:"description"`
	OwnedPatterns stringList `json:"owns" yaml:"owns"`
	Dependencies  stringList `json:"after,omitempty" yaml:"after"`
}

// stringList decodes from a YAML sequence or a single scalar.
type stringList []string

func (l *stringList) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		*l = stringList{node.Value}
		return nil
	}
	return node.Decode((*[]string)(l))
}

// readPlanFile returns the file's text as UTF-8 with LF line endings.
func readPlanFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(unicode.UTF8.NewDecoder())), maxPlanBytes+1))
	return strings.ReplaceAll(string(data), "\r\n", "\n"), err
}

var (
	// unquotedDescriptionPattern matches a description that YAML needs quoted.
	unquotedDescriptionPattern = lazyregexp.New("(?m)^([ -]*description: +)([`*@].*|[^\"'|>\\s].*: .*)$")
	planStartPattern           = lazyregexp.New("(?m)^(?:(`{3,}|~{3,}).*\n\\s*)?(---[ \t]*\n(?:\\s*#.*\n)*\\s*(?:setup|check|tasks):)")
	taskNamePattern            = lazyregexp.New(`^[\pL\pN]+([._-]+[\pL\pN]+)*$`)
)

// extractPlan strips the surrounding text and code fence from a model's answer.
func extractPlan(answer string) string {
	answer = strings.ReplaceAll(answer, "\r\n", "\n")
	if match := planStartPattern().FindStringSubmatchIndex(answer); match != nil {
		fence := answer[max(match[2], 0):max(match[3], 0)]
		answer = answer[match[4]:]
		// The fence may enclose the whole plan or only its frontmatter.
		if header, body, ok := strings.Cut(answer, "\n---\n"+fence+"\n"); fence != "" && ok {
			answer = header + "\n---\n" + body
		} else if fenceIndex := strings.LastIndex(answer, "\n"+fence); fence != "" && fenceIndex >= 0 {
			answer = answer[:fenceIndex]
		}
	}
	return strings.TrimSpace(answer) + "\n"
}

// parsePlan parses and validates text. The error has one line per problem.
func parsePlan(text, defaultCheckCommand string) (Plan, error) {
	if len(text) > maxPlanBytes {
		return Plan{}, fmt.Errorf("the plan is larger than %d MB; shorten it", maxPlanBytes>>20)
	}
	plan := Plan{CheckCommand: defaultCheckCommand}
	body, err := frontmatter.MustParse(strings.NewReader(text), nil, frontmatter.NewFormat("---", "---", func(header []byte, _ any) error {
		return decodeFrontmatter(header, &plan)
	}))
	switch {
	case errors.Is(err, frontmatter.ErrNotFound):
		return plan, errors.New("the plan must start with YAML between two lines of ---, which gives `check` and `tasks`")
	case err != nil:
		return plan, err
	}
	plan.Architecture, plan.SetupCommand, plan.CheckCommand = strings.TrimSpace(string(body)), strings.TrimSpace(plan.SetupCommand), strings.TrimSpace(plan.CheckCommand)
	problems := plan.validateTasks()
	return plan, errors.Join(problems[:min(len(problems), maxPlanErrors)]...)
}

// validateTasks returns the plan's errors, and cleans each Owns in place.
func (p *Plan) validateTasks() (problems []error) {
	addProblem := func(format string, args ...any) { problems = append(problems, fmt.Errorf(format, args...)) }
	if err := shell.ValidateScript(p.CheckCommand); err != nil {
		addProblem("`check` must be the command that builds and tests the project: %w", err)
	}
	if len(p.Tasks) == 0 || len(p.Tasks) > maxTasks {
		addProblem("there must be from 1 to %d tasks, and there are %d", maxTasks, len(p.Tasks))
		return problems
	}
	usedNames, patternCount := map[string]bool{}, 0
	for _, task := range p.Tasks {
		if !taskNamePattern().MatchString(task.Name) || len(task.Name) > 64 || strings.Contains(task.Name, "..") || strings.HasSuffix(task.Name, ".lock") {
			addProblem("the task name %.70q must be up to 64 letters and digits, with - or _ between them", task.Name)
		} else if usedNames[strings.ToLower(task.Name)] {
			addProblem("the name %s is a duplicate: each task needs its own", task.Name)
		}
		usedNames[strings.ToLower(task.Name)] = true
		if len(task.OwnedPatterns) == 0 {
			addProblem("task %s owns no file; list its files under `owns`", task.Name)
		}
		for i, pattern := range task.OwnedPatterns {
			cleanedPattern, err := cleanPattern(pattern)
			if err != nil {
				addProblem("task %s owns %.200q, which %w", task.Name, pattern, err)
			}
			task.OwnedPatterns[i] = cleanedPattern
			patternCount += len(expandBraces(cleanedPattern))
		}
		for _, name := range task.Dependencies {
			if p.findTaskIndex(name) < 0 {
				addProblem("task %s comes after %.70q, and there is no such task", task.Name, name)
			}
		}
	}
	if patternCount > maxPatterns {
		addProblem("the tasks own more than %d paths; use globs", maxPatterns)
	}
	if len(problems) > 0 {
		return problems
	}
	return p.validateDependencies()
}

// validateDependencies rejects cycles, and files shared by concurrent tasks.
func (p *Plan) validateDependencies() (problems []error) {
	dependencies := make([]map[string]bool, len(p.Tasks))
	for i, task := range p.Tasks {
		dependencies[i] = p.collectDependencies(task.Dependencies)
		if dependencies[i][task.Name] {
			return []error{fmt.Errorf("there is a cycle: task %s waits for itself, through `after: [%s]`", task.Name, strings.Join(task.Dependencies, ", "))}
		}
	}
	for i, a := range p.Tasks {
		for j, b := range p.Tasks[:i] {
			if dependencies[i][b.Name] || dependencies[j][a.Name] {
				continue
			}
			if patternB, patternA, hasOverlap := findOverlap(b.OwnedPatterns, a.OwnedPatterns); hasOverlap {
				problems = append(problems, fmt.Errorf("a file has two owners: %s owns %s and %s owns %s; give it to one, or put one task `after` the other", b.Name, patternB, a.Name, patternA))
			}
		}
	}
	return problems
}

func (p *Plan) findTaskIndex(name string) int {
	return slices.IndexFunc(p.Tasks, func(task Task) bool { return task.Name == name })
}

// collectDependencies returns names and their transitive dependencies.
func (p *Plan) collectDependencies(names []string) map[string]bool {
	dependencies := map[string]bool{}
	for queue := slices.Clone(names); len(queue) > 0; queue = queue[1:] {
		if !dependencies[queue[0]] {
			dependencies[queue[0]] = true
			queue = append(queue, p.Tasks[p.findTaskIndex(queue[0])].Dependencies...)
		}
	}
	return dependencies
}

// decodeFrontmatter decodes header into plan. Errors include the line number.
func decodeFrontmatter(header []byte, plan *Plan) error {
	header = unquotedDescriptionPattern().ReplaceAllFunc(header, func(line []byte) []byte {
		parts := unquotedDescriptionPattern().FindSubmatch(line)
		return strconv.AppendQuote(slices.Clone(parts[1]), string(parts[2]))
	})
	// The prepended newline stands for "---", so line numbers match the file.
	var document yaml.Node
	err := yaml.Unmarshal(append([]byte("\n"), header...), &document)
	if err == nil && len(document.Content) > 0 {
		planTypesByKey := map[string]valueType{"setup": stringValue, "check": stringValue, "tasks": taskListValue}
		if problems := validateKeys(document.Content[0], "the frontmatter", planTypesByKey); len(problems) > 0 {
			return errors.Join(problems[:min(len(problems), maxPlanErrors)]...)
		}
		err = document.Decode(plan)
	}
	loadError, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return err
	}
	// For an unclosed bracket or quote, report the line where it opens.
	line := loadError.Mark.Line
	if loadError.ContextMsg != "" && loadError.Stage == yaml.ScannerStage || line > strings.Count(string(header), "\n")+1 {
		line = loadError.ContextMark.Line
	}
	return fmt.Errorf("line %d: the frontmatter is not valid YAML: %s; check the indentation, and quote globs and commands", max(line, 2), loadError.Message)
}

// valueType is the type of a key's value, as printed in an error message.
type valueType string

const (
	stringValue     valueType = "a string; quote it if it starts with [ or {"
	stringListValue valueType = "a list of strings; quote an item that starts with [ or {"
	taskListValue   valueType = "a list of tasks"
)

// validateKeys returns an error for each unknown or mistyped key of node.
func validateKeys(node *yaml.Node, subject string, typesByKey map[string]valueType) (problems []error) {
	expectedKeys := strings.Join(slices.Sorted(maps.Keys(typesByKey)), ", ")
	if node = resolveAlias(node); node.Kind != yaml.MappingNode {
		return []error{fmt.Errorf("line %d: %s must be a mapping with the keys %s", node.Line, subject, expectedKeys)}
	}
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := pair[0], resolveAlias(pair[1])
		switch expectedType, isKnown := typesByKey[key.Value]; {
		case key.ShortTag() == "!!merge":
		case !isKnown:
			problems = append(problems, fmt.Errorf("line %d: unknown key %.70q in %s; expected one of %s", key.Line, key.Value, subject, expectedKeys))
		case !expectedType.matchesNode(value):
			problems = append(problems, fmt.Errorf("line %d: `%s` must be %s", key.Line, key.Value, expectedType))
		case expectedType == taskListValue:
			taskTypesByKey := map[string]valueType{"name": stringValue, "description": stringValue, "owns": stringListValue, "after": stringListValue}
			for _, task := range value.Content[:min(len(value.Content), maxTasks)] {
				problems = append(problems, validateKeys(task, "a task", taskTypesByKey)...)
			}
		}
	}
	return problems
}

func (v valueType) matchesNode(node *yaml.Node) bool {
	isCollection := func(item *yaml.Node) bool { return resolveAlias(item).Kind != yaml.ScalarNode }
	switch node.Kind {
	case yaml.ScalarNode:
		return v != taskListValue || node.ShortTag() == "!!null"
	case yaml.SequenceNode:
		return v == taskListValue || v == stringListValue && !slices.ContainsFunc(node.Content, isCollection)
	}
	return false
}

func resolveAlias(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

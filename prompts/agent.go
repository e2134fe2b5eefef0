package prompts

import (
	"cmp"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Agent is a system prompt with the tools and subagents that it may use.
type Agent struct {
	Name, Description string
	Model             string // empty selects the session's model
	Body              string
	Path              string // empty for a built-in agent
	// Tools contains names and patterns such as mcp__*. It is ["*"] if the file
	// omits the key; an empty list allows no tool.
	Tools     []string
	Subagents []string
}

// AllowsTool reports whether the agent may call toolName. run_agent is allowed if
// and only if Subagents is not empty, and bash implies job.
func (a Agent) AllowsTool(toolName string) bool {
	if toolName == "run_agent" {
		return len(a.Subagents) > 0
	}
	return toolName == "job" && a.AllowsTool("bash") ||
		slices.ContainsFunc(a.Tools, func(pattern string) bool { return matchesToolPattern(pattern, toolName) })
}

// FindUnknownTools returns the entries of a.Tools that match none of toolNames.
// MCP wildcard patterns are exempt, because their server may not be configured.
func (a Agent) FindUnknownTools(toolNames []string) []string {
	return slices.DeleteFunc(slices.Clone(a.Tools), func(pattern string) bool {
		isOptional := strings.HasPrefix(pattern, "mcp__") && strings.Contains(pattern, "*")
		return isOptional || slices.ContainsFunc(toolNames, func(tool string) bool { return matchesToolPattern(pattern, tool) })
	})
}

func matchesToolPattern(pattern, toolName string) bool {
	ok, _ := path.Match(strings.ToLower(pattern), strings.ToLower(toolName))
	return ok
}

// FindAgent returns the agent with the given name. If its file is invalid, it
// fails instead of returning the overridden agent, which may allow more tools.
func (l *Library) FindAgent(name string) (Agent, error) {
	names := make([]string, len(l.Agents))
	for i, agent := range l.Agents {
		if strings.EqualFold(agent.Name, name) {
			return agent, nil
		}
		names[i] = agent.Name
	}
	if err := l.agentErrors[strings.ToLower(name)]; err != nil {
		return Agent{}, fmt.Errorf("agent %q is disabled: %w", name, err)
	}
	return Agent{}, fmt.Errorf("there is no agent %q: use one of %s", name, strings.Join(names, ", "))
}

// agentFile is a parsed agent file. Name is set even if err is not nil.
type agentFile struct {
	Agent
	err      error
	warnings []error
}

var loadBuiltinAgents = sync.OnceValue(func() (files []agentFile) {
	names, _ := fs.Glob(builtinFiles, "*.md")
	for _, name := range names {
		data, _ := builtinFiles.ReadFile(name)
		file := parseAgent(name, string(data))
		file.Path = ""
		files = append(files, file)
	}
	return files
})

func (l *Library) loadAgents(sources Sources) {
	files := slices.Concat(loadBuiltinAgents(), readAgents(joinPromptDirs(sources.ConfigDir, "", "agents")))
	for _, file := range readAgents(joinPromptDirs(sources.Root, sources.Root, ".gantry/agents")) {
		if sources.IsTrusted {
			files = append(files, file)
		} else {
			l.agentErrors[strings.ToLower(file.Name)] = fmt.Errorf("%s requires a trusted project: run `gantry trust`", file.Path)
		}
	}
	agentsByName := map[string]Agent{}
	for _, file := range files {
		name := strings.ToLower(file.Name)
		if file.err != nil {
			l.addWarning(file.err)
			l.agentErrors[name] = file.err
			delete(agentsByName, name)
			continue
		}
		agentsByName[name] = file.Agent
		for _, warning := range file.warnings {
			l.addWarning(warning)
		}
	}
	l.Agents = sortValuesByKey(agentsByName)
	for _, agent := range l.Agents {
		for _, subagentName := range agent.Subagents {
			if name := strings.ToLower(subagentName); name != "*" && agentsByName[name].Name == "" && l.agentErrors[name] == nil {
				l.addWarning(fmt.Errorf("%s: subagent %q is not defined", cmp.Or(agent.Path, agent.Name), subagentName))
			}
		}
	}
}

func readAgents(dirs []promptDir) (files []agentFile) {
	for _, dir := range dirs {
		for _, path := range dir.listMarkdownFiles() {
			if text, err := dir.readText(path); err != nil {
				files = append(files, agentFile{Agent: Agent{Name: getFileStem(path), Path: path}, err: err})
			} else {
				files = append(files, parseAgent(path, text))
			}
		}
	}
	return files
}

// These patterns detect the name and tools keys in a malformed file.
var (
	nameLinePattern  = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?mi)^\s*name *: *["']?([^\s"']+)`) })
	toolsLinePattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?m)^[ \t]*tools *[:=]`) })
)

func parseAgent(path, text string) agentFile {
	doc, err := parseDocument(path, text)
	file := agentFile{Agent: Agent{Name: getFileStem(path), Description: doc.description, Body: doc.body, Path: path}}
	if err == nil {
		err = file.setFields(doc)
	}
	if err == nil && file.Tools == nil {
		file.Tools = []string{"*"}
		// Fail if the file may have a malformed tools key, instead of allowing all.
		if len(file.warnings) > 0 {
			err = file.warnings[0]
		} else if strings.TrimSpace(text) == "" {
			err = doc.newLineError(1, "the file is empty: write the agent's prompt in it, or delete it")
		} else if matchOffsets := toolsLinePattern().FindStringIndex(cmp.Or(text[:doc.bodyOffset], text)); matchOffsets != nil {
			err = doc.newLineError(1+strings.Count(text[:matchOffsets[0]], "\n"), "tools must start a line between two lines of --- at the top of the file")
		}
	}
	if err != nil {
		file = agentFile{Agent: Agent{Name: getFileStem(path), Path: path}, err: err}
		if match := nameLinePattern().FindStringSubmatch(text); match != nil {
			file.Name = match[1]
		}
	}
	return file
}

func (a *agentFile) setFields(doc document) (err error) {
	for _, field := range doc.fields {
		switch field.key {
		case "name":
			a.Name, err = doc.decodeString(field)
			a.Name = cmp.Or(a.Name, getFileStem(doc.path))
		case "model":
			a.Model, err = doc.decodeString(field)
			if a.Model == "inherit" {
				a.Model = ""
			}
		case "tools":
			a.Tools, err = doc.decodeNames(field)
		case "subagents":
			a.Subagents, err = doc.decodeNames(field)
		default:
			a.warnings = append(a.warnings, doc.newLineError(field.line, "unknown key %q: use name, description, model, tools or subagents", field.key))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Package prompts embeds the built-in prompts and loads user-defined Markdown
// files: agents, skills, slash commands and project instructions.
package prompts

import (
	"cmp"
	"embed"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

//go:embed *.md text/*.md
var builtinFiles embed.FS

// Sources specifies the directories to search for prompt files.
type Sources struct {
	Root, Dir string // the project root and working directory, without symlinks
	ConfigDir string // gantry's configuration directory
	Home      string
	IsTrusted bool // if true, the project's agents are loaded
}

// Library contains the loaded definitions, each kind sorted by name. For equal
// names, a project file overrides a user file, which overrides a built-in one.
type Library struct {
	Agents   []Agent
	Skills   []Skill
	Commands []Command
	// Warnings has one line for each error or unknown key in a prompt file.
	Warnings []string

	agentErrors map[string]error // keyed by lowercase agent name
}

// Load reads the prompt files from disk. It skips invalid files with a warning.
func Load(sources Sources) *Library {
	library := &Library{agentErrors: map[string]error{}}
	library.loadAgents(sources)
	library.loadSkills(sources)
	library.loadCommands(sources)
	for _, dir := range listInstructionDirs(sources) {
		if _, err := dir.readInstruction(); err != nil {
			library.addWarning(err)
		}
	}
	return library
}

func (l *Library) addWarning(err error) {
	if !slices.Contains(l.Warnings, err.Error()) {
		l.Warnings = append(l.Warnings, err.Error())
	}
}

// BuiltinText returns the embedded prompt text/NAME.md. Callers pass constant
// names, so it panics on an unknown one.
func BuiltinText(name string) string {
	data, err := builtinFiles.ReadFile("text/" + name + ".md")
	if err != nil {
		panic(fmt.Sprintf("no built-in prompt %q", name))
	}
	return strings.TrimSpace(string(data))
}

func sortValuesByKey[T any](valuesByKey map[string]T) []T {
	values := make([]T, 0, len(valuesByKey))
	for _, key := range slices.Sorted(maps.Keys(valuesByKey)) {
		values = append(values, valuesByKey[key])
	}
	return values
}

func getFileStem(path string) string {
	name := filepath.Base(path)
	return strings.TrimSuffix(name, filepath.Ext(name))
}

// Command is a prompt that the user sends by typing /NAME.
type Command struct{ Name, Description, Body string }

// ExpandArguments replaces $ARGUMENTS in Body with args, or else appends args.
func (c Command) ExpandArguments(args string) string {
	const placeholder = "$ARGUMENTS"
	if args != "" && !strings.Contains(c.Body, placeholder) {
		return c.Body + "\n\n" + args
	}
	return strings.ReplaceAll(c.Body, placeholder, args)
}

// FindCommand looks up a command by name, ignoring case.
func (l *Library) FindCommand(name string) (Command, bool) {
	if i := slices.IndexFunc(l.Commands, func(command Command) bool { return strings.EqualFold(command.Name, name) }); i >= 0 {
		return l.Commands[i], true
	}
	return Command{}, false
}

func (l *Library) loadCommands(sources Sources) {
	commandsByName := map[string]Command{}
	for _, dir := range slices.Concat(joinPromptDirs(sources.ConfigDir, "", "commands"), joinPromptDirs(sources.Root, sources.Root, ".gantry/commands")) {
		for _, path := range dir.listMarkdownFiles() {
			name := strings.Join(strings.Fields(getFileStem(path)), "-")
			if doc, err := dir.readDocument(path); err != nil {
				l.addWarning(err)
				delete(commandsByName, strings.ToLower(name))
			} else {
				commandsByName[strings.ToLower(name)] = Command{Name: name, Description: doc.getSummary(), Body: doc.body}
			}
		}
	}
	l.Commands = sortValuesByKey(commandsByName)
}

// Skill is a file of task instructions that the model reads on demand.
type Skill struct{ Name, Description, Path string }

const maxDescriptionLength = 1024 // in runes; descriptions are sent in every request

// ListSkillDirs returns the user-level skill directories, which may not exist.
func ListSkillDirs(sources Sources) (paths []string) {
	for _, dir := range listUserSkillDirs(sources) {
		paths = append(paths, dir.path)
	}
	return paths
}

func listUserSkillDirs(sources Sources) []promptDir {
	return slices.Concat(joinPromptDirs(sources.Home, "", ".claude/skills", ".agents/skills"), joinPromptDirs(sources.ConfigDir, "", "skills"))
}

func (l *Library) loadSkills(sources Sources) {
	skillsByName := map[string]Skill{}
	for _, dir := range slices.Concat(listUserSkillDirs(sources), joinPromptDirs(sources.Root, sources.Root, "skills", ".claude/skills", ".agents/skills")) {
		for _, name := range dir.listEntries() {
			path, ok := promptDir{path: filepath.Join(dir.path, name)}.findFile("SKILL.md")
			if !ok {
				continue
			}
			if skill, err := readSkill(dir, name, path); err != nil {
				l.addWarning(err)
			} else {
				skillsByName[strings.ToLower(skill.Name)] = skill
			}
		}
	}
	l.Skills = sortValuesByKey(skillsByName)
}

func readSkill(dir promptDir, name, path string) (Skill, error) {
	doc, err := dir.readDocument(path)
	var declaredName string
	if i := slices.IndexFunc(doc.fields, func(field frontmatterField) bool { return field.key == "name" }); err == nil && i >= 0 {
		declaredName, err = doc.decodeString(doc.fields[i])
	}
	return Skill{Name: cmp.Or(declaredName, name), Description: doc.getSummary(), Path: path}, err
}

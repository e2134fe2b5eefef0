package prompts

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Instruction is a directory's AGENTS.md or, if that is missing, its CLAUDE.md.
type Instruction struct{ Path, Text string }

// LoadInstructions returns the instructions of sources.ConfigDir, then of each
// directory from sources.Root to sources.Dir. Load reports unreadable files.
func LoadInstructions(sources Sources) []Instruction {
	return readInstructions(listInstructionDirs(sources))
}

// LoadNestedInstructions returns the instructions of the directories between
// sources.Root and path, outermost first, except those that LoadInstructions
// returns. A relative path is resolved against sources.Dir.
func LoadNestedInstructions(sources Sources, path string) []Instruction {
	if !filepath.IsAbs(path) {
		path = filepath.Join(sources.Dir, path)
	}
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		path = filepath.Dir(path)
	}
	initialDirs := listInstructionDirs(sources)
	return readInstructions(slices.DeleteFunc(listNestedDirs(sources.Root, path), func(dir promptDir) bool { return slices.Contains(initialDirs, dir) }))
}

func listInstructionDirs(sources Sources) []promptDir {
	return slices.Concat(joinPromptDirs(sources.ConfigDir, "", "."), joinPromptDirs(sources.Root, sources.Root, "."), listNestedDirs(sources.Root, sources.Dir))
}

// listNestedDirs returns the ancestors of dir below root, followed by dir.
func listNestedDirs(root, dir string) (dirs []promptDir) {
	relativePath, _ := filepath.Rel(root, dir)
	for ; root != "" && relativePath != "." && filepath.IsLocal(relativePath); relativePath = filepath.Dir(relativePath) {
		dirs = append(dirs, promptDir{filepath.Join(root, relativePath), root})
	}
	slices.Reverse(dirs)
	return dirs
}

func readInstructions(dirs []promptDir) (instructions []Instruction) {
	for _, dir := range dirs {
		if instruction, _ := dir.readInstruction(); instruction.Text != "" {
			instructions = append(instructions, instruction)
		}
	}
	return instructions
}

// readInstruction reads d's AGENTS.md or CLAUDE.md. It tries fixed spellings,
// because d may be too large to list.
func (d promptDir) readInstruction() (Instruction, error) {
	for _, name := range []string{"AGENTS.md", "AGENTS.MD", "Agents.md", "agents.md", "CLAUDE.md", "CLAUDE.MD", "Claude.md", "claude.md"} {
		path := filepath.Join(d.path, name)
		if _, err := os.Lstat(path); err == nil {
			text, err := d.readText(path)
			return Instruction{path, strings.TrimSpace(text)}, err
		}
	}
	return Instruction{}, nil
}

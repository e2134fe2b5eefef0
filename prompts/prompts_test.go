package prompts

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

func collectTexts(instructions []Instruction) (texts []string) {
	for _, instruction := range instructions {
		texts = append(texts, instruction.Text)
	}
	return texts
}

func TestLoadSkills(t *testing.T) {
	fixture := newPromptFixture(t)
	fixture.mustWriteFile(fixture.Home+"/.claude/skills/pdf/SKILL.md", "---\nname: pdf\ndescription: the user's\n---")
	fixture.mustWriteFile(fixture.Root+"/skills/directory/SKILL.md", "---\nname: pdf\ndescription: Use for: C# & PDFs #1\nmetadata:\n  a: b\n---\nx")
	fixture.mustWriteFile(fixture.ConfigDir+"/skills/bare/skill.md", "# Cuts a release\nSteps")
	fixture.mustWriteFile(fixture.Root+"/.agents/skills/broken/SKILL.md", "---\nname: [\n---")
	fixture.mustWriteFile(fixture.Root+"/skills/README.md", "no skill")
	library := Load(fixture.Sources)
	expected := []Skill{
		{"bare", "Cuts a release", fixture.ConfigDir + "/skills/bare/skill.md"},
		{"pdf", "Use for: C# & PDFs #1", fixture.Root + "/skills/directory/SKILL.md"},
	}
	if !slices.Equal(library.Skills, expected) || len(library.Warnings) != 1 || !strings.Contains(library.Warnings[0], "broken/SKILL.md:2:") {
		t.Errorf("actual %q, warnings %q", library.Skills, library.Warnings)
	}
}

func TestLoadAndExpandCommands(t *testing.T) {
	fixture := newPromptFixture(t)
	fixture.mustWriteFile(fixture.ConfigDir+"/commands/ship it.md", "Ship.\n")
	fixture.mustWriteFile(fixture.Root+"/.gantry/commands/bug.md", "---\ndescription: Fix a bug\nargument-hint: [number] [level]\n---\nFix $ARGUMENTS, only $ARGUMENTS.")
	actual := Load(fixture.Sources).Commands
	if len(actual) != 2 || actual[0].Description != "Fix a bug" || actual[1] != (Command{"ship-it", "Ship.", "Ship."}) {
		t.Fatalf("actual %q", actual)
	}
	if textWithPlaceholder, textWithoutPlaceholder := actual[0].ExpandArguments("$1 $ARGUMENTS"), actual[1].ExpandArguments("now"); textWithPlaceholder != "Fix $1 $ARGUMENTS, only $1 $ARGUMENTS." || textWithoutPlaceholder != "Ship.\n\nnow" {
		t.Errorf("actual %q and %q", textWithPlaceholder, textWithoutPlaceholder)
	}
}

func TestLoadInstructions(t *testing.T) {
	fixture := newPromptFixture(t)
	fixture.Dir = fixture.Root + "/a/b"
	fixture.mustWriteFile(fixture.Home+"/AGENTS.md", "above")
	fixture.mustWriteFile(fixture.ConfigDir+"/AGENTS.md", "user")
	fixture.mustWriteFile(fixture.Root+"/AGENTS.md", "\ufeffroot\r\nrules\r\n")
	fixture.mustWriteFile(fixture.Root+"/CLAUDE.md", "hidden")
	fixture.mustWriteFile(fixture.Root+"/a/CLAUDE.md", "a")
	fixture.mustWriteFile(fixture.Root+"/a/c/agents.md", "c")
	fixture.mustWriteFile(fixture.Root+"/a/c/d/AGENTS.md", "d")
	if actual := collectTexts(LoadInstructions(fixture.Sources)); !slices.Equal(actual, []string{"user", "root\nrules", "a"}) {
		t.Errorf("actual %q", actual)
	}
	for path, expected := range map[string][]string{
		fixture.Root + "/a/c/d/new/file.go": {"c", "d"},
		"../c":                              {"c"},
		fixture.Root + "/a/file.go":         nil,
		fixture.Home + "/file":              nil,
	} {
		if actual := collectTexts(LoadNestedInstructions(fixture.Sources, path)); !slices.Equal(actual, expected) {
			t.Errorf("%s: actual %q", path, actual)
		}
	}
}

func TestOnlyUserDirectoriesAllowExternalSymlinks(t *testing.T) {
	fixture := newPromptFixture(t)
	fixture.mustWriteFile(fixture.Home+"/dotfiles/s/SKILL.md", "Shared.")
	for i, dir := range []string{fixture.Root, fixture.ConfigDir} {
		fixture.mustSucceed(os.MkdirAll(dir, 0o700))
		fixture.mustSucceed(os.Symlink(fixture.Home+"/dotfiles", dir+"/skills"))
		if actual := Load(fixture.Sources).Skills; len(actual) != i {
			t.Errorf("%s: actual %q", dir, actual)
		}
	}
}

func BenchmarkLoad(b *testing.B) {
	for _, skillCount := range []int{0, 10, 100} {
		b.Run(fmt.Sprint(skillCount, "skills"), func(b *testing.B) {
			fixture := newPromptFixture(b)
			for i := range skillCount {
				fixture.mustWriteFile(fmt.Sprintf("%s/skills/%d/SKILL.md", fixture.Root, i), "---\nlicense: x\ndescription: y\n---\n"+strings.Repeat("A step.\n", 500))
			}
			for b.Loop() {
				Load(fixture.Sources)
			}
		})
	}
}

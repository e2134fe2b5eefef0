package fix

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gantry/agent/event"
	"gantry/agent/mockmodel"
	"gantry/config"
	"gantry/tools/toolcall"
)

func (f *fixFixture) assertBackup(kind, name, expected string) {
	f.Helper()
	paths, _ := filepath.Glob(filepath.Join(f.runtime.Dirs.ProjectStateDir(f.root), "reverted", "*", kind, name))
	if len(paths) != 1 {
		f.Fatalf("found the backups %q, expected one of %s", paths, name)
	}
	if actual, _ := os.ReadFile(paths[0]); string(actual) != expected {
		f.Errorf("the backup of %s is %q, expected %q", name, actual, expected)
	}
}

func (f *fixFixture) assertRawFiles(expected fileContents) {
	f.Helper()
	for name, text := range expected {
		if actual, _ := os.ReadFile(filepath.Join(f.root, name)); string(actual) != text {
			f.Errorf("%s contains %q, expected %q", name, actual, text)
		}
	}
}

func (f *fixFixture) assertNotice(expected string) {
	f.Helper()
	if !slices.ContainsFunc(f.events, func(e event.Event) bool {
		notice, ok := e.(event.Notice)
		return ok && strings.Contains(notice.Text, expected)
	}) {
		f.Errorf("no notice contains %q", expected)
	}
}

// waitForSaveScript blocks until saveDuringCommand has written its files.
const waitForSaveScript = "echo waiting; until [ -e ../saved ]; do sleep 0.01; done"

func (f *fixFixture) saveDuringCommand(savedFiles fileContents) {
	f.runtime.SetMode(config.ModeYolo)
	f.onEvent = func(e event.Event) {
		if outputEvent, ok := event.Unwrap(e).(event.ToolOutput); ok && strings.Contains(outputEvent.Text, "waiting") {
			for name, text := range savedFiles {
				f.writeFile(name, text)
			}
			f.writeFile("../saved", "")
		}
	}
}

func newBashStep(script string) mockmodel.Step {
	return mockmodel.NewCallStep("bash", "command", script)
}

func TestRevertPreservesFilesSavedDuringCommand(t *testing.T) {
	for name, script := range map[string]string{
		"bounded":   "cat notes.md; sed -i s/one/uno/ a.src; echo '[mypy]' > mypy.ini; ",
		"unbounded": "sh tools/tidy; ",
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixFixture(t, fileContents{
				"a.src": twoFindingSource, "logo.png": "\x00old", "notes.md": "old\n", "other.src": "good\n", "other.py": "x = 1\n",
				"tools/tidy": "sed -i s/one/uno/ a.src; echo '[mypy]' > mypy.ini",
			})
			savedFiles := fileContents{"logo.png": "\x00new", "photo.jpg": "\x00photo", "notes.md": "new\n", "other.src": "better\n", "other.py": "x: Any = 1\n"}
			f.saveDuringCommand(savedFiles)
			f.mustRunFix(Request{CheckCommand: lintScript, MaxRounds: 1}, newRoundScript(newBashStep(script+waitForSaveScript)))
			f.assertRounds("reverted")
			f.assertRawFiles(savedFiles)
			f.assertRawFiles(fileContents{"a.src": twoFindingSource, "mypy.ini": ""})
			f.assertBackup("reverted", "mypy.ini", "[mypy]\n")
			f.assertNotice("Kept logo.png, notes.md")
			f.assertNoRedo()
		})
	}
}

func TestUserSaveDoesNotRejectRound(t *testing.T) {
	f := newFixFixture(t, fileContents{"a.src": "BAD\n"})
	f.saveDuringCommand(fileContents{"other.py": "x = 1  # noqa\n", "ruff.toml": "line-length = 99\n"})
	f.mustRunFix(Request{CheckCommand: lintScript}, newRoundScript(combineSteps(newReplaceStep("a.src", "BAD", "good"), newBashStep("touch a.src; "+waitForSaveScript))))
	f.assertRounds("1 → 0")
}

func TestRevertPreservesUserSaveInEditedFile(t *testing.T) {
	f := newFixFixture(t, fileContents{"a.src": twoFindingSource})
	f.saveDuringCommand(fileContents{"a.src": strings.Replace(twoFindingSource, "one", "uno", 1) + "mine\n"})
	f.mustRunFix(Request{CheckCommand: lintScript, MaxRounds: 1}, newRoundScript(combineSteps(newReplaceStep("a.src", "one", "uno"), newBashStep("touch stamp; "+waitForSaveScript))))
	f.assertRounds("2 → 2, reverted")
	f.assertRawFiles(fileContents{"a.src": twoFindingSource + "mine\n"})
}

func TestUnattributedFileIsRevertedIfItAffectsCheck(t *testing.T) {
	f := newFixFixture(t, fileContents{"a.src": twoFindingSource, "b.src": "good\n", "c.src": "good\n", "gone.bin": "\x00data", "tools/tidy": "echo BAD >> b.src; rm gone.bin"})
	f.saveDuringCommand(fileContents{"c.src": "mine\n"})
	f.mustRunFix(Request{CheckCommand: lintScript, MaxRounds: 1}, newRoundScript(combineSteps(newReplaceStep("a.src", "one", "uno"), newBashStep("sh tools/tidy; "+waitForSaveScript))))
	f.assertRounds("2 → 3, reverted")
	f.assertRawFiles(fileContents{"a.src": twoFindingSource, "b.src": "good\n", "c.src": "mine\n", "gone.bin": "\x00data"})
	f.assertBackup("reverted", "b.src", "good\nBAD\n")
	f.assertBackup("previous", "c.src", "good\n")
	f.assertNoRedo()
}

func TestRevertIncludesIgnoredFiles(t *testing.T) {
	f := newFixFixture(t, fileContents{"a.src": "BAD\n", ".gitignore": "__pycache__/\nmypy.ini\n", "data.bin": "\x00old", "tools/tidy": "echo new > data.bin"})
	f.runtime.SetMode(config.ModeYolo)
	f.mustRunFix(Request{CheckCommand: lintScript}, newRoundScript(
		combineSteps(newReplaceStep("a.src", "BAD", "good"), newBashStep("mkdir __pycache__; touch __pycache__/a.pyc; echo '[mypy]' > mypy.ini; sh tools/tidy")),
		newReplaceStep("a.src", "BAD", "good"),
	))
	f.assertRounds("reverted", "1 → 0")
	f.assertRawFiles(fileContents{"mypy.ini": ""})
	f.assertBackup("previous", "data.bin", "\x00old")
}

func TestRevertedBinaryFileIsRecoverable(t *testing.T) {
	f := newFixFixture(t, fileContents{"a.src": twoFindingSource, "logo.png": "\x00old"})
	f.saveDuringCommand(fileContents{"logo.png": "\x00mine"})
	f.mustRunFix(Request{CheckCommand: lintScript, MaxRounds: 1}, newRoundScript(newBashStep("echo x > logo.png; "+waitForSaveScript)))
	f.assertRawFiles(fileContents{"logo.png": "\x00old"})
	f.assertBackup("reverted", "logo.png", "\x00mine")
}

func TestWritesOfCheckAreRevertedWithRound(t *testing.T) {
	f := newFixFixture(t, fileContents{"a.src": twoFindingSource})
	f.mustRunFix(Request{CheckCommand: "sed -i s/uno/UNO/ a.src\n" + lintScript, MaxRounds: 1}, newRoundScript(newReplaceStep("a.src", "one", "uno")))
	f.assertRounds("2 → 2, reverted")
	f.assertRawFiles(fileContents{"a.src": twoFindingSource})
}

func TestExplicitCommandIsLoggedWithCommandEffect(t *testing.T) {
	f := newFixFixture(t, fileContents{"a.src": twoFindingSource})
	f.mustRunFix(Request{CheckCommand: "touch stamp; false", MaxRounds: 1}, newRoundScript(newBashStep("touch stamp; false")))
	if !slices.ContainsFunc(f.events, func(e event.Event) bool {
		startEvent, ok := event.Unwrap(e).(event.ToolStart)
		return ok && startEvent.Intent.Tool == "bash" && startEvent.Intent.Effect == toolcall.EffectCommand
	}) {
		t.Error("no bash call was logged with the effect Command")
	}
}

func TestCheckAndVerifyAreLoggedWithCommandEffect(t *testing.T) {
	f := newFixFixture(t, fileContents{"a.src": "BAD\n"})
	f.mustRunFix(Request{CheckCommand: lintScript, VerifyCommand: "true"}, newRoundScript(newReplaceStep("a.src", "BAD", "good")))
	var actual []string
	for _, e := range f.events {
		if startEvent, ok := event.Unwrap(e).(event.ToolStart); ok && startEvent.Intent.Effect == toolcall.EffectCommand {
			actual = append(actual, startEvent.Intent.Command)
		}
	}
	if expected := []string{lintScript, "true", lintScript, "true"}; !slices.Equal(actual, expected) {
		t.Errorf("the logged commands are %q, expected %q", actual, expected)
	}
}

func TestRoundPromptIsRedacted(t *testing.T) {
	f := newFixFixture(t, fileContents{"a.src": "BAD https://deploy:s3cr3tPassw0rd@git.corp.net/a.git\n"})
	f.mustRunFix(Request{CheckCommand: lintScript, MaxRounds: 1}, newRoundScript())
	if prompt := f.listRoundPrompts()[0]; strings.Contains(prompt, "s3cr3tPassw0rd") || !strings.Contains(prompt, "git.corp.net") {
		t.Errorf("the prompt is not redacted:\n%s", prompt)
	}
}

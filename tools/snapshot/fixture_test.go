package snapshot

import (
	"context"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gantry/tools/filetest"
	"gantry/tools/fspath"
)

// testReporter is implemented by testing.TB and rapid.T, which has no TempDir.
type testReporter interface {
	filetest.Reporter
	Cleanup(func())
	Context() context.Context
}

// projectFixture is a project directory with a store. Its methods fail the test
// on any error.
type projectFixture struct {
	t                    testReporter
	root, stateDirectory string
	store                *Store
	turn                 Turn
	turnCount            int
}

func TestMain(m *testing.M) {
	os.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	os.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	os.Setenv("XDG_CONFIG_HOME", os.DevNull)
	_ = flag.Set("rapid.seed", "1")
	if encodedRequest := os.Getenv(childRequestVariable); encodedRequest != "" {
		os.Exit(runChild(encodedRequest))
	}
	os.Exit(m.Run())
}

// newProject creates a project from pathsAndContents, which alternates paths and contents.
func newProject(t testReporter, pathsAndContents ...string) *projectFixture {
	dir, err := os.MkdirTemp("", "snapshot")
	p := &projectFixture{t: t, root: filepath.Join(fspath.RealPath(dir), "project"), stateDirectory: filepath.Join(fspath.RealPath(dir), "state")}
	p.assertNoError(err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	p.assertNoError(os.Mkdir(p.root, 0o755))
	p.writeFiles(pathsAndContents...)
	p.restartStore()
	p.startTurn()
	return p
}

// testGitConfig disables compression, fsync and maintenance, which are slow.
const testGitConfig = `[user]
name = test
email = test@example.com
[core]
compression = 0
fsync = none
[gc]
auto = 0
[maintenance]
auto = false
`

// newRepository is like newProject, and commits the files.
func newRepository(t testReporter, pathsAndContents ...string) *projectFixture {
	p := newProject(t, pathsAndContents...)
	p.mustRunShell("git init -q -b main --template= && printf '" + testGitConfig + "' >> .git/config && git add -Af && git commit -qm first")
	return p
}

func (p *projectFixture) assertNoError(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatalf("%v", err)
	}
}

// restartStore opens a new Store, as a second process would. The previous Store
// stays open.
func (p *projectFixture) restartStore() {
	p.store = Open(p.stateDirectory, p.root)
	p.t.Cleanup(p.store.Close)
}

func (p *projectFixture) startTurn() {
	p.turnCount++
	p.turn = Turn{ID: fmt.Sprintf("%04d", p.turnCount), Session: "s", Label: fmt.Sprint("prompt ", p.turnCount)}
}

func (p *projectFixture) resolvePath(relativePath string) string {
	return fspath.MakeAbsolute(p.root, relativePath)
}

func (p *projectFixture) writeFiles(pathsAndContents ...string) {
	p.t.Helper()
	filetest.WriteFiles(p.t, p.root, pathsAndContents...)
}

func (p *projectFixture) mustRunShell(script string) string {
	p.t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = p.root
	output, err := cmd.CombinedOutput()
	if err != nil {
		p.t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return string(output)
}

// mustRecordEdit writes content to path as an agent edit. It returns the warning.
func (p *projectFixture) mustRecordEdit(path, content string) string {
	p.t.Helper()
	warning, err := p.store.RecordEdit(p.t.Context(), p.turn, []string{p.resolvePath(path)}, func() error { p.writeFiles(path, content); return nil })
	p.assertNoError(err)
	return warning
}

// mustRecordRevert writes content to path in a manual (review screen) turn.
func (p *projectFixture) mustRecordRevert(path, content string) {
	p.t.Helper()
	p.turnCount++
	_, err := p.store.RecordEdit(p.t.Context(), Turn{ID: fmt.Sprintf("%04d", p.turnCount), Manual: true}, []string{path}, func() error { p.writeFiles(path, content); return nil })
	p.assertNoError(err)
}

func (p *projectFixture) mustRecordScript(script string) string {
	p.t.Helper()
	return p.mustRecordCommand(func() { p.mustRunShell(script) })
}

func (p *projectFixture) mustRecordCommand(applyChange func()) string {
	p.t.Helper()
	var warnings []string
	p.assertNoError(p.store.RecordCommand(p.t.Context(), p.turn, func(text string) { warnings = append(warnings, text) }, func() error { applyChange(); return nil }))
	return strings.Join(warnings, " ")
}

func (p *projectFixture) mustPlanUndo() *Plan {
	p.t.Helper()
	plan, err := p.store.PlanUndo(p.t.Context(), Selection{})
	p.assertNoError(err)
	return plan
}

func (p *projectFixture) mustPlanRedo() *Plan {
	p.t.Helper()
	plan, err := p.store.PlanRedo(p.t.Context())
	p.assertNoError(err)
	return plan
}

func (p *projectFixture) mustApplyPlan(plan *Plan) Report {
	p.t.Helper()
	report, err := plan.Apply(p.t.Context())
	p.assertNoError(err)
	return report
}

func (p *projectFixture) mustUndo() Report { p.t.Helper(); return p.mustApplyPlan(p.mustPlanUndo()) }
func (p *projectFixture) mustRedo() Report { p.t.Helper(); return p.mustApplyPlan(p.mustPlanRedo()) }

// assertFileContents checks pathsAndContents, which alternates paths and expected
// contents. An empty content means that the path must not exist.
func (p *projectFixture) assertFileContents(pathsAndContents ...string) {
	p.t.Helper()
	for pair := range slices.Chunk(pathsAndContents, 2) {
		if actual, _ := os.ReadFile(p.resolvePath(pair[0])); string(actual) != pair[1] || pair[1] == "" && fspath.Exists(p.resolvePath(pair[0])) {
			p.t.Fatalf("%s contains %q, expected %q", pair[0], actual, pair[1])
		}
	}
}

// readTreeState returns the mode and content of every path, including .git.
func (p *projectFixture) readTreeState() map[string]string {
	p.t.Helper()
	state := map[string]string{}
	p.assertNoError(filepath.WalkDir(p.root, func(path string, d fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := d.Info()
		if err != nil {
			return err
		}
		content, _ := os.Readlink(path)
		if d.Type().IsRegular() {
			data, _ := os.ReadFile(path)
			content = string(data)
		}
		state[strings.TrimPrefix(path, p.root)] = info.Mode().String() + " " + content
		return nil
	}))
	return state
}

func (p *projectFixture) assertTreeState(expected map[string]string) {
	p.t.Helper()
	actual := p.readTreeState()
	for _, path := range slices.Concat(slices.Sorted(maps.Keys(expected)), slices.Sorted(maps.Keys(actual))) {
		if actual[path] != expected[path] {
			p.t.Fatalf("%s is %.200q, expected %.200q", path, actual[path], expected[path])
		}
	}
}

func assertContainsAll(t testReporter, text string, fragments ...string) {
	t.Helper()
	for _, fragment := range fragments {
		if !strings.Contains(text, fragment) {
			t.Fatalf("%q does not contain %q", text, fragment)
		}
	}
}

// convertWordsToLines puts each space-separated word on its own line.
func convertWordsToLines(text string) string { return strings.ReplaceAll(text, " ", "\n") + "\n" }

func ignoreWarning(string) {}

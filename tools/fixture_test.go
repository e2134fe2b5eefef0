package tools

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gantry/tools/filetest"
	"gantry/tools/secret"
	"gantry/tools/shell"
	"gantry/tools/toolcall"
)

// toolFixture is a temporary project with the Env of one agent.
type toolFixture struct {
	testing.TB
	env *Env
}

func newToolFixture(t testing.TB, pathsAndContents ...string) toolFixture {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CONFIG_HOME", "")
	baseDir := filetest.CreateTempDir(t)
	root := filepath.Join(baseDir, "project")
	fixture := toolFixture{t, &Env{Tree: &Tree{Root: root, Dir: root, OutputDir: filepath.Join(baseDir, "output")}, IsSecretPath: secret.IsSecretFile}}
	fixture.assertNoError(os.Mkdir(root, 0o755))
	fixture.writeFiles(pathsAndContents...)
	return fixture
}

// withShell adds a shell.Runner to the fixture.
func (f toolFixture) withShell() toolFixture {
	f.env.Shell = shell.NewRunner(shell.Options{Root: f.env.Root, OutputDir: f.env.OutputDir})
	f.Cleanup(f.env.Shell.Close)
	return f
}

func (f toolFixture) assertNoError(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f toolFixture) resolvePath(relativePath string) string {
	return filepath.Join(f.env.Root, relativePath)
}

func (f toolFixture) writeFiles(pathsAndContents ...string) {
	f.Helper()
	filetest.WriteFiles(f, f.env.Root, pathsAndContents...)
}

func (f toolFixture) assertFileContents(relativePath, expected string) {
	f.Helper()
	data, err := os.ReadFile(f.resolvePath(relativePath))
	f.assertNoError(err)
	f.assertEqual(string(data), expected)
}

func (f toolFixture) assertEqual(actual, expected string) {
	f.Helper()
	if actual != expected {
		f.Errorf("actual   %q\nexpected %q", actual, expected)
	}
}

func (f toolFixture) assertContains(text string, substrings ...string) {
	f.Helper()
	for _, substring := range substrings {
		if !strings.Contains(text, substring) {
			f.Errorf("%q is not in %.2000q", substring, text)
		}
	}
}

func (f toolFixture) prepareCall(tool Tool, params any) (*Action, error) {
	args, err := json.Marshal(params)
	f.assertNoError(err)
	return tool.Prepare(f.Context(), f.env, args)
}

func (f toolFixture) mustPrepare(tool Tool, params any) *Action {
	f.Helper()
	action, err := f.prepareCall(tool, params)
	f.assertNoError(err)
	return action
}

func (f toolFixture) mustRun(action *Action) toolcall.Result {
	f.Helper()
	return f.mustRunWithOptions(action, RunOptions{})
}

func (f toolFixture) mustRunWithOptions(action *Action, options RunOptions) toolcall.Result {
	f.Helper()
	options.OnOutput = func(string) {}
	result, err := action.Run(f.Context(), options)
	f.assertNoError(err)
	return result
}

func (f toolFixture) mustCall(tool Tool, params any) toolcall.Result {
	f.Helper()
	return f.mustRun(f.mustPrepare(tool, params))
}

// mustFail asserts that Prepare or Run fails, and returns the error.
func (f toolFixture) mustFail(tool Tool, params any) error {
	f.Helper()
	action, err := f.prepareCall(tool, params)
	if err == nil {
		_, err = action.Run(f.Context(), RunOptions{})
	}
	if err == nil {
		f.Fatalf("%s %+v did not fail", tool.Name, params)
	}
	return err
}

func (f toolFixture) assertCallFails(tool Tool, params any, substrings ...string) {
	f.Helper()
	f.assertContains(f.mustFail(tool, params).Error(), substrings...)
}

func (f toolFixture) mustReadFile(relativePath string) string {
	f.Helper()
	return f.mustCall(NewReadFileTool(), readParams{Path: relativePath}).Text
}

func generateNumberedLines(lineCount int) string {
	var text strings.Builder
	for i := range lineCount {
		fmt.Fprintf(&text, "line %d\n", i+1)
	}
	return text.String()
}

const pngHeader = "\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR"

func (f toolFixture) startServer(handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	f.Cleanup(server.Close)
	return server.URL
}

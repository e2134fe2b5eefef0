package walk

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"gantry/tools/filetest"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.nofailfile", "true")
	os.Exit(m.Run())
}

func assertNoError(t filetest.Reporter, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// isolateHome points HOME and git's configuration to a new temporary directory,
// and returns its path.
func isolateHome(t *testing.T) string {
	homeDir := t.TempDir()
	t.Setenv("HOME", homeDir)
	t.Setenv("XDG_CONFIG_HOME", "")
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	t.Setenv("GIT_CONFIG_GLOBAL", filepath.Join(homeDir, ".gitconfig"))
	return homeDir
}

func mustListFiles(t filetest.Reporter, root string, options Options) []string {
	var mu sync.Mutex
	var filePaths []string
	assertNoError(t, VisitFiles(context.Background(), root, options, func(relativePath string, _ fs.DirEntry) error {
		mu.Lock()
		defer mu.Unlock()
		filePaths = append(filePaths, relativePath)
		return nil
	}))
	slices.Sort(filePaths)
	return filePaths
}

func assertPaths(t *testing.T, actual []string, expected string) {
	t.Helper()
	if strings.Join(actual, " ") != expected {
		t.Errorf("got %q, expected %q", actual, expected)
	}
}

func newIgnoreFileGenerator() *rapid.Generator[string] {
	name := rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{
		"a", "b", "a", "b", "A", "*", "*", "?", ".c", "é", " ", `\ `, `\*`, `\`, "#", `\#`, `\!`, "{a,b}", "-",
		"[ab]", "[!a]", "[^b]", "[a-b]", "[]a]", "[a-]", "[b-a]", "[[:alpha:]]", "[[:nope:]]", "[[:a]", "[", "[a/]", `[\]]`,
	}), 1, 2), func(parts []string) string { return strings.ReplaceAll(strings.Join(parts, ""), "**", "*") })
	line := rapid.Custom(func(t *rapid.T) string {
		names := rapid.SliceOfN(rapid.OneOf(name, rapid.SampledFrom([]string{"**", "a", "b", "*"})), 1, 3).Draw(t, "names")
		return rapid.SampledFrom([]string{"", "", "!", "/", "!/"}).Draw(t, "start") + strings.Join(names, "/") +
			rapid.SampledFrom([]string{"\n", "\n", "/\n", "  \n", "\r\n"}).Draw(t, "end")
	})
	return rapid.Map(rapid.SliceOfN(line, 0, 4), func(lines []string) string { return strings.Join(lines, "") })
}

func TestVisitFilesMatchesGit(t *testing.T) {
	homeDir, root := isolateHome(t), t.TempDir()
	mustRunGit := func(t filetest.Reporter, args ...string) []string {
		output, err := exec.Command("git", append([]string{"-C", root}, args...)...).Output()
		assertNoError(t, err)
		return strings.FieldsFunc(string(output), func(r rune) bool { return r == 0 })
	}
	mustRunGit(t, "init", "-q")
	var allPaths []string
	for _, dir := range []string{"", "a/", "a/a/", "a/b/", "a/b/a/", "b/", "b/a.c/"} {
		for _, name := range []string{"ab", "Aa", "b.c", ".c", "é", "a ", "*", "#", "!a", "]", "-", "{a,b}", "[a"} {
			filetest.WriteFiles(t, root, dir+name, "")
			allPaths = append(allPaths, dir+name)
		}
	}
	filetest.WriteFiles(t, root, "b/b", "", "a/a/a", "")
	rapid.Check(t, func(t *rapid.T) {
		for _, filePath := range []string{".gitignore", "a/.gitignore", "a/b/.gitignore", ".git/info/exclude"} {
			filetest.WriteFiles(t, root, filePath, newIgnoreFileGenerator().Draw(t, filePath))
		}
		filetest.WriteFiles(t, homeDir, ".config/git/ignore", newIgnoreFileGenerator().Draw(t, "global"))
		expected := mustRunGit(t, "ls-files", "-z", "--others", "--exclude-standard")
		slices.Sort(expected)
		if actual := mustListFiles(t, root, Options{}); !slices.Equal(actual, expected) {
			t.Fatalf("actual   %q\nexpected %q", actual, expected)
		}
		if relativePath := rapid.SampledFrom(allPaths).Draw(t, "relativePath"); IsIgnored(root, relativePath) == slices.Contains(expected, relativePath) {
			t.Fatalf("IsIgnored(%q) disagrees with git", relativePath)
		}
	})
}

func TestParentDirectoryRulesApply(t *testing.T) {
	isolateHome(t)
	root := filetest.CreateTempDir(t, ".gitignore", "\uFEFF*.log\n/sub/gen\ndeps/**\n", "sub/a.log", "", "sub/gen", "", "sub/kept", "", "deps/x/y.go", "")
	subdirectory := filepath.Join(root, "sub")
	assertPaths(t, mustListFiles(t, subdirectory, Options{}), "a.log gen kept")
	assertPaths(t, mustListFiles(t, subdirectory, Options{ProjectRoot: root}), "kept")
	filetest.WriteFiles(t, root, ".git/HEAD", "")
	assertPaths(t, mustListFiles(t, subdirectory, Options{}), "kept")
	assertPaths(t, mustListFiles(t, filepath.Join(root, "deps/x"), Options{}), "y.go")
}

func TestDotIgnoreNestedRepositoriesAndLinks(t *testing.T) {
	isolateHome(t)
	root := filetest.CreateTempDir(t, ".gitignore", "*.log\nout/\n", ".ignore", "!b.log\n.*ignore\n", "a.log", "", "b.log", "", "out/x", "",
		"mod/.git", "gitdir: ../.git/worktrees/mod\n", "mod/c.log", "", "mod/private", "",
		".git/worktrees/mod/commondir", "../..\n", ".git/info/exclude", "private\n")
	assertNoError(t, os.Symlink("mod", filepath.Join(root, "link")))
	var mu sync.Mutex
	var skippedPaths []string
	assertPaths(t, mustListFiles(t, root, Options{OnSkip: func(relativePath string, isDir, _ bool) {
		mu.Lock()
		defer mu.Unlock()
		skippedPaths = append(skippedPaths, fmt.Sprint(relativePath, ":", isDir))
	}}), "b.log link mod/c.log")
	slices.Sort(skippedPaths)
	assertPaths(t, skippedPaths, ".gitignore:false .ignore:false a.log:false mod/private:false out:true")
	if !IsIgnored(root, "out/not/yet") || !IsIgnored(root, ".git/config") || IsIgnored(root, "mod/new.log") {
		t.Error("IsIgnored disagrees with VisitFiles")
	}
}

func TestGitConfigurationIsApplied(t *testing.T) {
	homeDir, root := isolateHome(t), t.TempDir()
	filetest.WriteFiles(t, homeDir, ".gitconfig", "[include]\n\tpath = more\n", "more", "[Core]\r\n excludesFile = \"~/my; rules\" # note\r\n", "my; rules", "*.Tmp\n")
	filetest.WriteFiles(t, root, "a.Tmp", "", "b.tmp", "", "c", "")
	assertPaths(t, mustListFiles(t, root, Options{}), "b.tmp c")
	filetest.WriteFiles(t, root, ".git/config", "[core]\nignorecase = true\n")
	assertPaths(t, mustListFiles(t, root, Options{}), "c")
}

func TestVisitFilesStopsOnError(t *testing.T) {
	isolateHome(t)
	root := t.TempDir()
	for i := range 3 * entriesPerTask {
		filetest.WriteFiles(t, root, fmt.Sprint(i), "")
	}
	if fileCount := len(mustListFiles(t, root, Options{})); fileCount != 3*entriesPerTask {
		t.Errorf("visited %d files", fileCount)
	}
	errStop := errors.New("stop")
	visitFile := func(string, fs.DirEntry) error { return errStop }
	if err := VisitFiles(t.Context(), root, Options{}, visitFile); !errors.Is(err, errStop) {
		t.Errorf("got %v, expected the visitor's error", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := VisitFiles(ctx, root, Options{}, visitFile); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v after cancellation", err)
	}
	if err := VisitFiles(t.Context(), root+"/absent", Options{}, visitFile); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v for a missing root", err)
	}
}

func FuzzPattern(f *testing.F) {
	f.Add("!/a/**/[[:alpha:]-z]*\\ \n", "a/b/c ")
	f.Fuzz(func(t *testing.T, text, name string) {
		(&ruleSet{}).withPatterns("/", text, false).isIgnored("/"+name, true)
		unquoteValue(text)
		if name == "" || strings.ContainsAny(name, "/\r\n") {
			return
		}
		var escapedName []byte
		for _, c := range []byte(name) {
			escapedName = append(escapedName, '\\', c)
		}
		if !(&ruleSet{}).withPatterns("/", string(escapedName), false).isIgnored("/dir/"+name, false) {
			t.Errorf("%q does not match itself", name)
		}
	})
}

package tools

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"gantry/tools/git/gittest"
	"gantry/tools/secret"
	"gantry/tools/walk"
)

func newRepositoryFixture(t *testing.T, repo *gittest.Repo) toolFixture {
	return toolFixture{t, &Env{Tree: &Tree{Root: repo.Dir, Dir: repo.Dir}, IsSecretPath: secret.IsSecretFile}}
}

func TestTrackedFilesAreExemptFromIgnoreRules(t *testing.T) {
	repo := gittest.NewRepo(t, "lib/core.py", "needle\n", "lib-x", "", "src/a.log", "needle\n", "vendor/v", "needle\n")
	repo.WriteFiles(".gitignore", "lib/\n*.log\n", ".ignore", "vendor\n", "lib/built.py", "needle\n", "lib/cache/c", "needle\n", "src/b.log", "needle\n")
	repo.WriteFiles("inner/.gitignore", "gen\n", "inner/gen/g", "needle\n")
	repo.MustRunGit("-C", "inner", "init", "--quiet")
	repo.MustRunGit("-C", "inner", "add", "--force", "gen/g")
	fixture := newRepositoryFixture(t, repo)
	fixture.assertEqual(fixture.mustCall(NewSearchFilesTool(), searchParams{Query: "needle"}).Text, "inner/gen/g:1:needle\nlib/core.py:1:needle\nsrc/a.log:1:needle\n"+
		"[Tracked, but omitted by an .ignore file unless given as path: vendor]\n")
	fixture.assertEqual(fixture.mustCall(NewListFilesTool(), listParams{Glob: ".git/refs/*"}).Text, "No files.\n[Ignored, and omitted unless given as path: .git]\n")
	fixture.assertEqual(fixture.mustCall(NewSearchFilesTool(), searchParams{Query: "needle", Path: "src"}).Text, "src/a.log:1:needle\n")
	fixture.assertEqual(fixture.mustCall(NewListFilesTool(), listParams{Glob: "lib/*.py"}).Text, "lib/core.py\n[Ignored, and omitted unless given as path: lib/built.py]\n")
	fixture.assertContains(strings.Join(walk.ListFiles(t.Context(), repo.Dir, 100, nil), " "), " lib/core.py ")

	repo.MustRunGit("add", "--force", "src/b.log")
	fixture.assertContains(fixture.mustCall(NewSearchFilesTool(), searchParams{Query: "needle"}).Text, "src/b.log:1:")
	repo.WriteFiles(".git/index", "corrupt")
	fixture.assertContains(fixture.mustCall(NewSearchFilesTool(), searchParams{Query: "needle"}).Text, "[Unreadable, so the result may be incomplete: .git/index]")
}

func TestGlobMatchesLiteralBracketsAndBraces(t *testing.T) {
	fixture := newToolFixture(t)
	for _, name := range []string{"[id]/page.tsx", "i/page.tsx", "[...slug]/a.ts", "[[...all]]/b.ts", "(group)/c.ts", "{x}/d.ts", "{a,b}/e.ts", "p/[id].js", "a[b/f.ts", "{{c.name}}/g.py", "9\u202fAM.png"} {
		fixture.writeFiles("app/"+name, "")
	}
	for pattern, expected := range map[string]string{
		"app/[id]/*.tsx":                         "app/[id]/page.tsx\n",
		`app/\[id\]/*.tsx`:                       "app/[id]/page.tsx\n",
		"app/[id]/[o-q]*.{ts,tsx}":               "app/[id]/page.tsx\n",
		"./app//i/../[id]/./*.tsx":               "app/[id]/page.tsx\n",
		"app/[id]":                               "app/[id]/page.tsx\n",
		"app/[id]/":                              "app/[id]/page.tsx\n",
		"app/[hi]/*.tsx":                         "app/i/page.tsx\n",
		"**/[...slug]/*":                         "app/[...slug]/a.ts\n",
		"**/[[...all]]/*":                        "app/[[...all]]/b.ts\n",
		"app/(group)/*":                          "app/(group)/c.ts\n",
		"*/{x}/*":                                "app/{x}/d.ts\n",
		"app/{a,b}/*":                            "app/{a,b}/e.ts\n",
		"app/a[b/*":                              "app/a[b/f.ts\n",
		"**/{{c.name}}/*.py":                     "app/{{c.name}}/g.py\n",
		"[id].{js,jsx}":                          "app/p/[id].js\n",
		"* AM.png":                               "app/9\u202fAM.png\n",
		fixture.resolvePath("app/[id]") + "/*.*": "app/[id]/page.tsx\n",
	} {
		fixture.assertEqual(pattern+": "+fixture.mustCall(NewListFilesTool(), listParams{Glob: pattern}).Text, pattern+": "+expected)
	}
	fixture.assertCallFails(NewListFilesTool(), listParams{Glob: "../other/*.go"}, "pass their directory as path")
}

func TestSkippedPathsAreReported(t *testing.T) {
	fixture := newToolFixture(t, ".gitignore", "dist\n", "app/web/dist/a.js", "needle\n", "shared/b.py", "needle\n", "../outside/c.py", "needle private\n", "doc.pdf", "%PDF-1.4 needle")
	for linkPath, target := range map[string]string{"app/lib": "../shared", "far": "../outside", "far.py": "../outside/c.py", "near.py": "shared/b.py", "built": "app/web/dist", "dangling": "none"} {
		fixture.assertNoError(os.Symlink(target, fixture.resolvePath(linkPath)))
	}
	const linkNote = "[Symbolic links to directories, not followed unless given as path: "
	fixture.assertEqual(fixture.mustCall(NewListFilesTool(), listParams{Glob: "app/lib/*.py"}).Text, "No files.\n"+linkNote+"app/lib]\n")
	fixture.assertEqual(fixture.mustCall(NewListFilesTool(), listParams{Path: "app/lib"}).Text, "shared/b.py\n")
	fixture.assertEqual(fixture.mustCall(NewListFilesTool(), listParams{Glob: "app/web/**/*.js"}).Text, "No files.\n[Ignored, and omitted unless given as path: app/web/dist]\n")
	fixture.assertEqual(fixture.mustCall(NewSearchFilesTool(), searchParams{Query: "needle"}).Text, "shared/b.py:1:needle\n"+linkNote+"built, far]\n"+
		"[Symbolic links to files, not searched unless given as path: far.py]\n[Not searched: 1 binary file.]\n")
	fixture.assertContains(fixture.mustCall(NewSearchFilesTool(), searchParams{Query: "absent"}).Text, "given as path: app/web/dist]", "[Binary, not searched: doc.pdf]")
}

func TestUnreadableDirectoryIsReported(t *testing.T) {
	fixture := newToolFixture(t, "a", "needle\n")
	// A path longer than PATH_MAX is unreadable even for root, unlike a directory
	// with mode 0.
	root, err := os.OpenRoot(fixture.env.Root)
	fixture.assertNoError(err)
	defer root.Close()
	fixture.assertNoError(root.MkdirAll(strings.Repeat(strings.Repeat("d", 200)+"/", 25), 0o755))
	fixture.assertContains(fixture.mustCall(NewSearchFilesTool(), searchParams{Query: "needle"}).Text, "a:1:needle\n[Unreadable, so the result may be incomplete: ddd")
	fixture.assertContains(fixture.mustCall(NewListFilesTool(), listParams{}).Text, "a\n[Unreadable")
}

func TestGitDiffShowsDirtySubmodulesWithoutRunningTheirPrograms(t *testing.T) {
	repo := gittest.NewRepo(t, "a", "1\n", ".gitignore", "out\n")
	repo.WriteFiles("out", "", "module/m", "1\n", "module/.gitattributes", "m filter=inner\n", "module/nested/n", "1\n")
	for _, directory := range []string{"module/nested", "module", "."} {
		repo.MustRunGit("-C", directory, "init", "--quiet")
		repo.MustRunGit("-C", directory, "add", "--all")
		repo.MustRunGit("-C", directory, "commit", "--quiet", "--message=add")
	}
	markerPath := t.TempDir() + "/marker"
	repo.MustRunGit("-C", "module", "config", "filter.inner.clean", "touch "+markerPath)
	repo.MustRunGit("-C", "module", "config", "core.fsmonitor", "touch "+markerPath)
	fixture := newRepositoryFixture(t, repo)
	fixture.assertEqual(fixture.mustCall(NewGitDiffTool(GitDiffOptions{}), gitDiffParams{}).Text, noChangesText)
	fixture.assertContains(fixture.mustCall(NewGitDiffTool(GitDiffOptions{}), gitDiffParams{Path: "out"}).Text, "ignored")
	fixture.assertContains(fixture.mustCall(NewGitDiffTool(GitDiffOptions{}), gitDiffParams{Path: "*.go"}).Text, "does not exist")
	for _, name := range []string{"module/nested/n", "module/m"} {
		repo.WriteFiles("module/nested/n", "1\n", name, "2\n")
		for _, ref := range []string{"", "HEAD"} {
			fixture.assertContains(fixture.mustCall(NewGitDiffTool(GitDiffOptions{}), gitDiffParams{Ref: ref}).Text, "+++ b/module\n", "-dirty\n", "Pass it as path")
		}
	}
	fixture.assertContains(fixture.mustCall(NewGitDiffTool(GitDiffOptions{}), gitDiffParams{Path: "module"}).Text, "-1\n+2\n", `The git filter "inner" was not run`)
	if _, err := os.Stat(markerPath); err == nil {
		t.Error("git ran a program from the submodule's configuration")
	}
}

func TestGitDiffOfLFSFilesMatchesGit(t *testing.T) {
	if _, err := exec.LookPath("git-lfs"); err != nil {
		t.Skip(err)
	}
	repo := gittest.NewRepo(t)
	repo.MustRunGit("lfs", "install", "--local", "--skip-repo")
	repo.CommitFiles(".gitattributes", "*.dat filter=lfs -text\n", "text.dat", "1\n", "binary.dat", strings.Repeat("\x00", 5000))
	for _, name := range []string{"text.dat", "binary.dat"} {
		content := repo.ReadFile(name)
		repo.AssertNoError(os.Rename(repo.ResolvePath(name), t.TempDir()+"/old"))
		repo.WriteFiles(name, content)
	}
	fixture := newRepositoryFixture(t, repo)
	fixture.assertEqual(fixture.mustCall(NewGitDiffTool(GitDiffOptions{}), gitDiffParams{}).Text, noChangesText)
	fixture.assertEqual(fixture.mustCall(NewGitDiffTool(GitDiffOptions{}), gitDiffParams{Ref: "HEAD"}).Text, noChangesText)
	repo.WriteFiles("text.dat", "2\n")
	actual := fixture.mustCall(NewGitDiffTool(GitDiffOptions{}), gitDiffParams{}).Text
	_, expected, _ := strings.Cut(repo.MustRunGit("diff"), "--- a/")
	fixture.assertContains(actual, expected, "+oid sha256:")

	repo.WriteFiles("new.dat", "3\n")
	repo.MustRunGit("add", "new.dat")
	repo.WriteFiles("new.dat", "4\n")
	_, expected, _ = strings.Cut(repo.MustRunGit("diff", "HEAD", "--", "new.dat"), "--- /dev/null")
	fixture.assertContains(fixture.mustCall(NewGitDiffTool(GitDiffOptions{}), gitDiffParams{Ref: "HEAD"}).Text, expected, "+++ b/new.dat")
}

package git

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gantry/tools/git/gittest"
)

// createRecorderScript returns a script that copies stdin to stdout and logs
// its first argument, and a function that reads the log.
func createRecorderScript(t *testing.T) (command string, readInvocations func() string) {
	dir := t.TempDir()
	command = filepath.Join(dir, "record")
	if err := os.WriteFile(command, []byte("#!/bin/sh\necho \"$1\" >>"+dir+"/log\ncat\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	return command, func() string {
		data, _ := os.ReadFile(filepath.Join(dir, "log"))
		return string(data)
	}
}

func TestUntrustedRepositoryRunsNoProgram(t *testing.T) {
	r := gittest.NewRepo(t, "a", "1\n", "b", "1\n", "c", "1\n", ".gitattributes", "a filter=x=y\nb filter=long\nc diff=d\n")
	recorderPath, readInvocations := createRecorderScript(t)
	r.MustRunGit("init", "--quiet", "module")
	r.WriteFiles("module/m", "1\n", "module/.gitattributes", "m filter=inner\n")
	r.MustRunGit("-C", "module", "add", ".")
	r.MustRunGit("-C", "module", "commit", "-m", "one")
	r.CommitFiles(".gitmodules", "[submodule \"module\"]\npath = module\nignore = none\n")
	r.MustRunGit("-C", "module", "config", "filter.inner.clean", recorderPath+" submodule")
	r.WriteFiles("a", "2\n", "b", "2\n", "c", "2\n", "module/m", "2\n", ".git/included", "[filter \"x=y\"]\nrequired\nclean = "+recorderPath+" clean\n")
	for key, value := range map[string]string{
		"core.fsmonitor": "", "core.pager": "", "diff.external": "", "diff.d.textconv": "", "diff.d.command": "",
		"filter.long.process": "", "include.path": "included", "submodule.module.ignore": "none", "diff.submodule": "diff",
	} {
		if value == "" {
			value = recorderPath + " " + key
		}
		r.MustRunGit("config", key, value)
	}
	writeHook(r, "post-index-change", recorderPath+" hook")
	repo := mustOpenRepo(r)
	allChanges := mustListChanges(t, repo)
	_, err := repo.CompareRevision(t.Context(), "HEAD")
	r.AssertNoError(errors.Join(err, repo.StageLines(t.Context(), allChanges[2], nil), repo.UnstageLines(t.Context(), mustListChanges(t, repo)[2], nil)))
	if err := repo.StageLines(t.Context(), allChanges[0], nil); !errors.Is(err, ErrUntrusted) {
		t.Errorf("staging a file without its filter: %v", err)
	}
	if _, _, err := repo.newRunner(t.Context()).readCommitFile("HEAD", "b"); !errors.Is(err, ErrUntrusted) {
		t.Errorf("restoring a file without its filter: %v", err)
	}
	if readInvocations() != "" {
		t.Fatalf("started: %s", readInvocations())
	}
	r.MustRunGit("config", "--unset", "filter.long.process")
	repo.IsTrusted = true
	r.AssertNoError(repo.StageLines(t.Context(), mustListChanges(t, repo)[0], nil))
	if actual := readInvocations(); actual == "" || strings.ReplaceAll(actual, "clean\n", "") != "" {
		t.Errorf("a trusted repository started %q, expected only its filter", actual)
	}
}

func TestMissingObjectIsNotFetched(t *testing.T) {
	r := gittest.NewRepo(t, "f", "1\n")
	recorderPath, readInvocations := createRecorderScript(t)
	id := r.MustRunGit("rev-parse", "HEAD:f")
	r.AssertNoError(os.Remove(r.ResolvePath(".git/objects/" + id[:2] + "/" + strings.TrimSpace(id[2:]))))
	r.WriteFiles("f", "2\n", ".git/config", r.ReadFile(".git/config")+
		"[remote \"origin\"]\npromisor\nurl = "+t.TempDir()+"\nuploadpack = "+recorderPath+" fetch </dev/null\n[protocol \"file\"]\nallow = always\n")
	if _, err := mustOpenRepo(r).ListChanges(t.Context()); err == nil || readInvocations() != "" {
		t.Errorf("error %v, started %q", err, readInvocations())
	}
}

func TestCommitNeitherRunsNorSkipsUntrustedHooks(t *testing.T) {
	r := gittest.NewRepo(t, "f", "1\n")
	repo := mustOpenRepo(r)
	commitStaged := func() error {
		_, err := repo.CommitStaged(t.Context(), "#1 subject\n\nbody\n", false)
		return err
	}
	if err := commitStaged(); err == nil || err.Error() != "nothing is staged" {
		t.Errorf("with nothing staged: %v", err)
	}
	r.WriteFiles("f", "2\n")
	r.MustRunGit("add", "f")
	t.Setenv("MODEL_KEY", "hunter2")
	repo.SecretEnv = []string{"MODEL_KEY"}
	writeHook(r, "pre-commit", `echo "lint failed<$MODEL_KEY$GIT_ALLOW_PROTOCOL>"; exit 1`)
	if err := commitStaged(); !errors.Is(err, ErrUntrusted) || !strings.Contains(err.Error(), "pre-commit") {
		t.Errorf("untrusted: %v", err)
	}
	repo.IsTrusted = true
	if err := commitStaged(); err == nil || !strings.Contains(err.Error(), "lint failed<>") {
		t.Errorf("trusted: %v", err)
	}
	repo.IsTrusted = false
	r.AssertNoError(errors.Join(os.Remove(r.ResolvePath(".git/hooks/pre-commit")), commitStaged()))
	if actual := r.MustRunGit("log", "-1", "--format=%B"); actual != "#1 subject\n\nbody\n\n" {
		t.Errorf("message %q", actual)
	}
}

func TestUnreadableConfigFailsClosed(t *testing.T) {
	r := gittest.NewRepo(t, "f", "1\n")
	repo := mustOpenRepo(r)
	r.WriteFiles(".git/config", "[broken")
	if err := repo.newRunner(t.Context()).checkFilterTrust("f"); err == nil {
		t.Error("checkFilterTrust succeeded without reading the configuration")
	}
	if output, err := repo.Run(t.Context(), nil, "version"); err == nil {
		t.Errorf("Run printed %q without reading the configuration", output)
	}
}

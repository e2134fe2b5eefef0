//go:build unix

package snapshot

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// childRequestVariable is the environment variable that passes a JSON
// childRequest to the test binary.
const childRequestVariable = "SNAPSHOT_TEST_CHILD"

// childRequest describes an undo or a redo to run in a child process, with one
// injected fault.
type childRequest struct {
	Root, State   string
	Redo          bool
	KillAt        int    // the 1-based injectFault call at which the process sends itself SIGKILL
	FailFrom      int    // the first 1-based injectFault call that returns ENOSPC
	FileSizeLimit uint64 // if nonzero, the child's RLIMIT_FSIZE in bytes
}

func runChild(encodedRequest string) (exitCode int) {
	var request childRequest
	ctx, pointCount := context.Background(), 0
	err := json.Unmarshal([]byte(encodedRequest), &request)
	store := Open(request.State, request.Root)
	store.injectFault = func() error {
		pointCount++
		if pointCount == request.KillAt {
			_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
			select {}
		}
		if request.FailFrom > 0 && pointCount >= request.FailFrom {
			return unix.ENOSPC
		}
		return nil
	}
	if err == nil && request.FileSizeLimit > 0 {
		err = unix.Setrlimit(unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: request.FileSizeLimit, Max: request.FileSizeLimit})
	}
	var plan *Plan
	if err == nil && request.Redo {
		plan, err = store.PlanRedo(ctx)
	} else if err == nil {
		plan, err = store.PlanUndo(ctx, Selection{})
	}
	var report Report
	if err == nil {
		report, err = plan.Apply(ctx)
	}
	fmt.Println(report.Summary, err)
	if err != nil {
		return 1
	}
	return 0
}

func (p *projectFixture) applyInChild(request childRequest) (isComplete bool, output string) {
	request.Root, request.State = p.root, p.stateDirectory
	encodedRequest, err := json.Marshal(request)
	p.assertNoError(err)
	child := exec.Command(os.Args[0])
	child.Env = append(os.Environ(), childRequestVariable+"="+string(encodedRequest))
	combinedOutput, err := child.CombinedOutput()
	if child.ProcessState.ExitCode() > 1 {
		p.t.Fatalf("the child crashed: %s", combinedOutput)
	}
	return err == nil, string(combinedOutput)
}

// describeProject returns the mode and content of each path outside .git, and
// the git index entries under the key "index".
func (p *projectFixture) describeProject() map[string]string {
	state := p.readTreeState()
	maps.DeleteFunc(state, func(path, _ string) bool { return isUnderGitDirectory(path) })
	state["index"] = p.mustRunShell("git ls-files --stage")
	return state
}

func (p *projectFixture) assertProject(expected map[string]string) {
	p.t.Helper()
	actual := p.describeProject()
	for _, state := range []map[string]string{expected, actual} {
		for path := range state {
			if actual[path] != expected[path] {
				p.t.Fatalf("%s is %.200q, expected %.200q", path, actual[path], expected[path])
			}
		}
	}
}

// mutateRandomly runs one edit or command on tracked, untracked, ignored or large files.
func (p *projectFixture) mutateRandomly(random *rand.Rand) {
	paths := []string{"tracked", "src/tracked", "src", "untracked", "new/deep/file", ".env", "data/x", "data", "large", "data/large", "linked"}
	path, otherPath := paths[random.IntN(len(paths))], paths[random.IntN(len(paths))]
	content := make([]byte, []int{0, 10, 3000, chunkSize + 5000}[random.IntN(4)])
	_, _ = rand.NewChaCha8([32]byte{byte(random.Uint32())}).Read(content)
	writeFile := func() error {
		return errors.Join(os.MkdirAll(filepath.Dir(p.resolvePath(path)), 0o755), os.WriteFile(p.resolvePath(path), content, 0o644))
	}
	scripts := []string{
		"rm -rf $1", "mv $1 $2", "echo more >> $1", "chmod 750 $1", "rm -rf $1; ln -s nowhere $1", "rm -rf $1; mkdir $1; echo x > $1/x",
		"rm -rf $1; echo file > $1", "git add -A", "git rm -rqf --cached $1",
	}
	switch choiceIndex := random.IntN(len(scripts) + 4); {
	case choiceIndex < len(scripts):
		p.mustRecordScript(fmt.Sprintf("set -- %s %s; (%s) || true", path, otherPath, scripts[choiceIndex]))
	case choiceIndex%2 == 0:
		_, _ = p.store.RecordEdit(p.t.Context(), p.turn, []string{path}, writeFile) // a failed write is a valid test case
	default:
		p.mustRecordCommand(func() { _ = writeFile() })
	}
}

func drawFault(random *rand.Rand) childRequest {
	switch random.IntN(3) {
	case 0:
		return childRequest{KillAt: 1 + random.IntN(8)}
	case 1:
		return childRequest{FailFrom: 1 + random.IntN(8)}
	}
	return childRequest{FileSizeLimit: 1 << (6 + random.IntN(15))}
}

func TestUndoAndRedoCompleteAfterRandomFaults(t *testing.T) {
	for seed := range uint64(30) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(seed, 0))
			p := newRepository(t, ".gitignore", ".env\ndata/\n", "tracked", "1\n", "src/tracked", "2\n")
			p.writeFiles("untracked", "3", ".env", "KEY=4", "data/x", "5", "linked", "6",
				"large", strings.Repeat("large\n", chunkSize/5), "data/large", strings.Repeat("data\n", chunkSize/4))
			p.mustRunShell("ln linked ../hard-link")
			states := []map[string]string{p.describeProject()}
			for turnIndex := range 2 {
				p.startTurn()
				for range 2 + random.IntN(6) {
					p.mutateRandomly(random)
				}
				p.mustRecordEdit("turn", fmt.Sprint(turnIndex))
				states = append(states, p.describeProject())
			}
			for _, transition := range [][2]int{{2, 1}, {1, 0}, {0, 1}} {
				sourceState, targetState := states[transition[0]], states[transition[1]]
				request := drawFault(random)
				request.Redo = transition[1] > transition[0]
				if isComplete, output := p.applyInChild(request); !isComplete {
					t.Logf("%+v: %s", request, output)
					for path, state := range p.describeProject() {
						if state[0:min(1, len(state))] == "-" && state != sourceState[path] && state != targetState[path] && !strings.Contains(path, ".gantry-tmp-") {
							t.Fatalf("%s is torn: %.100q", path, state)
						}
					}
					if isComplete, output = p.applyInChild(childRequest{Redo: request.Redo}); !isComplete {
						t.Fatalf("the retry failed: %s", output)
					}
				}
				p.assertProject(targetState)
			}
		})
	}
}

func TestKilledUndoOfManyFilesIsResumed(t *testing.T) {
	const fileCount = 3000
	writeAllFiles := func(p *projectFixture, content string) {
		for i := range fileCount {
			p.writeFiles(fmt.Sprintf("d%d/f%d", i%30, i), fmt.Sprint(content, i))
		}
	}
	p := newProject(t)
	writeAllFiles(p, "the original ")
	p.mustRecordEdit("earlier", "stays")
	stateBefore := p.readTreeState()
	p.startTurn()
	p.mustRecordCommand(func() { writeAllFiles(p, "new") })
	stateAfter := p.readTreeState()
	// The first kill is between a temporary file's write and its rename; the second is after the last rename.
	for _, killPointIndex := range []int{fileCount, fileCount + 3} {
		if isComplete, output := p.applyInChild(childRequest{KillAt: killPointIndex}); isComplete {
			t.Fatalf("the child was not killed: %s", output)
		}
	}
	assertContainsAll(t, p.mustUndo().Summary, "Completed the interrupted undo")
	p.assertTreeState(stateBefore)
	p.mustRedo()
	p.assertTreeState(stateAfter)
}

func TestRedoCancelsKilledUndo(t *testing.T) {
	p := newProject(t, "a", "1", "b", "1", "swap", "file")
	p.mustRecordScript("echo 2 > a; echo 2 > b; rm swap; mkdir swap; echo x > swap/x")
	stateAfter := p.readTreeState()
	for killPointIndex := 1; killPointIndex <= 9; killPointIndex++ {
		p.applyInChild(childRequest{KillAt: killPointIndex})
		p.mustRedo()
		p.assertTreeState(stateAfter)
	}
}

func TestTornHardLinkIsCompleted(t *testing.T) {
	p := newProject(t, "a", "the original")
	p.mustRunShell("ln a ../link")
	p.mustRecordScript("printf 'the much longer replacement' > a")
	p.applyInChild(childRequest{KillAt: 2})
	p.writeFiles("a", "the originalger replacement") // the content that a kill between write and truncate would leave
	p.mustUndo()
	p.assertFileContents("a", "the original", "../link", "the original")
}

func TestFileSizeLimitLeavesFileUnchanged(t *testing.T) {
	originalContent := generateRandomContent(100_000)
	p := newProject(t, "a", originalContent)
	p.mustRecordScript("echo small > a")
	isComplete, output := p.applyInChild(childRequest{FileSizeLimit: 50_000})
	if assertContainsAll(t, output, "No file was changed", "file too large"); isComplete {
		t.Error("the undo reported success")
	}
	p.assertFileContents("a", "small\n")
	p.mustUndo()
	p.assertFileContents("a", originalContent)
}

// TestUndoRecoversFromFullDisk reruns itself in a mount namespace, with the
// project and the store on a small tmpfs.
func TestUndoRecoversFromFullDisk(t *testing.T) {
	if os.Getenv("ON_SMALL_DISK") == "" {
		if err := exec.Command("unshare", "-Urm", "mount", "-t", "tmpfs", "none", t.TempDir()).Run(); err != nil {
			t.Skipf("cannot mount a tmpfs: %v", err)
		}
		child := exec.Command("unshare", "-Urm", "sh", "-c", `mount -t tmpfs -o size=4m none "$TMPDIR" && exec "$0" -test.run '^TestUndoRecoversFromFullDisk$'`, os.Args[0])
		child.Env = append(os.Environ(), "ON_SMALL_DISK=1", "TMPDIR="+t.TempDir())
		if output, err := child.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		return
	}
	originalContent := generateRandomContent(300_000)
	p := newProject(t, "a", originalContent)
	p.mustRecordEdit("earlier", "stays")
	fillDisk := func(freeBytes int64) {
		if err := os.WriteFile(p.resolvePath("../filler"), make([]byte, 5<<20), 0o600); !errors.Is(err, unix.ENOSPC) {
			t.Fatalf("the disk is not full: %v", err)
		}
		info, err := os.Stat(p.resolvePath("../filler"))
		p.assertNoError(err)
		p.assertNoError(os.Truncate(p.resolvePath("../filler"), info.Size()-freeBytes))
	}
	for _, freeBytes := range []int64{0, 8192, 100_000} {
		p.startTurn()
		p.mustRecordScript("echo small > a")
		fillDisk(freeBytes)
		if report, err := p.mustPlanUndo().Apply(t.Context()); !errors.Is(err, unix.ENOSPC) || len(report.ChangedPaths) > 0 {
			t.Fatalf("unexpected report %+v or error %v", report, err)
		}
		p.assertFileContents("a", "small\n")
		p.mustRunShell("rm ../filler")
		p.mustUndo()
		p.assertFileContents("a", originalContent, "earlier", "stays")
	}

	// The disk fills during a command, so that neither its result nor its record can be saved at once.
	p.startTurn()
	p.mustRecordCommand(func() {
		p.writeFiles("a", generateRandomContent(200_000))
		for i := range 200 {
			p.writeFiles(fmt.Sprint("a-long-file-name-that-fills-the-journal-", i), "")
		}
		fillDisk(0)
	})
	p.mustRunShell("rm ../filler")
	p.mustUndo()
	p.assertFileContents("a", originalContent, "earlier", "stays", "a-long-file-name-that-fills-the-journal-1", "")
}

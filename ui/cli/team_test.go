package cli_test

import (
	"archive/zip"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"gantry/agent/llm"
	"gantry/agent/message"
	"gantry/agent/mockmodel"
)

// scriptedTeam scripts the model for a team run. It is stateless, so it serves
// resumed and new runs alike.
type scriptedTeam struct {
	plan     string
	scaffold map[string]string
	// filesByTask contains the files that each worker writes before running
	// testCommand, if set.
	filesByTask map[string]map[string]string
	testCommand string
	delay       time.Duration
}

func (s scriptedTeam) newModel() *mockmodel.Model {
	return &mockmodel.Model{ContextWindow: 200_000, Script: func(req llm.Request) mockmodel.Step {
		step := s.buildReply(req)
		step.Delay = s.delay
		return step
	}}
}

func (s scriptedTeam) buildReply(req llm.Request) (step mockmodel.Step) {
	line, _, _ := strings.Cut(req.Messages[0].Text, "\n")
	task, isWorker := strings.CutPrefix(line, "Task: ")
	switch {
	case len(req.Tools) == 0:
		files := []map[string]string{}
		for path, content := range s.scaffold {
			files = append(files, map[string]string{"path": path, "content": content})
		}
		data, _ := json.Marshal(files)
		return mockmodel.NewTextStep(string(data))
	case !isWorker:
		return mockmodel.NewTextStep(s.plan)
	case len(req.Messages) == 1:
		for _, path := range slices.Sorted(maps.Keys(s.filesByTask[task])) {
			step.Calls = append(step.Calls, mockmodel.NewCall("write_file", "path", path, "content", s.filesByTask[task][path]))
		}
		if s.testCommand != "" {
			step.Calls = append(step.Calls, mockmodel.NewCall("bash", "command", s.testCommand))
		}
		return step
	}
	return mockmodel.NewTextStep("Built " + task + ".")
}

func mustRunCommand(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	return strings.TrimSpace(string(out))
}

// runInProject runs script with the directory and environment of gantryCmd.
func runInProject(t testing.TB, gantryCmd *exec.Cmd, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-c", script)
	cmd.Dir, cmd.Env = gantryCmd.Dir, gantryCmd.Env
	return mustRunCommand(t, cmd)
}

// assertTeamBuildsProject runs team in an empty directory, then runs script in
// a fresh clone of the result.
func assertTeamBuildsProject(t *testing.T, team scriptedTeam, env []string, lockfile, script, expected string) {
	model := team.newModel()
	newCommand := newCommandFactory(t, model)
	mustRunCommand(t, newCommand("team", "Greet people"))
	cmd := newCommand("team", "--continue", "--yes", "--allow", "bash("+team.testCommand+")")
	if lockfile == "go.sum" {
		warmGoCache(t, runInProject(t, cmd, `cd; echo "$HOME/.cache/gantry/projects/$(ls .local/state/gantry/projects)/sandbox/gocache"`))
	}
	cmd.Env = append(cmd.Env, env...)
	mustRunCommand(t, cmd)
	cloneDir := t.TempDir()
	if actual := runInProject(t, cmd, "git status --porcelain; git ls-tree --name-only $(git rev-list --max-parents=0 main) "+lockfile); actual != lockfile {
		t.Errorf("the status and the first commit's lockfile are %q", actual)
	}
	if actual := runInProject(t, cmd, "git clone -q . "+cloneDir+" && cd "+cloneDir+" && "+script); !strings.HasSuffix(actual, expected) {
		t.Errorf("the project printed:\n%s", actual)
	}
	for _, req := range model.Requests() {
		if lastMessage := req.Messages[len(req.Messages)-1]; lastMessage.Role == message.Tool && !strings.HasPrefix(lastMessage.Text, "exit 0") {
			t.Errorf("a worker's test command failed:\n%s", lastMessage.Text)
		}
	}
	if actual, expected := len(model.Requests()), 2+2*len(team.filesByTask); actual != expected {
		t.Errorf("the model received %d requests, expected %d", actual, expected)
	}
}

// warmGoCache hard-links the build cache into dir, so that the sandbox does not
// compile the standard library. If linking fails, the test is only slower.
func warmGoCache(t *testing.T, dir string) {
	cacheDir := mustRunCommand(t, exec.Command("go", "env", "GOCACHE"))
	for i := range 256 {
		shardName := fmt.Sprintf("%02x", i)
		assertNoError(t, os.MkdirAll(filepath.Join(dir, shardName), 0o700))
		entries, _ := os.ReadDir(filepath.Join(cacheDir, shardName))
		for _, entry := range entries {
			_ = os.Link(filepath.Join(cacheDir, shardName, entry.Name()), filepath.Join(dir, shardName, entry.Name()))
		}
	}
}

// newGoTeam scripts a team that builds a greeting program, which imports module
// at version as dep. call is a Go expression on dep that evaluates to expected.
func newGoTeam(module, version, call, expected string) scriptedTeam {
	return scriptedTeam{
		plan: "---\nsetup: go mod download all\ncheck: go test ./...\ntasks:\n" +
			"  - {name: greet, description: Greet., owns: [greet/greet.go, greet/*_test.go]}\n" +
			"  - {name: names, description: List names., owns: [names/names.go]}\n" +
			"  - {name: cli, description: Wire it., owns: [main.go, go.mod, go.sum], after: [greet, names]}\n---\n# Architecture\n",
		scaffold: map[string]string{"go.mod": "module greeter\n\ngo 1.22\n\nrequire " + module + " " + version + "\n", ".gitignore": "/greeter\n"},
		filesByTask: map[string]map[string]string{
			"greet": {
				"greet/greet.go":      "package greet\n\nimport dep \"" + module + "\"\n\nfunc Hello(name string) string { return name + \" \" + " + call + " }\n",
				"greet/greet_test.go": "package greet\n\nimport \"testing\"\n\nfunc TestHello(t *testing.T) {\n\tif Hello(\"x\") != \"x " + expected + "\" {\n\t\tt.Fail()\n\t}\n}\n",
			},
			"names": {"names/names.go": "package names\n\nconst First = \"Ada\"\n"},
			"cli":   {"main.go": "package main\n\nimport (\n\t\"greeter/greet\"\n\t\"greeter/names\"\n)\n\nfunc main() { println(greet.Hello(names.First)) }\n"},
		},
		testCommand: "go test ./...",
	}
}

func buildGoEnv(t *testing.T, extraVariables ...string) []string {
	return append(extraVariables, "GOFLAGS=-modcacherw -buildvcs=false", "GOTOOLCHAIN=local", "GOSUMDB=off", "GOCACHE="+mustRunCommand(t, exec.Command("go", "env", "GOCACHE")))
}

func TestTeamBuildsGoProjectWithDependency(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs the Go compiler")
	}
	proxyDir := t.TempDir()
	dir := filepath.Join(proxyDir, "example.com/wave/@v")
	assertNoError(t, os.MkdirAll(dir, 0o755))
	assertNoError(t, os.WriteFile(dir+"/v1.0.0.mod", []byte("module example.com/wave\n"), 0o644))
	assertNoError(t, os.WriteFile(dir+"/v1.0.0.info", []byte(`{"Version": "v1.0.0"}`), 0o644))
	file, err := os.Create(dir + "/v1.0.0.zip")
	assertNoError(t, err)
	zipWriter := zip.NewWriter(file)
	sourceWriter, err := zipWriter.Create("example.com/wave@v1.0.0/wave.go")
	assertNoError(t, err)
	fmt.Fprint(sourceWriter, "package wave\n\nconst Hand = \"waves\"\n")
	assertNoError(t, cmp.Or(zipWriter.Close(), file.Close()))
	assertTeamBuildsProject(t, newGoTeam("example.com/wave", "v1.0.0", "dep.Hand", "waves"), buildGoEnv(t, "GOPROXY=file://"+proxyDir), "go.sum", "go test ./... && go run .", "Ada waves")
}

// newIndependentTeam scripts a plan of taskCount tasks without dependencies.
func newIndependentTeam(taskCount int, header string) scriptedTeam {
	team := scriptedTeam{plan: "---\n" + header + "\ntasks:\n", filesByTask: map[string]map[string]string{}}
	for i := range taskCount {
		name := fmt.Sprint("part", i)
		team.plan += fmt.Sprintf("  - {name: %s, description: Write it., owns: [%[1]s.sh]}\n", name)
		team.filesByTask[name] = map[string]string{name + ".sh": "echo " + name + "\n"}
	}
	team.plan += "---\n# Architecture\n"
	return team
}

// killingGitShim is a script that replaces git. From invocation number $KILL_AT
// on, it kills its parent gantry process before it runs the real git.
const killingGitShim = `#!/bin/sh
case "$*" in *" config "*) ;; *)
	echo >> "$HOME/count"
	[ "$(wc -l < "$HOME/count")" -ge "${KILL_AT:-99999}" ] && kill -KILL $PPID
esac
exec "$REAL_GIT" "$@"
`

// gantry is killed during each kind of model request, and at a sample of git
// commands. GANTRY_KILL_EVERY=1 tests every git command.
func TestKilledTeamResumesToIdenticalTree(t *testing.T) {
	team := newIndependentTeam(2, "setup: cp manifest deps.lock\ncheck: test -f deps.lock && sh glue.sh")
	team.plan = strings.Replace(team.plan, "---\n#", "  - {name: last, owns: [last.sh], after: [part0]}\n---\n#", 1)
	team.scaffold = map[string]string{"manifest": "one\n"}
	team.filesByTask["last"], team.filesByTask["integration"] = map[string]string{"last.sh": "echo last\n"}, map[string]string{"glue.sh": "sh last.sh\n"}
	shimDir, realGitDir := t.TempDir(), t.TempDir()
	gitPath, err := exec.LookPath("git")
	assertNoError(t, err)
	assertNoError(t, os.WriteFile(shimDir+"/git", []byte(killingGitShim), 0o755))
	// PATH omits the sandbox, whose self-test in every worktree would dominate the
	// run time.
	for _, name := range []string{"bash", "sh", "cp", "wc", "sleep", "touch", "sort"} {
		path, err := exec.LookPath(name)
		assertNoError(t, cmp.Or(err, os.Symlink(path, filepath.Join(shimDir, name)), os.Symlink(path, filepath.Join(realGitDir, name))))
	}
	assertNoError(t, os.Symlink(gitPath, realGitDir+"/git"))
	const inspectScript = "git rev-parse HEAD^{tree}; git log --format=%s | sort; git status --porcelain; git branch; git worktree list | wc -l"

	// runTeam runs the team, kills it at git command number commandNumber or at a
	// request that starts with requestPrefix, and resumes it.
	runTeam := func(t *testing.T, initScript string, commandNumber int, requestPrefix string) (tree string, commandCount int) {
		model, processes := team.newModel(), make(chan *os.Process, 1)
		newCommand := newCommandFactory(t, model)
		model.Script = func(req llm.Request) mockmodel.Step {
			if requestPrefix != "" && strings.HasPrefix(req.Messages[0].Text, requestPrefix) && (len(req.Messages) > 1 || !strings.HasPrefix(requestPrefix, "Task")) {
				select {
				case process := <-processes:
					_ = process.Kill()
				default:
				}
			}
			return team.buildReply(req)
		}
		cmd := newCommand("team", "--yes", "Echo")
		runInProject(t, cmd, initScript)
		cmd.Env = append(cmd.Env, "PATH="+shimDir, "REAL_GIT="+gitPath, fmt.Sprint("KILL_AT=", cmp.Or(commandNumber, 99999)))
		assertNoError(t, cmd.Start())
		processes <- cmd.Process
		err := cmd.Wait()
		if wasKilled := cmd.ProcessState.ExitCode() < 0; !wasKilled && (err != nil || requestPrefix != "") {
			t.Fatalf("gantry exited before it was killed: %v", err)
		}
		commandCount, _ = strconv.Atoi(runInProject(t, cmd, `touch "$HOME/count"; wc -l < "$HOME/count"`))
		continueCmd := newCommand("team", "--continue")
		continueCmd.Env = append(continueCmd.Env, "PATH="+realGitDir)
		mustRunCommand(t, continueCmd)
		return runInProject(t, continueCmd, inspectScript), commandCount
	}
	killInterval, _ := strconv.Atoi(cmp.Or(os.Getenv("GANTRY_KILL_EVERY"), "37"))
	for name, initScript := range map[string]string{
		"empty directory": "true",
		"repository":      "git init -qb main && git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m start",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			expected, commandCount := runTeam(t, initScript, 0, "")
			runKillCase := func(name string, commandNumber int, requestPrefix string) {
				t.Run(name, func(t *testing.T) {
					t.Parallel()
					if actual, _ := runTeam(t, initScript, commandNumber, requestPrefix); actual != expected {
						t.Errorf("actual:\n%s\nexpected:\n%s", actual, expected)
					}
				})
			}
			for _, requestPrefix := range []string{"Goal:", "The plan:", "Task: last", "Task: integration"} {
				if name == "empty directory" {
					runKillCase(requestPrefix, 0, requestPrefix)
				}
			}
			// The two initial states differ most at landing, so both test the last kill
			// point (i == 0). Earlier kill points alternate between the two states.
			for i, commandNumber := 0, commandCount-2; commandNumber > 0 && !testing.Short(); i, commandNumber = i+1, commandNumber-killInterval {
				if i == 0 || killInterval == 1 || (i%2 == 1) == (name == "repository") {
					runKillCase(fmt.Sprint("git ", commandNumber), commandNumber, "")
				}
			}
		})
	}
}

// BenchmarkTeamSpeedUp builds eight independent tasks with one worker and with
// eight. Each task takes two mock requests of a fixed delay. It times the whole
// program, from the approved plan to the landed result.
func BenchmarkTeamSpeedUp(b *testing.B) {
	const delay = 5 * time.Second
	measureBuild := func(workerCountArg string) time.Duration {
		team := newIndependentTeam(8, `check: for part in *.sh; do sh $part || exit 1; done`)
		team.delay = delay
		model := team.newModel()
		newCommand := newCommandFactory(b, model)
		mustRunCommand(b, newCommand("team", "Eight parts"))
		startTime := time.Now()
		out := mustRunCommand(b, newCommand("team", "--continue", "--yes", "--workers", workerCountArg))
		if strings.Contains(out, "conflict") || !strings.Contains(out, "Landed 8 tasks") || len(model.Requests()) != 2+16 {
			b.Fatal(out)
		}
		return time.Since(startTime)
	}
	var serialTime, parallelTime time.Duration
	for b.Loop() {
		serialTime, parallelTime = serialTime+measureBuild("1"), parallelTime+measureBuild("8")
	}
	b.ReportMetric(serialTime.Seconds()/float64(b.N), "s/one")
	b.ReportMetric(parallelTime.Seconds()/float64(b.N), "s/eight")
	b.ReportMetric(serialTime.Seconds()/parallelTime.Seconds(), "speed-up")
}

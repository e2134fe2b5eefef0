package e2etest

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"

	"gantry/agent/mockmodel"
	"gantry/tools/shell"
	"gantry/tools/shell/shelltest"
)

// scenario is the state that the commands of one script share.
type scenario struct {
	*testscript.TestScript
	testdataDir string
	model       *mockmodel.Model
	terminal    *Terminal
}

type scenarioKey struct{}

// NewParams configures testscript for the scenarios in dir. Each scenario has a
// private home directory outside $WORK, and stubs of gcloud, az and aws that fail. A
// scenario fails if gantry requests a host other than loopback. The additional commands are:
//
//	initrepo                       commit the current directory as a new repository
//	execstatus STATUS PROGRAM ...  run a program and assert its exit status
//	servemodel FILE [WINDOW]       serve the JSON mockmodel.Step values in FILE, and configure gantry to use them
//	serveprovider NAME             serve that model as provider NAME instead, accepting only the API key $KEY
//	printrequest N|last|count      print a request that the model received, or the count, to stdout
//	start [WxH] PROGRAM ...        run a program on a pseudo-terminal (default 100x30)
//	type TEXT, paste TEXT          send TEXT, with \n, \r, \t and \e unescaped
//	press KEY ...                  send keys, such as enter, esc, ctrl+o, shift+tab, pgup, y
//	submit TEXT                    type TEXT and press enter
//	answer KEY ...                 wait until an approval or question accepts input, and press the keys
//	resize WxH, signal NAME        resize the terminal; send a signal to the program
//	printscreen [raw]              print the screen, or the raw terminal output, to stdout
//	[!] await REGEXP               wait until the screen matches, or with ! until it does not
//	awaitraw REGEXP                wait until the raw terminal output matches
//	awaitidle                      wait until the chat is idle
//	awaitgolden NAME               wait until the screen equals testdata/screens/NAME.txt; GANTRY_UPDATE=1 rewrites it
//	awaitexit STATUS               wait until the program exits with STATUS and restores the terminal
//	awaitkilled FILE               wait until the process whose ID is in FILE has exited
//	copyfixture FIXTURE TARGET     copy a file or directory from testdata/formats, expanding {{NAME}} to $NAME and {{NOW}} to the time
//	setdigest NAME DIGITS TEXT     set $NAME to the first DIGITS hex digits of TEXT's SHA-256, as in stored directory names
func NewParams(dir string) testscript.Params {
	testdataDir, _ := filepath.Abs(filepath.Dir(dir))
	getScenario := func(ts *testscript.TestScript) *scenario {
		s := ts.Value(scenarioKey{}).(*scenario)
		s.TestScript = ts // set here because setUpScenario has no access to ts
		s.testdataDir = testdataDir
		return s
	}
	commands := map[string]func(*testscript.TestScript, bool, []string){
		"await": func(ts *testscript.TestScript, negated bool, args []string) {
			waitForScreen(getScenario(ts), negated, args)
		},
	}
	for name, runCommand := range map[string]func(*scenario, []string){
		"initrepo": initRepository, "execstatus": assertExitStatus, "copyfixture": copyFixture, "setdigest": setDigestVariable,
		"servemodel": serveModel, "serveprovider": serveProvider, "printrequest": printRequest,
		"start": startProgram, "resize": resizeTerminal, "signal": sendSignal, "awaitexit": waitForExit, "awaitkilled": waitForProcessExit,
		"type": typeText, "paste": pasteText, "press": pressKeys, "submit": submitText, "answer": answerPrompt,
		"printscreen": printScreen, "awaitraw": waitForRawOutput, "awaitidle": waitForIdle, "awaitgolden": waitForGolden,
	} {
		commands[name] = func(ts *testscript.TestScript, negated bool, args []string) {
			if negated {
				ts.Fatalf("%s cannot be negated with !", name)
			}
			runCommand(getScenario(ts), args)
		}
	}
	return testscript.Params{Dir: dir, Setup: setUpScenario, RequireExplicitExec: true, Condition: evaluateCondition, Cmds: commands}
}

// evaluateCondition implements [sandbox], which tests for a working sandbox, and
// [apparmor-unrestricted], for an Ubuntu kernel that permits user namespaces.
func evaluateCondition(name string) (bool, error) {
	if name == "apparmor-unrestricted" {
		value, _ := os.ReadFile("/proc/sys/kernel/apparmor_restrict_unprivileged_userns") // missing on other kernels
		return string(value) == "0\n", nil
	}
	if name != "sandbox" {
		return false, errors.New("unknown condition " + name)
	}
	rootDir, err := os.MkdirTemp("", "project")
	if err != nil {
		return false, err
	}
	defer os.RemoveAll(rootDir)
	runner := shell.NewRunner(shell.Options{Root: rootDir})
	defer runner.Close()
	err = runner.CheckSandbox()
	return err == nil, shelltest.CheckSandboxRequirement(err)
}

func setUpScenario(env *testscript.Env) error {
	homeDir, err := os.MkdirTemp("", "home")
	if err != nil {
		return err
	}
	env.Defer(func() { os.RemoveAll(homeDir) })
	env.Values[scenarioKey{}] = &scenario{}
	tempDir := filepath.Join(homeDir, "tmp")
	env.Vars = append(env.Vars, "HOME="+homeDir, "TMPDIR="+tempDir, "TERM=xterm-256color", "COLORTERM=truecolor", "LANG=C.UTF-8", "GIT_CONFIG_NOSYSTEM=1")
	proxy := StartBlockingProxy()
	env.Defer(func() {
		if err := proxy.Close(); err != nil {
			env.T().Fatal(err)
		}
	})
	stubDir := filepath.Join(homeDir, "stubs")
	env.Vars = append(env.Vars, proxy.ListVariables()...)
	env.Setenv("PATH", stubDir+string(filepath.ListSeparator)+env.Getenv("PATH"))
	gitConfig := "[user]\n\tname = test\n\temail = test@example.com\n[init]\n\tdefaultBranch = main\n"
	return errors.Join(createCloudCLIStubs(stubDir), os.Mkdir(tempDir, 0o700), os.WriteFile(filepath.Join(homeDir, ".gitconfig"), []byte(gitConfig), 0o600))
}

func initRepository(s *scenario, _ []string) {
	s.Check(s.Exec("sh", "-c", "git init -q && git add -A && git commit -q --allow-empty -m start"))
}

func assertExitStatus(s *scenario, args []string) {
	status, err := 0, s.Exec(args[1], args[2:]...)
	if exitErr, ok := errors.AsType[*exec.ExitError](err); ok {
		status = exitErr.ExitCode()
	} else {
		s.Check(err)
	}
	if strconv.Itoa(status) != args[0] {
		s.Fatalf("exit status is %d, expected %s", status, args[0])
	}
}

// readEnvironment returns the scenario's variables as NAME=VALUE entries. It runs
// env, because testscript has no accessor for all variables.
func readEnvironment(s *scenario) []string {
	path := filepath.Join(s.Getenv("HOME"), ".environment")
	defer os.Remove(path)
	s.Check(s.Exec("sh", "-c", `env -0 > "$0"`, path))
	return strings.Split(strings.TrimSuffix(s.ReadFile(path), "\x00"), "\x00")
}

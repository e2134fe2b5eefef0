package permission_test

import (
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/syntax"
	"pgregory.net/rapid"

	"gantry/agent/permission"
	"gantry/config"
)

// findUncoveredPart returns a part of command that is neither `go test *` nor
// read-only, or "". It is an independent oracle: it shares only the parser with
// the code under test, and visits every node.
func findUncoveredPart(command string) (part string) {
	readOnlyPrograms := strings.Fields(`ls cat head tail wc grep egrep fgrep rg sed awk jq find git sort uniq cut nl tac rev tr diff cmp comm paste column
		xxd base64 strings hostname printenv wait
		fold od hexdump tree du df stat file realpath readlink basename dirname md5sum sha1sum sha256sum sha512sum shasum cksum
		echo printf true false : test [ sleep seq date which type pwd whoami id uname nproc cd pushd popd set read exit break continue return shift
		env xargs timeout gtimeout nice ionice time stdbuf exec command builtin busybox caffeinate eval sh bash dash ksh ash`)
	file, err := syntax.NewParser().Parse(strings.NewReader(command), "")
	if err != nil {
		return "a syntax error"
	}
	for node := range syntax.Preorder(file) {
		switch node := node.(type) {
		case *syntax.CallExpr:
			var words []string
			for _, arg := range node.Args {
				words = append(words, arg.Lit())
			}
			if len(words) == 0 || words[0] == "" || strings.ContainsAny(words[0], `\{~`) ||
				len(words) == 2 && strings.ReplaceAll(words[1], `\`, "") == "--version" {
				continue
			}
			name := path.Base(words[0])
			if name == "go" && len(words) > 1 && (words[1] == "test" || words[1] == "" || strings.ContainsAny(words[1], `\{`)) {
				continue
			}
			if !slices.Contains(readOnlyPrograms, name) || name != words[0] && !path.IsAbs(words[0]) {
				return words[0]
			}
		case *syntax.Redirect:
			target := node.Word.Lit()
			if strings.Contains(node.Op.String(), ">") && !strings.HasPrefix(target, "/dev/") && !strings.ContainsAny(target, `\{`) && target != "" &&
				(node.Op != syntax.DplOut || strings.Trim(target, "0123456789-") != "") {
				return "a write to " + target
			}
		}
	}
	return ""
}

// newCommandVerifier returns a function that asserts, for arbitrary input, that
// Decide does not panic, allows no uncovered part and suggests sufficient rules.
func newCommandVerifier(tb testing.TB) func(t errorReporter, command string) {
	askPolicy := newTestPolicy(tb, config.ModeAsk, "bash(go test *)", "")
	otherPolicies := []permission.Policy{newTestPolicy(tb, config.ModeAuto, "bash(git *)", ""), newTestPolicy(tb, config.ModeYolo, "", "bash(touch *), read_file(docs/**)")}
	return func(t errorReporter, command string) {
		if decideWithInvariantChecks(t, newBashIntent(command), askPolicy).Decision == permission.Allowed {
			if part := findUncoveredPart(command); part != "" {
				t.Errorf("%q is allowed, but has %s", command, part)
			}
		}
		for _, policy := range otherPolicies {
			decideWithInvariantChecks(t, newBashIntent(command), policy)
		}
	}
}

func FuzzCommand(f *testing.F) {
	for i, testCase := range mustLoadCommandCases(f) {
		if i%4 == 0 {
			f.Add(testCase.command)
		}
	}
	verifyCommand := newCommandVerifier(f)
	f.Fuzz(func(t *testing.T, command string) { verifyCommand(t, command) })
}

func TestSplicedCommands(t *testing.T) {
	testCases, verifyCommand := mustLoadCommandCases(t), newCommandVerifier(t)
	fragments := append(strings.Fields(`' " \ $ ( ) { } [ ] * ; & | < > - -- = ~ # $( ${ <<E '' -c $x`), "", " ", "\n", "\x00", "\xff", "`")
	rapid.Check(t, func(t *rapid.T) {
		rng := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		for range 20 {
			firstCommand, secondCommand := testCases[rng.IntN(len(testCases))].command, testCases[rng.IntN(len(testCases))].command
			cutIndex := rng.IntN(len(firstCommand) + 1)
			verifyCommand(t, firstCommand[:cutIndex]+fragments[rng.IntN(len(fragments))]+[]string{"", firstCommand[cutIndex:], secondCommand[rng.IntN(len(secondCommand)):]}[rng.IntN(3)])
		}
	})
}

func TestNestedCommandsAreDetected(t *testing.T) {
	inlineTemplates := []string{"ls && %", "% | head", "echo \"$(\n%\n)\"", "cat <(\n%\n)", "if true; then %; fi", "for i in 1 2; do %; done", "{ %; } 2>&1",
		"( % )", "x=$(\n%\n)", "case a in a) %;; esac", "while false; do %; done", "[[ -n $(\n%\n) ]]", "f() { %; }", "echo ${x:-$(\n%\n)}"}
	quotedTemplates := []string{"sh -c %", "eval %", "env A=1 bash -ec %", "timeout 5 nice sh -c %", "ls | xargs -n1 sh -c %", `find . -exec sh -c % \;`,
		"command eval %", "bash <<< %", "trap % EXIT", "sudo -u x sh -c %"}
	denyPolicy, permissivePolicy := newTestPolicy(t, config.ModeYolo, "bash", "bash(rm *)"), newTestPolicy(t, config.ModeAsk, "bash, bash(sh *), bash(sudo *), bash(eval *)", "")
	rapid.Check(t, func(t *rapid.T) {
		command := rapid.SampledFrom([]string{"rm x", "/bin/rm x", `r\m x`, `"rm" x`, "{rm,x}", "exec rm x"}).Draw(t, "command")
		for _, template := range rapid.SliceOfN(rapid.SampledFrom(slices.Concat(inlineTemplates, quotedTemplates)), 1, 4).Draw(t, "templates") {
			if slices.Contains(quotedTemplates, template) {
				command = "'" + strings.ReplaceAll(command, "'", `'\''`) + "'"
			}
			command = strings.Replace(template, "%", command, 1)
		}
		if verdict := decideWithInvariantChecks(t, newBashIntent(command), denyPolicy); verdict.Decision != permission.Denied {
			t.Errorf("%q: %s despite the deny rule", command, verdict.Decision)
		}
		if verdict := decideWithInvariantChecks(t, newBashIntent(command), permissivePolicy); verdict.Decision != permission.NeedsApproval {
			t.Errorf("%q: %s", command, verdict.Decision)
		}
	})
}

func TestSuggestedRulesAllowTheCall(t *testing.T) {
	testCases := mustLoadCommandCases(t)
	rapid.Check(t, func(t *rapid.T) {
		drawCase := func(label string) commandCase { return testCases[rapid.IntRange(0, len(testCases)-1).Draw(t, label)] }
		policy := drawCase("policy").policy
		policy.Mode = rapid.SampledFrom(config.ListModes()).Draw(t, "mode")
		for range 10 {
			intent := newBashIntent(drawCase("first").command + rapid.SampledFrom([]string{"\n", " && ", " | "}).Draw(t, "separator") + drawCase("second").command)
			intent.IsUnsandboxed = rapid.Bool().Draw(t, "unsandboxed")
			decideWithInvariantChecks(t, intent, policy)
		}
	})
}

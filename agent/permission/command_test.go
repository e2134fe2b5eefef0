package permission_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"gantry/agent/permission"
	"gantry/config"
	"gantry/tools/fspath"
	"gantry/tools/toolcall"
)

func TestCommandVerdicts(t *testing.T) {
	for _, testCase := range mustLoadCommandCases(t) {
		if verdict := decideWithInvariantChecks(t, newBashIntent(testCase.command), testCase.policy); formatOutcome(verdict) != testCase.expected {
			t.Errorf("%s in %s: %q, expected %s: %s", formatOutcome(verdict), testCase.policy.Mode, testCase.command, testCase.expected, verdict.Reason)
		}
	}
}

func TestApprovalSpansRulesAndReason(t *testing.T) {
	for _, testCase := range []struct{ command, spanTexts, rules, reason string }{
		{"go test ./... | tail", "go test ./...", "bash(go test *)", "No rule covers go test, which would run unsandboxed."},
		{"mkdir one", "mkdir one", "bash(mkdir *)", ""},
		{"ls && touch mark", "touch mark", "bash(touch *)", ""},
		{"ls > mark", "> mark", "write_file(mark)", "It writes mark. Ask mode asks before edits; edit mode does not."},
		{"sort -o mark go.mod", "sort -o mark go.mod", "bash(sort -o mark go.mod)", "With these arguments, sort may do more than read."},
		{"go vet && ls && go test -v && go test", "go vet|go test -v|go test", "bash(go vet *), bash(go test *)", "No rule covers go vet, which would run unsandboxed."},
		{"echo é $(make all)", "make all", "bash(make all *)", ""},
		{"ls; sh -c 'ls; make'", "sh -c 'ls; make'", "bash(make)", ""},
		{"timeout 9 npm run lint -- --fix", "timeout 9 npm run lint -- --fix", "bash(npm run lint *)", ""},
		{"PYTHONPATH=. pytest -q", "PYTHONPATH=. pytest -q", "bash(PYTHONPATH=. pytest *)", ""},
		{"python3 -m pytest -q", "python3 -m pytest -q", "bash(python3 -m pytest *)", ""},
		{"python3 x.py --n=1", "python3 x.py --n=1", "bash(python3 x.py --n=1)", ""},
		{"uv run python x.py", "uv run python x.py", "bash(uv run python x.py)", ""},
		{"python3 - <<E\n1\nE", "python3 -", `bash("python3 - <<E\n1\nE")`, ""},
		{"alembic current", "alembic current", "bash(alembic current *)", ""},
		{"alembic -c db.ini current", "alembic -c db.ini current", "bash(alembic -c db.ini current)", ""},
		{"alembic --help", "alembic --help", "bash(alembic --help)", ""},
		{"npx prisma generate", "npx prisma generate", "bash(npx prisma generate *)", ""},
		{"npx prisma migrate status --schema a.prisma", "npx prisma migrate status --schema a.prisma", "bash(npx prisma migrate status *)", ""},
		{"npx -y prisma generate", "npx -y prisma generate", "bash(npx -y prisma generate)", ""},
		{"npx tsc --noEmit", "npx tsc --noEmit", "bash(npx tsc *)", ""},
		{"pnpm prisma generate", "pnpm prisma generate", "bash(pnpm prisma generate *)", ""},
		{"npm run lint -- --fix", "npm run lint -- --fix", "bash(npm run lint *)", ""},
		{"cargo test parser", "cargo test parser", "bash(cargo test *)", ""},
		{"yarn test src", "yarn test src", "bash(yarn test *)", ""},
		{"uv run alembic current", "uv run alembic current", "bash(uv run alembic current *)", ""},
		{"uv run pytest tests", "uv run pytest tests", "bash(uv run pytest *)", ""},
		{"bundle exec rails db:version", "bundle exec rails db:version", "bash(bundle exec rails db:version *)", ""},
		{"./manage.py showmigrations", "./manage.py showmigrations", "bash(./manage.py showmigrations *)", ""},
		{"./manage.py shell", "./manage.py shell", "bash(./manage.py shell)", ""},
		{"docker image ls", "docker image ls", "bash(docker image ls *)", ""},
		{"pytest tests -k slow", "pytest tests -k slow", "bash(pytest *)", ""},
		{"./gen.sh -v a.proto", "./gen.sh -v a.proto", "bash(./gen.sh *)", ""},
		{"git -C src add .", "git -C src add .", "bash(git add *)", ""},
		{"git commit -m 'a b'", "git commit -m 'a b'", "bash(git commit -m 'a b')", "git commit makes commits, so it always requires approval."},
		{"rm *.txt", "rm *.txt", "bash(rm '*.txt')", "rm destroys data, so it always requires approval."},
		{"cat .env", "cat .env", "bash(cat .env)", ".env may contain secrets, so reading it always requires approval."},
		{"sudo apt install jq", "sudo apt install jq", "bash(sudo apt install jq)", ""},
	} {
		verdict := decideWithInvariantChecks(t, newBashIntent(testCase.command), newTestPolicy(t, config.ModeAsk, "", ""))
		var spanTexts []string
		for _, span := range verdict.ApprovalSpans {
			spanTexts = append(spanTexts, testCase.command[span[0]:span[1]])
		}
		if strings.Join(spanTexts, "|") != testCase.spanTexts || strings.Join(verdict.SuggestedRules, ", ") != testCase.rules || testCase.reason != "" && verdict.Reason != testCase.reason {
			t.Errorf("%q: spans %q, rules %q, reason %q", testCase.command, spanTexts, verdict.SuggestedRules, verdict.Reason)
		}
	}
}

func TestSuggestedRulesDoNotCoverOtherCommands(t *testing.T) {
	for _, testCase := range [][2]string{
		{"mkdir one", "rmdir one"},
		{"rm *", "rm -rf src"},
		{"ls | tee out.txt", "ls | tee ~/.bashrc"},
		{"cp go.mod go.bak", "cp go.mod ~/.bashrc"},
		{"mv a b", "mv ~/notes /tmp"},
		{"sort -o mark go.mod", "sort -o ~/.bashrc go.mod"},
		{"rg --engine auto x src", "rg --pre ./x x src"},
		{"git clean -n", "git clean -fdx"},
		{"git config --list", "git config core.hooksPath x"},
		{"crontab -l", "crontab -r"},
		{"go env GOPATH", "go env -w GOFLAGS=-toolexec=./x"},
		{"npm config get registry", "npm config set script-shell ./x"},
		{"deno eval 1", "deno eval 2"},
		{"docker exec db ls", "docker exec db dropdb x"},
		{"docker compose exec db ls", "docker compose exec db dropdb x"},
		{"yarn run prisma generate", "yarn run prisma migrate reset"},
		{"npm run db status", "npm run db drop"},
		{"yarn workspace api build", "yarn workspace api deploy"},
		{"deno task lint", "deno task deploy"},
		{"go run ./cmd/migrate status", "go run ./cmd/migrate down"},
		{"cargo sqlx migrate info", "cargo sqlx database drop"},
		{"dotnet ef migrations list", "dotnet ef migrations remove"},
		{"uv tool run alembic current", "uv tool run alembic downgrade base"},
		{"alembic -V", "alembic downgrade base"},
		{"aws s3 ls", "aws s3 cp go.mod s3://x"},
		{"gcloud compute instances list", "gcloud compute instances stop x"},
		{"rm *.txt", "rm notes.txt"},
		{"python3 -c 'print(1)'", "python3 -c 'print(2)'"},
		{"python3 <<E\n1\nE", "python3 <<E\n2\nE"},
		{"echo 1 | python3", "echo 2 | python3"},
		{"git push", "git push --force"},
		{"ls | xargs rm", "find src | xargs rm"},
		{"ls ~", "cat ~/notes"},
		{"cat .env", "cat .env config/server.key"},
		{"f=a; rm $f", "f=b; rm $f"},
		{"sh -c 'rm $1' x *", "sh -c 'rm $1' x src"},
	} {
		verdict := decideWithInvariantChecks(t, newBashIntent(testCase[0]), newTestPolicy(t, config.ModeAsk, "", ""))
		if secondVerdict := decideWithInvariantChecks(t, newBashIntent(testCase[1]), newTestPolicy(t, config.ModeAsk, strings.Join(verdict.SuggestedRules, ", "), "")); secondVerdict.Decision != permission.NeedsApproval {
			t.Errorf("%q, suggested for %q, covers %q", verdict.SuggestedRules, testCase[0], testCase[1])
		}
	}
}

func TestTypicalBugFixPromptCount(t *testing.T) {
	toolCalls := []toolcall.Intent{
		newBashIntent("git status --short"), newBashIntent("grep -rn parse src | head"), newFileIntent("read_file", "src/main.go"), newFileIntent("replace_in_file", "src/main.go"),
		newBashIntent("go build ./... 2>&1"), newFileIntent("write_file", "src/main_test.go"), newBashIntent("go test ./src -run TestParse -v | tail -20"),
		newBashIntent("cd src && go vet . && go test ."), newCheckIntent("go test ./..."), newBashIntent("git diff"),
	}
	for mode, maxPromptCount := range map[config.Mode]int{config.ModeAsk: 5, config.ModeAuto: 0} {
		policy, promptCount := newTestPolicy(t, mode, "", ""), 0
		for _, intent := range slices.Repeat(toolCalls, 3) {
			if verdict := decideWithInvariantChecks(t, intent, policy); verdict.Decision != permission.Allowed {
				promptCount++
				policy.AllowRules = append(policy.AllowRules, mustParseRules(t, strings.Join(verdict.SuggestedRules, ", "))...)
			}
		}
		if promptCount > maxPromptCount {
			t.Errorf("%s: %d prompts", mode, promptCount)
		}
	}
}

func TestAutoModeFallsBackToEditWithoutSandbox(t *testing.T) {
	policy := newTestPolicy(t, config.ModeAuto, "bash(go vet *)", "")
	policy.CheckSandbox = func() error { return errors.New("bwrap is not installed") }
	for command, expected := range map[string]string{"go test": "ask", "go vet": "allow", "grep -r x .": "ask"} {
		if verdict := decideWithInvariantChecks(t, newBashIntent(command), policy); formatOutcome(verdict) != expected || expected == "ask" && !strings.Contains(verdict.Reason, "no working sandbox") {
			t.Errorf("%s: %s: %s", command, formatOutcome(verdict), verdict.Reason)
		}
	}
}

func TestSandboxIsProbedOnlyWhenNeeded(t *testing.T) {
	for mode, command := range map[config.Mode]string{config.ModeAuto: "ls > x", config.ModeEdit: "make", config.ModeYolo: "make"} {
		policy := newTestPolicy(t, mode, "", "")
		policy.CheckSandbox = func() error { t.Errorf("%s: probed for %q", mode, command); return nil }
		decideWithInvariantChecks(t, newBashIntent(command), policy)
	}
}

func TestUnsandboxedRequestRequiresApproval(t *testing.T) {
	intent := newBashIntent("npm test")
	intent.IsUnsandboxed = true
	if verdict := decideWithInvariantChecks(t, intent, newTestPolicy(t, config.ModeAuto, "", "")); formatOutcome(verdict) != "ask" || !strings.Contains(verdict.Reason, "outside the sandbox") {
		t.Errorf("%s: %s", formatOutcome(verdict), verdict.Reason)
	}
}

func TestCarriageReturnRequiresApproval(t *testing.T) {
	if verdict := decideWithInvariantChecks(t, newBashIntent("echo a\r# ; touch mark"), newTestPolicy(t, config.ModeAsk, "", "")); verdict.Decision != permission.NeedsApproval {
		t.Error(verdict.Decision)
	}
}

func TestAnalysisLimits(t *testing.T) {
	for name, testCase := range map[string]struct{ command, expected string }{
		"long":            {"echo " + strings.Repeat("x", 300<<10), "deny"},
		"large heredoc":   {"cat <<'E'\n" + strings.Repeat("some text\n", 20_000) + "E", "allow"},
		"long chain":      {strings.Repeat("ls && ", 2000) + "ls", "allow"},
		"deep":            {strings.Repeat("( ", 100) + "ls" + strings.Repeat(" )", 100), "deny"},
		"deep wrappers":   {strings.Repeat("eval ", 5000) + "ls", "deny"},
		"brace expansion": {"cat " + strings.Repeat("{a,b}", 60), "ask"},
		"doubling value":  {"a=x; " + strings.Repeat("a=$a$a; ", 100) + "cat $a", "ask"},
		"nested loops":    {strings.Repeat("for i in {1..200}; do ", 6) + "echo $i" + strings.Repeat("; done", 6), "allow"},
	} {
		if verdict := permission.Decide(newBashIntent(testCase.command), newTestPolicy(t, config.ModeAsk, "", "")); formatOutcome(verdict) != testCase.expected {
			t.Errorf("%s: %s: %s", name, formatOutcome(verdict), verdict.Reason)
		}
	}
}

func BenchmarkDecide(b *testing.B) {
	policy := permission.Policy{Root: fspath.RealPath(b.TempDir()), Home: home, AllowRules: mustParseRules(b, "bash(go test *), bash(go vet *), write_file(docs/**)")}
	for _, testCase := range []struct {
		name    string
		mode    config.Mode
		command string
	}{
		{"yolo", config.ModeYolo, "go test ./... 2>&1 | tail -30"},
		{"rule", config.ModeAsk, "go test ./... 2>&1 | tail -30"},
		{"read-only", config.ModeAsk, "grep -n func src/main.go | head -20"},
		{"prompt", config.ModeAsk, "npm run build && git commit -m done"},
		{"100 parts", config.ModeAsk, strings.Repeat("go test ./a && ", 99) + "ls"},
		{"1000 parts", config.ModeAsk, strings.Repeat("go test ./a && ", 999) + "ls"},
	} {
		b.Run(testCase.name, func(b *testing.B) {
			policy.Mode = testCase.mode
			intent := toolcall.Intent{Tool: "bash", Effect: toolcall.EffectCommand, Command: testCase.command, Dir: policy.Root}
			b.ReportAllocs()
			for b.Loop() {
				permission.Decide(intent, policy)
			}
		})
	}
}

package writeset

import (
	"path/filepath"
	"slices"
	"strings"

	"gantry/tools/wordlist"
)

func (s *Set) addCall(words []string) {
	words = stripWrappers(words)
	if len(words) == 0 {
		return
	}
	s.Calls = append(s.Calls, words)
	program, arguments := words[0], words[1:]
	operands := slices.DeleteFunc(slices.Clone(arguments), isFlag)
	subcommand := program
	if len(operands) > 0 {
		subcommand += ":" + operands[0]
	}
	switch {
	case program == "cd" || program == "pushd":
		s.directories = append(s.directories, operands...)
	case wordlist.IsOneOf(program, "sh bash") && len(arguments) > 1 && arguments[0] == "-c":
		s.addScript(arguments[1])
	case program == "find":
		s.addFind(arguments)
	case editsInPlace(program, arguments):
		s.RewritesFiles = true
		s.addTargets(operands[min(1, len(operands)):]...)
	case rewritesSource(program, subcommand, arguments):
		s.RewritesFiles = true
		s.addFormatter(program, operands)
	case wordlist.IsOneOf(program, "cp mv ln install") && len(operands) > 1:
		s.addCopy(program, operands)
	case wordlist.IsOneOf(program, "rm rmdir mkdir touch tee truncate chmod unlink"):
		s.addTargets(operands...)
	case wordlist.IsOneOf(program, "sleep cat echo printf test [ true false : grep rg ls head tail wc diff cmp pwd which stat file sort uniq cut tr date read wait exit set seq sed nl tree basename dirname"),
		wordlist.IsOneOf(subcommand, "git:diff git:status git:log git:show git:grep git:ls-files git:blame git:rev-parse"):
	case wordlist.IsOneOf(program, "mypy pyright pytest unittest flake8 pylint ruff black isort tsc eslint prettier jest vitest gofmt golangci-lint staticcheck shellcheck"),
		wordlist.IsOneOf(subcommand, "go:vet go:test go:build go:doc go:list cargo:check cargo:test cargo:clippy cargo:build cargo:fmt npm:test pnpm:test yarn:test"):
		s.RunsCode = true
		s.MayFix = s.MayFix || wordlist.IsOneOf(program, "ruff golangci-lint") && !slices.Contains(arguments, "--no-fix")
	default:
		s.IsUnbounded = true
		s.filePatterns = append(s.filePatterns, operands...)
		s.AddMentions(strings.Join(arguments, " "))
		if wordlist.IsOneOf(program, "npm pnpm yarn bun uv poetry pdm cargo go") && len(operands) > 0 && wordlist.IsOneOf(operands[0], "add install i remove uninstall update lock sync get mod") {
			s.filePatterns = append(s.filePatterns, "{package.json,package-lock.json,pnpm-lock.yaml,*.lock,pyproject.toml,Cargo.toml,go.mod,go.sum}")
		}
	}
}

// stripWrappers removes launcher programs such as env, and the program's directory.
func stripWrappers(words []string) []string {
	for len(words) > 0 {
		program, wordCount := filepath.Base(words[0]), 1
		switch {
		case len(words) > 1 && (wordlist.IsOneOf(program+":"+words[1], "uv:run poetry:run pdm:run pnpm:exec npm:exec") || strings.HasPrefix(program, "python") && words[1] == "-m"):
			wordCount = 2
		case program == "xargs":
			words = append(slices.Clone(words), expansionPlaceholder)
		case !wordlist.IsOneOf(program, "env time timeout nice command exec npx bunx uvx cross-env"):
			return append([]string{program}, words[1:]...)
		}
		words = words[wordCount:]
		for len(words) > 0 && (isFlag(words[0]) || strings.Contains(words[0], "=") || strings.Trim(words[0], "0123456789.sm{}") == "") {
			words = words[1:]
		}
	}
	return nil
}

func editsInPlace(program string, arguments []string) bool {
	return wordlist.IsOneOf(program, "sed perl") && slices.ContainsFunc(arguments, func(word string) bool {
		return strings.HasPrefix(word, "--in-place") || isFlag(word) && strings.HasPrefix(strings.TrimLeft(word[1:], "Ernpsz0"), "i")
	})
}

func rewritesSource(program, subcommand string, arguments []string) bool {
	hasFlag := func(flagNames string) bool {
		return slices.ContainsFunc(arguments, func(word string) bool { return wordlist.IsOneOf(strings.TrimSuffix(word, "=true"), flagNames) })
	}
	switch {
	case hasFlag("--check --check-only --diff -diff --dry-run --no-fix") && !hasFlag("--write"):
		return false
	case hasFlag("--fix -fix --fix-only --write --apply --apply-unsafe --in-place --autocorrect --updateSnapshot --update-snapshots --snapshot-update"):
		return true
	}
	return wordlist.IsOneOf(program, "gofmt goimports gofumpt prettier shfmt") && hasFlag("-w") ||
		wordlist.IsOneOf(program, "clang-format autopep8 yapf") && hasFlag("-i") ||
		wordlist.IsOneOf(program, "jest vitest") && hasFlag("-u --update") ||
		wordlist.IsOneOf(program, "black isort rustfmt") ||
		wordlist.IsOneOf(subcommand, "ruff:format cargo:fmt cargo:fix go:fmt go:fix deno:fmt dprint:fmt golangci-lint:fmt pre-commit:run") ||
		subcommand == "go:mod" && hasFlag("tidy")
}

// addFormatter adds the files among operands, or else every file of the formatter's languages.
func (s *Set) addFormatter(program string, operands []string) {
	filePaths := slices.DeleteFunc(slices.Clone(operands), func(operand string) bool { return len(filepath.Ext(operand)) < 2 })
	s.addTargets(filePaths...)
	if len(filePaths) > 0 {
		return
	}
	s.IsUnbounded = true
	switch {
	case wordlist.IsOneOf(program, "ruff black isort autopep8 yapf"):
		s.filePatterns = append(s.filePatterns, "*.{py,pyi,ipynb}")
	case strings.HasPrefix(program, "go"):
		s.filePatterns = append(s.filePatterns, "*.go", "go.{mod,sum}")
	case wordlist.IsOneOf(program, "cargo rustfmt"):
		s.filePatterns = append(s.filePatterns, "*.rs")
	case wordlist.IsOneOf(program, "prettier dprint deno"):
		s.filePatterns = append(s.filePatterns, "*.{js,jsx,mjs,cjs,ts,tsx,vue,css,html,json,md,yaml,yml}")
	case wordlist.IsOneOf(program, "eslint oxlint biome jest vitest"):
		s.filePatterns = append(s.filePatterns, "*.{js,jsx,mjs,cjs,ts,tsx,vue,snap}")
	}
}

func (s *Set) addCopy(program string, operands []string) {
	sources, destination := operands[:len(operands)-1], operands[len(operands)-1]
	if len(sources) == 1 && destination != "." && !strings.HasSuffix(destination, "/") {
		s.addTargets(destination)
	}
	for _, source := range sources {
		s.addTargets(filepath.Join(destination, filepath.Base(source)))
	}
	if program == "mv" {
		s.addTargets(sources...)
	}
}

func (s *Set) addFind(arguments []string) {
	if slices.Contains(arguments, "-delete") {
		s.addTargets(expansionPlaceholder)
	}
	if i := slices.IndexFunc(arguments, func(word string) bool { return wordlist.IsOneOf(word, "-exec -execdir") }); i >= 0 {
		s.addCall(arguments[i+1:])
	}
}

func isFlag(word string) bool { return strings.HasPrefix(word, "-") }

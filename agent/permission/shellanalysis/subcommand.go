package shellanalysis

import (
	"path"
	"slices"
	"strings"
)

// maxSubcommandDepth limits nested subcommands: 2 in `prisma migrate status`.
const maxSubcommandDepth = 2

// CountPrefixWords returns the number of leading words that determine what a
// command does, whatever follows them. It returns 0 if every word matters.
func CountPrefixWords(words []Word) int { return findPrefixEnd(words, findProgramIndex(words)) }

// findPrefixEnd is CountPrefixWords for the program at words[start].
func findPrefixEnd(words []Word, startIndex int) int {
	if startIndex < len(words) {
		if wordCount := countCommandWords(words[startIndex:]); wordCount > 0 {
			return startIndex + wordCount
		}
	}
	return 0
}

func countCommandWords(args []Word) int {
	name, firstArg := path.Base(args[0].Text), getKnownText(args, 1)
	if launcherLength := countLauncherWords(name, firstArg); launcherLength > 0 {
		if !isPlainOperand(getKnownText(args, launcherLength)) {
			return 0
		}
		return findPrefixEnd(args, launcherLength)
	}
	var wordCount int
	switch {
	case isInterpreter(name) && firstArg == "-m" && isOneOf(getKnownText(args, 2), "pytest", "unittest", "mypy", "ruff", "black", "flake8", "pylint"):
		return 3
	case hasUnboundedEffects(name), isOneOf(name, "docker", "podman", "kubectl") && firstArg == "exec":
		return 0
	case takesOnlyOperands(name):
		return 1
	case runsNamedProgram(name, firstArg):
		wordCount = skipSubcommands(args, 3)
	case name == "cargo" && !isCargoBuiltin(firstArg):
		wordCount = skipSubcommands(args, 2)
	case hasSubcommands(name) && isSubcommandGroup(firstArg), isOneOf(name, "gh", "aws"):
		wordCount = 3
	case hasSubcommands(name):
		wordCount = 2
	default:
		wordCount = skipSubcommands(args, 1)
		// Return no prefix if a subcommand may follow an option, or for a help request.
		if wordCount == 1 && slices.ContainsFunc(args[1:], func(word Word) bool {
			return isSubcommandName(word) || !word.IsKnown || isOneOf(word.Text, "-h", "--help", "-V", "--version")
		}) {
			return 0
		}
	}
	for i := 1; i < wordCount; i++ {
		// After these subcommands, the arguments determine the effect.
		text := getKnownText(args, i)
		if !isPlainOperand(text) || isInterpreter(text) ||
			i == wordCount-1 && (isOneOf(text, "config", "env", "eval", "exec", "run", "runner", "shell") || name == "git" && text == "clean") {
			return 0
		}
	}
	return wordCount
}

func skipSubcommands(args []Word, startIndex int) int {
	endIndex := startIndex
	for endIndex < min(startIndex+maxSubcommandDepth, len(args)) && isSubcommandName(args[endIndex]) {
		endIndex++
	}
	return endIndex
}

// runsNamedProgram reports whether the word after firstArg names a script or
// program, which may have its own subcommands.
func runsNamedProgram(name, firstArg string) bool {
	return firstArg == "run" && isOneOf(name, "npm", "pnpm", "yarn", "bun", "go", "dart", "swift", "mise") ||
		name == "deno" && firstArg == "task" || name == "yarn" && firstArg == "workspace" || name == "dotnet" && firstArg == "ef" || name == "uv" && firstArg == "tool"
}

// isCargoBuiltin reports whether subcommand is built into cargo. A plugin, such
// as sqlx, may have its own subcommands.
func isCargoBuiltin(subcommand string) bool {
	return isOneOf(subcommand, "add", "bench", "build", "check", "clean", "clippy", "doc", "fmt", "info", "install", "new", "remove", "run", "search", "test", "tree", "update")
}

// countLauncherWords returns the number of words before the program that a
// package manager runs, or 0 if it runs none.
func countLauncherWords(name, firstArg string) int {
	switch {
	case isOneOf(name, "npx", "bunx", "uvx", "pnpx"):
		return 1
	case firstArg == "run" && isOneOf(name, "uv", "poetry", "pipenv", "pdm", "pipx", "conda"),
		isOneOf(firstArg, "exec", "dlx", "x") && isOneOf(name, "npm", "pnpm", "yarn", "bun", "bundle", "composer"),
		firstArg == "tool" && name == "go":
		return 2
	case isOneOf(name, "pnpm", "yarn", "bun") && !isSubcommandGroup(firstArg) &&
		!isOneOf(firstArg, "add", "install", "remove", "update", "why", "info", "test", "build", "lint", "config", "env"):
		return 1 // any other word names a script or an installed program
	}
	return 0
}

// getKnownText returns the text of args[index], or "" if absent or unknown.
func getKnownText(args []Word, index int) string {
	if index < len(args) && args[index].IsKnown {
		return args[index].Text
	}
	return ""
}

func isPlainOperand(text string) bool { return text != "" && text[0] != '-' && text[0] != '+' }

// isSubcommandName matches words such as `current` and `db:migrate`.
func isSubcommandName(word Word) bool {
	const lowercaseLetters = "abcdefghijklmnopqrstuvwxyz"
	return word.IsKnown && word.glob == "" && strings.IndexAny(word.Text, lowercaseLetters) == 0 &&
		strings.Trim(strings.ToLower(word.Text), lowercaseLetters+"0123456789:_-") == ""
}

// isSubcommandGroup reports whether subcommand needs a further name after it.
func isSubcommandGroup(subcommand string) bool {
	return isOneOf(subcommand, "run", "exec", "x", "tool", "compose", "mod", "pip", "workspace", "cache", "container", "image", "network", "system",
		"volume", "rollout", "repo", "state", "stash", "remote", "worktree", "submodule")
}

// takesOnlyOperands matches programs without subcommands, as in `pytest tests`.
func takesOnlyOperands(name string) bool {
	return isOneOf(name, "mkdir", "rmdir", "touch", "sleep", "which", "ps", "pgrep", "man",
		"pytest", "mypy", "pyright", "pylint", "flake8", "black", "isort", "tsc", "eslint", "prettier", "jest", "vitest", "mocha",
		"gofmt", "goimports", "staticcheck", "rustc", "rustfmt", "rspec", "rubocop", "phpunit", "shellcheck", "ctest",
		"gcc", "g++", "cc", "clang", "clang++", "clang-format", "clang-tidy", "javac")
}

// hasUnboundedEffects matches programs that, with other arguments, could run
// any code or read, write or send any file.
func hasUnboundedEffects(name string) bool {
	_, isWrapper := lookupWrapper(name)
	_, isReadOnlyProgram := lookupReadOnlyProgram(name) // such a program needs a rule only when its arguments are unsafe
	return isWrapper || isReadOnlyProgram || isInterpreter(name) || isOneOf(name,
		"gawk", "mawk", "gsed", "yq", "find", "fd", "ed", "ex", "vi", "vim", "nvim", "emacs", "less", "gdb", "lldb", "expect", "script", "tmux", "screen",
		"source", ".", "export", "declare", "set", "trap", "alias", "kill", "crontab", "open", "xdg-open",
		"tee", "cp", "mv", "ln", "install", "patch", "chmod", "chown", "tar", "zip", "unzip", "gzip", "gunzip", "openssl",
		"curl", "wget", "ssh", "scp", "sftp", "rsync", "nc", "socat", "psql", "mysql", "sqlite3", "redis-cli", "gcloud", "az")
}

func hasSubcommands(name string) bool {
	return isOneOf(name, "git", "gh", "go", "cargo", "rustup", "npm", "npx", "pnpm", "yarn", "bun", "bunx", "deno", "uv", "uvx", "pip", "pip3",
		"pipx", "poetry", "pipenv", "conda", "bundle", "gem", "rake", "rails", "composer", "mix", "dotnet", "swift", "zig", "dart", "flutter",
		"make", "task", "just", "mise", "gradle", "gradlew", "mvn", "mvnw", "bazel", "docker", "podman", "docker-compose", "kubectl", "helm",
		"terraform", "aws", "gcloud", "az", "apt", "apt-get", "brew", "systemctl", "golangci-lint", "ruff")
}

func isInterpreter(name string) bool {
	return isShell(name) || isOneOf(strings.TrimRight(name, "0123456789."),
		"python", "pypy", "node", "nodejs", "tsx", "ts-node", "ruby", "perl", "php", "lua", "Rscript", "julia", "java", "osascript", "pwsh", "fish")
}

package git

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"gantry/tools/process"
	"gantry/tools/textfmt"
)

const (
	maxOutputBytes        = 256 << 20 // limits the stdout of one git command
	enablePathspecsOption = "GIT_LITERAL_PATHSPECS=0"
)

// Error describes a git command with a non-zero exit status.
type Error struct {
	Command  string
	ExitCode int
	Stderr   string
}

func (e *Error) Error() string {
	if e.Stderr == "" {
		return fmt.Sprintf("git %s: exit status %d", e.Command, e.ExitCode)
	}
	return fmt.Sprintf("git %s: %s", e.Command, e.Stderr)
}

// isExitCodeOne reports whether err is exit status 1, git's result for "false".
func isExitCodeOne(err error) bool {
	gitErr, ok := errors.AsType[*Error](err)
	return ok && gitErr.ExitCode == 1
}

// Run runs git in Root and returns its stdout, even with an *Error. Hooks,
// editors, network access and pathspec patterns are disabled; stdin may be nil.
// The caller must prevent model-supplied text from being parsed as an option.
//
// The overrides are derived from the configuration of Root, so create a
// worktree with --no-checkout, then Open it and check out there.
func (r *Repo) Run(ctx context.Context, stdin io.Reader, args ...string) (string, error) {
	if len(args) == 0 || args[0] != "-c" && strings.HasPrefix(args[0], "-") {
		return "", errors.New("the first git argument must be a subcommand or -c; use Open for another working tree")
	}
	return r.newRunner(ctx).runWithInput(stdin, args...)
}

// runner runs the commands of one operation, with overrides fixed at its creation.
type runner struct {
	*Repo
	ctx             context.Context
	options         []string
	env             []string
	programSettings []programSetting
	configErr       error // the error from reading the configuration; if set, every command returns it instead of running
	isInteractive   bool  // the command may use the terminal
}

// newPlainRunner returns a runner that overrides no setting.
func (r *Repo) newPlainRunner(ctx context.Context) *runner {
	// These variables would select another repository or change git's output.
	env := process.FilterEnv(r.SecretEnv,
		"GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_CONFIG", "GIT_DIFF_OPTS", "GIT_EXTERNAL_DIFF",
		"GIT_LITERAL_PATHSPECS", "GIT_GLOB_PATHSPECS", "GIT_NOGLOB_PATHSPECS", "GIT_ICASE_PATHSPECS")
	env = append(env, "GIT_TERMINAL_PROMPT=0", "GIT_EDITOR=false", "GIT_CEILING_DIRECTORIES="+filepath.Dir(r.Root))
	return &runner{Repo: r, ctx: ctx, env: env}
}

// newObjectRunner is for commands that read only local refs and objects, and so run no program.
func (r *Repo) newObjectRunner(ctx context.Context) *runner {
	return r.newPlainRunner(ctx).withEnv("GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=none")
}

// withEnv returns a copy of r with additional environment entries.
func (r runner) withEnv(entries ...string) *runner {
	r.env = slices.Concat(r.env, entries)
	return &r
}

// withOptions returns a copy of r with additional options before the subcommand.
func (r runner) withOptions(options ...string) *runner {
	r.options = slices.Concat(r.options, options)
	return &r
}

func (r *runner) runCommand(args ...string) (string, error) { return r.runWithInput(nil, args...) }

// readLine runs a command and returns its stdout without the final newline.
func (r *runner) readLine(args ...string) (string, error) {
	output, err := r.runCommand(args...)
	return strings.TrimSuffix(output, "\n"), err
}

func (r *runner) runWithInput(stdin io.Reader, args ...string) (string, error) {
	if r.configErr != nil {
		return "", r.configErr
	}
	newCommand := process.NewCommand
	if r.isInteractive {
		newCommand = process.NewInteractiveCommand
	}
	cmd := newCommand(r.ctx, "git", slices.Concat(r.options, args)...)
	stdout, stderr := &limitedBuffer{}, &textfmt.TailBuffer{MaxBytes: 16 << 10}
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = r.Root, r.env, stdin, stdout, stderr
	err := cmd.Run()
	exitErr, isExitError := errors.AsType[*exec.ExitError](err)
	switch {
	case err == nil || errors.Is(err, exec.ErrWaitDelay):
		return stdout.text.String(), nil
	case r.ctx.Err() != nil:
		return "", r.ctx.Err()
	case stdout.isFull:
		return "", fmt.Errorf("git %s printed more than %d MiB; select fewer files", args[0], maxOutputBytes>>20)
	case isExitError:
		return stdout.text.String(), &Error{args[0], exitErr.ExitCode(), stderr.String()}
	}
	return "", fmt.Errorf("cannot run git; check that it is installed: %w", err)
}

// limitedBuffer fails any write beyond maxOutputBytes, which makes git exit.
type limitedBuffer struct {
	text   strings.Builder
	isFull bool
}

func (b *limitedBuffer) Write(p []byte) (int, error) {
	b.isFull = b.text.Len()+len(p) > maxOutputBytes
	if b.isFull {
		return 0, io.ErrShortWrite
	}
	b.text.Grow(len(p))
	return b.text.Write(p)
}

// RunQuery is Run for a read-only command in dir, with pathspec patterns.
func (r *Repo) RunQuery(ctx context.Context, dir string, args ...string) (string, error) {
	return r.newRunner(ctx).withOptions("-C", dir).withEnv(enablePathspecsOption).runCommand(args...)
}

func joinNULSeparated(paths []string) io.Reader {
	return strings.NewReader(strings.Join(paths, "\x00"))
}

func splitNULSeparated(output string) []string {
	if output == "" {
		return nil
	}
	return strings.Split(strings.TrimSuffix(output, "\x00"), "\x00")
}

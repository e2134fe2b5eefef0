package shell

import (
	"fmt"
	"strings"

	"gantry/tools/lazyregexp"
)

// State is the execution state of a command.
type State int

// The states of a command.
const (
	Exited         State = iota // exited with Outcome.ExitCode
	Running                     // running as job Outcome.JobID
	TimedOut                    // terminated after Command.Timeout
	Stopped                     // terminated by its context, TerminateJob or Close
	Stopping                    // a job that received SIGTERM and has not exited yet
	ChildrenExited              // a job of orphaned children that exited with an unknown status
)

// Outcome is the state and output of a command.
type Outcome struct {
	State          State
	ExitCode       int // 128 plus the signal number if signaled; zero unless State is Exited
	Stdout, Stderr Stream
	// JobID is zero unless the command became a job. If it is set and Run returns
	// Exited, the shell has exited and the job is its remaining children.
	JobID int
	// JobDone is closed when all processes of the job have exited. Run sets it.
	JobDone     <-chan struct{}
	IsSandboxed bool
	// QuarantinedPaths are the new names of protected paths, such as .git or
	// .gantry, that were created while a sandboxed command ran.
	QuarantinedPaths []string
}

// IsSuccess reports whether the command exited with status 0.
func (o Outcome) IsSuccess() bool { return o.State == Exited && o.ExitCode == 0 }

// Summary returns a short description of the state, such as "exit 1".
func (o Outcome) Summary() string {
	switch o.State {
	case Running:
		return fmt.Sprintf("running as job %d", o.JobID)
	case Exited:
		return fmt.Sprintf("exit %d", o.ExitCode)
	}
	return [...]string{TimedOut: "timed out", Stopped: "stopped", Stopping: "stopping", ChildrenExited: "exited with unknown status"}[o.State]
}

// String formats the summary and each non-empty stream for the model.
func (o Outcome) String() string {
	text := o.Summary()
	if o.Stdout.Text != "" {
		text += "\nstdout:\n" + o.Stdout.Text
	}
	if o.Stderr.Text != "" {
		text = strings.TrimSuffix(text, "\n") + "\nstderr:\n" + o.Stderr.Text
	}
	return text
}

// HasSandboxDenial reports whether the sandbox may have caused an error.
func (o Outcome) HasSandboxDenial() bool {
	return o.IsSandboxed && (len(o.QuarantinedPaths) > 0 || denialPattern().MatchString(o.Stderr.Text) || accessErrorPattern().MatchString(o.Stdout.Text) ||
		!o.IsSuccess() && o.State != Running && denialPattern().MatchString(o.Stdout.Text))
}

// accessErrorPattern matches file access errors. It applies to stdout even with
// exit status 0, since a pipeline can mask a failure.
var accessErrorPattern = lazyregexp.New(`\[Errno (13|30)\]|: (Permission denied|Read-only file system)`)

// denialPattern matches write, socket, DNS and missing-credential errors.
var denialPattern = lazyregexp.New(`(?i)read-only file ?system|not permitted|permission denied|resource busy|` +
	`unreachable|connection refused|(could not|couldn't|cannot|can't|unable to|failed to) (resolve|connect)|` +
	`name resolution|nodename nor servname|no such host|dial (tcp|udp|unix)|offline|network (error|failure)|` +
	`credentials|\.env\b|api[_ ]key|` +
	`\bE(ROFS|PERM|ACCES|BUSY|NOTFOUND|AI_AGAIN|NETUNREACH|CONNREFUSED)\b`)

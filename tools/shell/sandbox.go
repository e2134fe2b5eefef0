package shell

import "gantry/tools/sandbox"

// CheckSandbox returns the reason that the sandbox is unavailable, or nil.
func (r *Runner) CheckSandbox() error { return r.sandbox.Check() }

// DescribeSandboxLimitation returns what the working sandbox lacks on this system, or "".
func (r *Runner) DescribeSandboxLimitation() string { return r.sandbox.DescribeLimitation() }

// SharesLoopback reports whether sandboxed commands can connect to each other.
func (r *Runner) SharesLoopback() bool { return r.sandbox.SharesLoopback() }

// UsePrivateDependencyStores calls [sandbox.Sandbox.UsePrivateDependencyStores].
func (r *Runner) UsePrivateDependencyStores() { r.sandbox.UsePrivateDependencyStores() }

// ExposePrograms calls [sandbox.Sandbox.ExposePrograms] with the user's commands.
func (r *Runner) ExposePrograms(commands ...Command) {
	var scripts []sandbox.Script
	for _, c := range commands {
		scripts = append(scripts, sandbox.Script{Text: c.Script, Dir: c.Dir})
	}
	r.sandbox.ExposePrograms(scripts)
}

// DescribeAbsentPaths returns a note for the model, or "", about the paths in c or
// its error output that exist on the host but not in the sandbox.
func (r *Runner) DescribeAbsentPaths(c Command, outcome Outcome) string {
	if !outcome.IsSandboxed {
		return ""
	}
	if outcome.IsSuccess() {
		return r.sandbox.DescribeAbsentPaths(c.Dir, c.Script, outcome.Stderr.Text)
	}
	return r.sandbox.DescribeAbsentPaths(c.Dir, c.Script, outcome.Stderr.Text, outcome.Stdout.Text)
}

package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// EnablePipefail makes a script such as `checker | tee log` exit with the checker's status.
// A script with any other pipeline is returned unchanged, since its last command may decide the result.
func EnablePipefail(script string) string {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return script
	}
	var prefix string
	for node := range syntax.Preorder(file) {
		if pipe, ok := node.(*syntax.BinaryCmd); ok && (pipe.Op == syntax.Pipe || pipe.Op == syntax.PipeAll) {
			if !isOutputFilter(pipe.Y) {
				return script
			}
			prefix = "set -o pipefail; "
		}
	}
	return prefix + script
}

// isOutputFilter reports whether stmt reads all of its input and exits with status 0 regardless of it.
func isOutputFilter(stmt *syntax.Stmt) bool {
	call, ok := stmt.Cmd.(*syntax.CallExpr)
	return ok && len(call.Args) > 0 && slices.Contains([]string{"tee", "cat", "tail"}, call.Args[0].Lit())
}

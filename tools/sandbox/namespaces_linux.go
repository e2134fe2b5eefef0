package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"gantry/tools/process"
)

// sharedNamespaces gives all commands of a Sandbox one loopback interface, so
// that they can connect to each other. The open files keep the namespaces.
type sharedNamespaces struct {
	nsenterPath                     string
	userNamespace, networkNamespace *os.File
}

// createSharedNamespaces creates a user and a network namespace. It requires
// nsenter, since bubblewrap cannot join an existing namespace.
func (s *Sandbox) createSharedNamespaces() (*sharedNamespaces, error) {
	nsenterPath, err := s.findProgram("nsenter")
	if err != nil {
		return nil, err
	}
	namespaces, err := openNamespaces([]string{s.program, "--unshare-user", "--unshare-net", "--ro-bind", "/", "/"}, "user", "net")
	if err != nil {
		return nil, err
	}
	return &sharedNamespaces{nsenterPath: nsenterPath, userNamespace: namespaces[0], networkNamespace: namespaces[1]}, nil
}

// openNamespaces runs a bubblewrap command line, and opens the namespaces of the given kinds that it creates.
func openNamespaces(args []string, kinds ...string) (namespaceFiles []*os.File, err error) {
	cmd := process.NewCommand(context.Background(), args[0], slices.Concat(args[1:], []string{"/bin/sh", "-c", "echo $$; read line"})...)
	var stderr strings.Builder
	cmd.Dir, cmd.Env, cmd.Stderr = "/", []string{}, &stderr
	stdin, stdinErr := cmd.StdinPipe()
	stdout, stdoutErr := cmd.StdoutPipe()
	if err := cmp.Or(stdinErr, stdoutErr); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	var pid int
	_, err = fmt.Fscan(stdout, &pid)
	for i := 0; err == nil && i < len(kinds); i++ {
		var namespaceFile *os.File
		namespaceFile, err = os.Open(fmt.Sprintf("/proc/%d/ns/%s", pid, kinds[i]))
		namespaceFiles = append(namespaceFiles, namespaceFile)
	}
	stdin.Close()
	_ = cmd.Wait() // the shell always exits with an error when its stdin closes
	if err == nil {
		return namespaceFiles, nil
	}
	for _, namespaceFile := range namespaceFiles {
		namespaceFile.Close()
	}
	return nil, errors.New(cmp.Or(strings.TrimSpace(stderr.String()), err.Error()))
}

// buildNsenterArgs returns a command prefix that enters the user namespace.
func (n *sharedNamespaces) buildNsenterArgs(nsenterArgs ...string) []string {
	return slices.Concat([]string{n.nsenterPath, "--preserve-credentials", "--user=" + getDescriptorPath(n.userNamespace)}, nsenterArgs, []string{"--"})
}

// getDescriptorPath returns the path by which a child process can open file.
func getDescriptorPath(file *os.File) string {
	return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), file.Fd())
}

func (n *sharedNamespaces) Close() {
	n.userNamespace.Close()
	n.networkNamespace.Close()
}

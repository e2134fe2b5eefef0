package sandbox_test

import (
	"crypto/rand"
	"net"
	"strings"
	"testing"
	"time"

	"gantry/tools/filetest"
	"gantry/tools/sandbox"
	"gantry/tools/shell"
	"gantry/tools/shell/shelltest"
)

// newBrokeredRunner skips the test if seccomp notifications are unsupported.
func newBrokeredRunner(t *testing.T) *testRunner {
	t.Helper()
	sandbox.RequireBroker(t)
	return newSandboxedRunner(t, shell.Options{})
}

func TestUnixSocketsConnectOnlyWithinSandbox(t *testing.T) {
	shelltest.RequirePrograms(t, "python3")
	r := newBrokeredRunner(t)
	t.Chdir(r.root)
	abstractAddress := "@" + "gantry-test-" + rand.Text()
	for _, address := range []string{"host", abstractAddress} {
		listener, err := net.Listen("unix", address)
		if err != nil {
			t.Fatal(err)
		}
		defer listener.Close()
	}
	filetest.WriteFiles(t, r.root, "try.py", `
import multiprocessing, os, socket, sys
def can_connect(address, should_listen):
    server, client = socket.socket(socket.AF_UNIX), socket.socket(socket.AF_UNIX)
    if should_listen:
        server.bind(address)
        server.listen()
    return client.connect_ex(address) == 0
if __name__ == "__main__":
    with multiprocessing.Manager() as manager, multiprocessing.get_context("forkserver").Pool(1) as pool:
        print(pool.map(abs, manager.list([-1])))
    host = os.path.abspath("host")
    os.symlink(host, "/tmp/link")
    os.chdir("/tmp")
    print([can_connect(a, True) for a in ("/tmp/own", "relative", "\0own")])
    print([can_connect(a, False) for a in (host, "/tmp/link", "/tmp/.." + host, "\0" + sys.argv[1][1:])])
`)
	if o := mustRunSandboxed(t, r, "python3 try.py "+abstractAddress); o.Stdout.Text != "[1]\n[True, True, True]\n[False, False, False, False]\n" {
		t.Error(o)
	}
	// With Network set, Unix sockets are denied: the host's would be reachable.
	script := `python3 -c 'import socket, sys; socket.socket(socket.AF_UNIX).connect("\0" + sys.argv[1][1:])' ` + abstractAddress
	if o := mustExecute(t, r, shell.Command{Script: script, IsSandboxed: true, HasNetwork: true}); !strings.Contains(o.Stderr.Text, "not permitted") {
		t.Error(o)
	}
}

func TestSandboxedServerAcceptsLaterCommand(t *testing.T) {
	shelltest.RequirePrograms(t, "python3", "nsenter")
	r := newSandboxedRunner(t, shell.Options{})
	if !r.SharesLoopback() {
		t.Skip("this system does not let nsenter join a user namespace")
	}
	jobOutcome := mustExecute(t, r, shell.Command{IsSandboxed: true, IsBackground: true, Script: `python3 -c '
import socket
server = socket.create_server(("127.0.0.1", 0))
print(server.getsockname()[1])
server.accept()[0].send(b"hello")'`})
	port := jobOutcome.Stdout.Text
	for o := jobOutcome; o.State == shell.Running && !strings.HasSuffix(port, "\n"); port += o.Stdout.Text {
		o, _ = r.PollJob(t.Context(), jobOutcome.JobID, time.Minute)
	}
	if o := mustRunSandboxed(t, r, "cat </dev/tcp/127.0.0.1/"+port); o.Stdout.Text != "hello" {
		t.Error(o)
	}
}

// Gantry is a coding agent for the terminal.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"gantry/ui/cli"
)

func main() {
	os.Exit(runProgram())
}

func runProgram() int {
	// SIGINT is left to each command: in the chat, it may be meant for $EDITOR.
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	// Turn SIGPIPE into a write error, so that child processes are still terminated.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	return cli.Main(ctx, os.Args[1:])
}

package llm

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"gantry/tools/process"
)

const (
	keyCommandTimeout  = time.Minute
	maxKeyCommandBytes = 16 << 10 // the limit for each of stdout and stderr
)

// KeyCommands runs each provider's key_command, and keeps the keys in memory only.
// The zero value is ready to use, and it is safe for concurrent use.
type KeyCommands struct {
	// OnKey, if set, receives each key before a request uses it.
	OnKey func(key string)

	mu           sync.Mutex
	commandsByID map[string]*keyCommand
	keys         []string // includes replaced keys, which may still be valid
}

// keyCommand is the key_command of one provider.
type keyCommand struct {
	owner       *KeyCommands
	settingName string
	args        []string
	dir         string
	latestRun   *keyCommandRun // guarded by owner.mu
}

// keyCommandRun is one execution of a keyCommand. key and err are valid once done is closed.
type keyCommandRun struct {
	done   chan struct{}
	cancel context.CancelCauseFunc
	key    string
	err    error
}

// getCommand returns p's key command. One that is not saved in the settings yet, as during
// setup, runs in homeDir, because the current directory may be an untrusted project.
func (k *KeyCommands) getCommand(p Provider, homeDir string) *keyCommand {
	k.mu.Lock()
	defer k.mu.Unlock()
	id := fmt.Sprintf("%q %q", p.Name, p.settingsTable.KeyCommand)
	if k.commandsByID == nil {
		k.commandsByID = map[string]*keyCommand{}
	}
	if k.commandsByID[id] == nil {
		k.commandsByID[id] = &keyCommand{owner: k, settingName: "key_command of [providers." + p.Name + "]", args: p.settingsTable.KeyCommand, dir: cmp.Or(p.settingsTable.KeyCommandDir, homeDir)}
	}
	return k.commandsByID[id]
}

func (k *KeyCommands) listKeys() []string {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.Clone(k.keys)
}

func (k *KeyCommands) addKey(key string) {
	if k.OnKey != nil && !isPlaceholderKey(key) {
		k.OnKey(key)
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if !slices.Contains(k.keys, key) {
		k.keys = append(k.keys, key)
	}
}

// Close stops the running commands and waits for them to exit.
func (k *KeyCommands) Close() {
	var runs []*keyCommandRun
	k.mu.Lock()
	for _, command := range k.commandsByID {
		if command.latestRun != nil {
			runs = append(runs, command.latestRun)
		}
	}
	k.mu.Unlock()
	for _, run := range runs {
		run.cancel(errors.New("was canceled"))
		<-run.done
	}
}

// getKeyRun returns the latest run, or starts one if that run failed or is rejectedRun.
// Concurrent callers share a run. The run outlives ctx, so that a caller with a short
// timeout does not kill a command that waits for the user. Errors are *requestError.
func (c *keyCommand) getKeyRun(ctx context.Context, rejectedRun *keyCommandRun) (*keyCommandRun, error) {
	c.owner.mu.Lock()
	run := c.latestRun
	if run == nil || run == rejectedRun || process.IsClosed(run.done) && run.err != nil {
		run = c.startRun(context.WithoutCancel(ctx))
		c.latestRun = run
	}
	c.owner.mu.Unlock()
	var err error
	select {
	case <-run.done:
		err = run.err
	case <-ctx.Done():
		err = errors.New("has not finished")
	}
	if err != nil {
		return nil, &requestError{message: c.settingName + " " + err.Error(), hint: "Run the command in a terminal, and check that it prints only the API key, without a prompt."}
	}
	return run, nil
}

func (c *keyCommand) startRun(ctx context.Context) *keyCommandRun {
	ctx, cancel := context.WithCancelCause(ctx)
	run := &keyCommandRun{done: make(chan struct{}), cancel: cancel}
	go func() {
		defer close(run.done)
		defer cancel(nil)
		run.key, run.err = runKeyCommand(ctx, c.args, c.dir, keyCommandTimeout)
		if run.err == nil {
			c.owner.addKey(run.key)
		}
	}()
	return run
}

// runKeyCommand runs args in dir without a shell, stdin or a terminal, and returns the
// key that it prints. An error never contains stdout.
func runKeyCommand(ctx context.Context, args []string, dir string, timeout time.Duration) (string, error) {
	ctx, cancelTimeout := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("did not finish within %s", timeout))
	defer cancelTimeout()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stdout := &limitedBuffer{onOverflow: func() { cancel(fmt.Errorf("printed more than %d kB", maxKeyCommandBytes>>10)) }}
	stderr := &limitedBuffer{onOverflow: func() {}}
	cmd := process.NewCommand(ctx, args[0], args[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, stdout, stderr
	err := cmd.Run()
	key := strings.TrimSpace(stdout.content.String())
	switch {
	case ctx.Err() != nil:
		return "", context.Cause(ctx)
	case cmd.Process == nil:
		return "", fmt.Errorf("cannot start in %s: %w", dir, err)
	case err != nil && !errors.Is(err, exec.ErrWaitDelay): // a daemon that it started, such as gpg-agent, may keep the pipes open
		return "", fmt.Errorf("failed with %w%s", err, describeStderr(stderr.content.String(), key))
	case key == "":
		return "", errors.New("printed no API key" + describeStderr(stderr.content.String(), key))
	case !isPrintableASCII(key):
		return "", errors.New("printed several lines or a character outside printable ASCII")
	}
	return key, nil
}

// describeStderr formats stderr as the suffix of an error message. It redacts the words of
// stdout, because a shell trace or a debug log may have copied the key to stderr.
func describeStderr(stderr, stdout string) string {
	for _, word := range filterSecrets(strings.Fields(stdout)) {
		stderr = redactSecret(stderr, word)
	}
	if stderr = strings.TrimSpace(stderr); stderr == "" {
		return ""
	}
	return ": " + redactURLs(stderr)
}

// limitedBuffer keeps the first maxKeyCommandBytes that are written to it.
type limitedBuffer struct {
	content    bytes.Buffer
	onOverflow func()
}

func (b *limitedBuffer) Write(data []byte) (int, error) {
	keptLength := min(len(data), maxKeyCommandBytes-b.content.Len())
	b.content.Write(data[:keptLength])
	if keptLength < len(data) {
		b.onOverflow()
	}
	return len(data), nil
}

package app

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"strings"

	"mvdan.cc/sh/v3/shell"

	"gantry/agent/event"
	"gantry/agent/fix"
	"gantry/agent/llm"
	"gantry/config"
)

// FixRequest configures Session.Fix. Parsing the flags of NewFlagSet fills it in.
type FixRequest struct{ fix.Request }

// NewFlagSet returns the flags of `gantry fix` and /fix, and sets r to their defaults.
func (r *FixRequest) NewFlagSet() *flag.FlagSet {
	flags := flag.NewFlagSet("fix", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.StringVar(&r.CheckCommand, "check", "", "the checker's `CMD`; the default is the project's check")
	flags.StringVar(&r.VerifyCommand, "verify", "", "a `CMD`, such as the tests, that must still pass after each round")
	flags.IntVar(&r.MaxRounds, "max-rounds", fix.DefaultMaxRounds, "stop after `N` rounds")
	flags.DurationVar(&r.Timeout, "timeout", fix.DefaultTimeout, "the `TIME` limit of one run of either command")
	flags.BoolVar(&r.AllowsLogicChanges, "logic", false, "let the agent change logic, not only annotations, formatting and names")
	flags.BoolVar(&r.AllowsSuppression, "allow-silencing", false, "keep rounds that add ignore comments or casts, weaken tests, change settings or delete files")
	return flags
}

// parseFixArgs parses the arguments of /fix: flags, or else the check command.
func parseFixArgs(args string) (request FixRequest, err error) {
	flags := request.NewFlagSet()
	if !strings.HasPrefix(args, "-") {
		request.CheckCommand = args
		return request, nil
	}
	words, err := shell.Split(args)
	if err == nil {
		err = flags.Parse(words)
	}
	if err == nil && flags.NArg() > 0 {
		err = errors.New("quote a command that has several words")
	}
	if err != nil {
		return request, fmt.Errorf("%w. /fix takes a check, or --check, --verify, --max-rounds, --timeout, --logic and --allow-silencing", err)
	}
	return request, nil
}

// Fix starts a fix run, which ends with Done and FixEnd.
func (s *Session) Fix(request FixRequest) error {
	return s.runIfIdle(func() error {
		s.startFix(request)
		return nil
	})
}

func (s *Session) runFixCommand(args string) error {
	request, err := parseFixArgs(args)
	if err == nil {
		s.startFix(request)
	}
	return err
}

// startFix starts the fix task. While it runs, edit mode replaces ask mode
// unless isModeExplicit.
func (s *Session) startFix(request FixRequest) {
	s.declineTrust()
	runtime := s.runtime
	options := fix.Options{
		Request: request.Request, Runtime: runtime, MainAgent: s.agent, Log: s.log, Emit: s.emit, FormatUsage: s.options.FormatUsage,
		LoadModel: func() (llm.Model, error) {
			s.mu.Lock()
			defer s.mu.Unlock()
			err := s.ensureModel()
			return s.model, err
		},
	}
	isModeRaised := runtime.Mode() == config.ModeAsk && !s.isModeExplicit()
	if isModeRaised {
		runtime.SetMode(config.ModeEdit)
	}
	s.startTask(event.Busy{Label: "Checking"}, func(ctx context.Context) taskResult {
		defer func() {
			if isModeRaised && runtime.Mode() == config.ModeEdit {
				runtime.SetMode(config.ModeAsk)
			}
		}()
		endEvent := fix.Run(ctx, options)
		return taskResult{done: endEvent.Done, onFinish: func() { s.emit(endEvent) }}
	})
}

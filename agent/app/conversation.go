package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"gantry/agent"
	"gantry/agent/event"
	"gantry/agent/sessionlog"
)

// loadConversation replaces the agent with one for log, which contains history.
// Switching to another log closes the previous one and revokes the session rules.
func (s *Session) loadConversation(log *sessionlog.Log, history []event.Event) {
	s.state.Requests.Cancel(s.undoRequestID) // the pending undo preview applies only to the previous agent
	var closeErr error
	if s.log != nil && s.log != log {
		closeErr = s.log.Close()
		s.state.SessionRules.Clear()
	}
	s.log = log
	s.agent = s.runtime.NewAgent(agent.Options{Name: s.agentName, Model: s.model, Emit: s.emit, Log: log, History: history})
	s.emit(event.Loaded{SessionID: log.ID, History: history})
	s.reportError(closeErr)
}

// loadResumedLog loads resumedLog's history. If the log is large, an interactive
// session shows its last events first, and decodes all of them in a task.
func (s *Session) loadResumedLog(resumedLog *sessionlog.ResumedLog) {
	loadHistory := func(history []event.Event) {
		s.loadConversation(resumedLog.Log, history)
		for _, notice := range resumedLog.Notices {
			s.emitNotice(notice)
		}
		for _, warning := range resumedLog.Warnings {
			s.reportError(errors.New(warning))
		}
	}
	if s.services.IsInteractive {
		if tailEvents := resumedLog.ReadTail(); tailEvents != nil {
			s.loadConversation(resumedLog.Log, tailEvents)
			s.startTask(event.Busy{Label: "Loading the session"}, func(context.Context) taskResult {
				history := resumedLog.ReadHistory()
				return newSuccessResult(func() { loadHistory(history) })
			})
			return
		}
	}
	loadHistory(resumedLog.ReadHistory())
}

func (s *Session) startNewConversation(string) error {
	s.loadConversation(s.services.LogStore.New(), nil)
	return nil
}

func (s *Session) resumeConversation(id string) error {
	if id == s.log.ID {
		s.emitNotice("That is the current session.")
		return nil
	}
	resumedLog, err := s.services.LogStore.Resume(id)
	if err != nil {
		return err
	}
	s.agentName = cmp.Or(resumedLog.FindAgentName(), s.agentName)
	s.loadResumedLog(resumedLog)
	return nil
}

// Fork continues the session in a copy of its log. The original can be resumed later.
func (s *Session) Fork() error { return s.runIfIdle(func() error { return s.forkConversation("") }) }

func (s *Session) forkConversation(string) error {
	if !s.log.IsSaved() {
		s.emitNotice("There is nothing to fork yet.")
		return nil
	}
	forkedLog, err := s.log.Fork()
	if err != nil {
		return err
	}
	history, err := forkedLog.ReadEvents()
	if err != nil {
		return errors.Join(err, forkedLog.Close())
	}
	originalID := s.log.ID
	s.loadConversation(forkedLog, history)
	s.emitNotice(fmt.Sprintf("Forked as %s. The original stays as %s.", forkedLog.ID, originalID))
	return nil
}

// exportConversation saves the conversation as Markdown, on a new goroutine,
// since a task may be running.
func (s *Session) exportConversation(fileName string) error {
	log, tree := s.log, s.runtime.Tree
	path, err := tree.ResolvePath(cmp.Or(fileName, "gantry-"+log.ID+".md"))
	if err != nil {
		return err
	}
	s.exportGroup.Go(func() {
		switch err := writeExport(log, path); {
		case errors.Is(err, fs.ErrExist):
			s.reportError(fmt.Errorf("%s already exists; pass another file name to /export", tree.RelativePath(path)))
		case !s.reportError(err):
			s.emitNotice("Exported to " + tree.RelativePath(path))
		}
	})
	return nil
}

func writeExport(log *sessionlog.Log, path string) error {
	document, err := log.ExportMarkdown()
	if err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(document)
	return errors.Join(err, file.Close())
}

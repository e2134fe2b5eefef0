package app

import (
	"cmp"
	"slices"
	"strings"

	"gantry/agent/event"
	"gantry/config"
	"gantry/tools/textfmt"
)

const untrustedNotice = "The project's own settings stay disabled. /trust enables them."

// requestTrust emits the trust question. The answer applies to the settings that the question lists.
func (s *Session) requestTrust() error {
	services := s.services
	settings, err := config.Load(services.Dirs, services.Project, services.Getenv)
	if err != nil {
		return err
	}
	if settings.IsTrusted && services.Settings.IsTrusted {
		s.emitNotice("This project is trusted. `gantry trust --revoke` revokes that.")
		return nil
	}
	s.state.Requests.Cancel(s.trustRequestID)
	s.trustRequestID = s.state.Requests.Register(func(answer event.Answer) {
		defer s.reportReady()
		switch {
		case !answer.IsAllowed:
			s.emitNotice(untrustedNotice)
		case s.task != nil:
			s.reportError(ErrBusy)
		case !s.reportError(config.GrantTrust(services.Dirs, services.Project, settings)):
			s.reportError(s.reloadSettings())
			s.emitNotice("Trusted.")
		}
	})
	lines := slices.Concat(settings.PendingTrustLines, []string{"the filters and commit hooks of its git configuration"})
	s.emit(event.Question{
		RequestID: s.trustRequestID, Title: "Trust this project?", Text: "Trusting it enables:\n- " + strings.Join(lines, "\n- "),
		IsConfirmation: true, IsDismissible: true,
	})
	return nil
}

// declineTrust answers a pending trust question with no, because the user started a task instead.
func (s *Session) declineTrust() {
	if s.state.Requests.Cancel(s.trustRequestID) {
		s.emitNotice(untrustedNotice)
	}
}

// reloadSettings rereads the settings and replaces the session's runtime. The
// mode, agent and model are preserved unless their settings changed.
func (s *Session) reloadSettings() error {
	history, err := s.log.ReadEvents()
	if err == nil {
		err = s.workspace.loadServices()
	}
	if err != nil {
		return err
	}
	services, err := s.workspace.acquireServices()
	if err != nil {
		return err
	}
	oldSettings, mode := s.services.Settings, s.runtime.Mode()
	jobCount := s.runtime.Tree.Shell.CountRunningJobs()
	s.releaseRuntime()
	s.services = services
	newSettings := s.services.Settings
	if newSettings.Mode != oldSettings.Mode && s.options.Mode == "" {
		mode = config.Mode(newSettings.Mode)
	}
	if newSettings.Agent != oldSettings.Agent && len(s.agent.ListCheckpoints()) == 0 {
		s.agentName = newSettings.Agent
	}
	s.state.Budget.SetCostLimit(cmp.Or(s.options.MaxCost, newSettings.MaxCost))
	s.runtime = s.services.NewRuntime(s.state, mode)
	s.loadConversation(s.log, history)
	if jobCount > 0 {
		text := "Reloading the settings stopped " + textfmt.FormatCount(jobCount, "background job") + "."
		s.agent.AddReminder(event.Reminder{Text: text, Label: text})
	}
	modelName := ""
	if newSettings.Model == oldSettings.Model && s.model != nil {
		modelName = s.model.Info().Name
	}
	model, err := s.services.OpenModel(modelName, s.state.Effort())
	if err == nil {
		s.setModel(model)
	}
	s.connectServices()
	return err
}

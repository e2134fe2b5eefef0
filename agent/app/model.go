package app

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"gantry/agent"
	"gantry/agent/event"
	"gantry/agent/llm"
	"gantry/config"
	"gantry/prompts"
)

// SetupRequiredError means that no model is configured, or that its API key is missing.
type SetupRequiredError struct {
	error
	IsAPIKeyMissing bool
}

func classifyModelError(err error) error {
	if errors.Is(err, llm.ErrNoModel) || errors.Is(err, llm.ErrNoAPIKey) {
		return SetupRequiredError{err, errors.Is(err, llm.ErrNoAPIKey)}
	}
	return err
}

// ensureModel opens the model unless it is open, and verifies that the cost limit can be enforced.
func (s *Session) ensureModel() error {
	if s.model != nil {
		return nil
	}
	name, err := s.getInitialModelName()
	if err != nil {
		return err
	}
	model, err := s.services.OpenModel(name, s.state.Effort())
	if err != nil {
		return classifyModelError(err)
	}
	// Discovery would run a key command before the first frame. Each turn checks the limit too.
	client, isClient := model.(*llm.Client)
	defersCheck := s.services.IsInteractive && isClient && client.Provider().HasKeyCommand()
	if s.state.Budget.CostLimit > 0 && !defersCheck {
		if err := s.state.Budget.Check(model.Discover(s.ctx)); err != nil {
			return err
		}
	}
	s.setModel(model)
	return nil
}

// getInitialModelName returns the model to open, or "" for the configured one.
// A non-interactive session cannot switch agents, so it uses its prompt file's model.
func (s *Session) getInitialModelName() (string, error) {
	// An agent of an untrusted project may become available after the trust question.
	if s.services.IsInteractive && (s.workspace.options.Overrides.Agent == "" || len(s.services.Settings.PendingTrustLines) > 0) {
		return "", nil
	}
	definition, err := s.loadLibrary().FindAgent(s.agentName)
	if s.services.IsInteractive {
		return "", err
	}
	return definition.Model, err
}

func (s *Session) setModel(model llm.Model) {
	s.model = model
	if s.agent != nil {
		s.agent.SetConfig(s.agentName, model)
	}
}

// discoverModel fetches the model's context window and price in the background.
func (s *Session) discoverModel() {
	if model := s.model; model != nil {
		go func() {
			model.Discover(s.ctx)
			s.emit(event.StatusChange{})
		}()
	}
}

// switchModel changes the model for subsequent turns, and saves it as the default.
func (s *Session) switchModel(name string) error {
	model, err := s.services.OpenModel(name, s.state.Effort())
	if err != nil {
		return err
	}
	s.setModel(model)
	s.discoverModel()
	s.reportSwitch("model", model.Info().Name)
	if s.services.Settings.BaseURL != "" || s.services.ModelFactory != nil {
		return nil
	}
	return config.SaveSetting(s.services.Dirs, "model", model.Info().Name)
}

// ListEffortLevels returns the valid arguments of /effort.
func ListEffortLevels() []string {
	return append([]string{agent.DefaultEffort}, config.EffortLevels()...)
}

func (s *Session) switchEffort(level string) error {
	level = strings.ToLower(level)
	if levels := ListEffortLevels(); !slices.Contains(levels, level) {
		return fmt.Errorf("unknown effort %q; use %s", level, strings.Join(levels, ", "))
	}
	if err := s.ensureModel(); err != nil {
		return err
	}
	model, err := s.services.OpenModel(s.model.Info().Name, level)
	if err != nil {
		return err
	}
	s.state.SetEffort(level)
	s.setModel(model)
	s.discoverModel()
	s.emitNotice("Reasoning effort: " + level + ".")
	return nil
}

func (s *Session) switchAgent(name string) error {
	definition, err := s.loadLibrary().FindAgent(name)
	if err != nil {
		return err
	}
	s.agentName = definition.Name
	s.setModel(s.model)
	s.reportSwitch("agent", s.agentName)
	return nil
}

func (s *Session) reportSwitch(setting, value string) {
	text := fmt.Sprintf("The %s is %s", setting, value)
	if s.task != nil {
		text += ", starting with the next turn"
	}
	s.emitNotice(text + ".")
}

// loadLibrary loads the prompt files under the session's own trust state.
func (s *Session) loadLibrary() *prompts.Library { return s.services.LoadLibrary(s.services.Project) }

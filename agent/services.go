package agent

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"gantry/agent/llm"
	"gantry/agent/permission"
	"gantry/agent/sessionlog"
	"gantry/config"
	"gantry/prompts"
	"gantry/tools/mcp"
	"gantry/tools/secret"
	"gantry/tools/snapshot"
)

const searchKeyVariable = "TAVILY_API_KEY"

// Setup is the input of NewServices. It is immutable afterwards.
type Setup struct {
	Dirs     config.Dirs
	Project  config.Project
	Settings *config.LoadedSettings
	Getenv   func(string) string
	// Logger, if set, receives debug records.
	Logger *slog.Logger
	// IsInteractive is true if a user can answer approvals and questions.
	IsInteractive bool
	// ModelFactory, if set, replaces the configured providers.
	ModelFactory func(name string) (llm.Model, error)
}

// Services are the project-wide dependencies that all sessions of a workspace share.
type Services struct {
	Setup
	LogStore  sessionlog.Store
	Snapshots *snapshot.Store
	// SettingsRules and SavedRules are the allow rules of ScopeSettings and ScopeProject.
	SettingsRules, SavedRules RuleSet
	DenyRules                 []permission.Rule

	mcpOnce    sync.Once
	mcpManager atomic.Pointer[mcp.Manager]
	models     modelCache
}

// NewServices returns the services for setup. It reads the saved rules, and starts no
// process. The caller must call Close.
func NewServices(setup Setup) (s *Services, err error) {
	root := setup.Project.Root
	s = &Services{Setup: setup, models: modelCache{models: map[modelKey]llm.Model{}}}
	s.DenyRules, err = permission.ParseRules(setup.Settings.Deny)
	if err != nil {
		return nil, fmt.Errorf("deny: %w", err)
	}
	if err := s.SettingsRules.Add(setup.Settings.Allow...); err != nil {
		return nil, fmt.Errorf("allow: %w", err)
	}
	// A missing saved rule only causes more prompts, so it is not fatal.
	savedRules, err := config.LoadSavedRules(setup.Dirs, root)
	for _, rule := range savedRules {
		err = errors.Join(err, s.SavedRules.Add(rule))
	}
	if err != nil {
		setup.Settings.Warnings = append(setup.Settings.Warnings, "some saved rules were skipped: "+err.Error())
	}
	s.Snapshots = snapshot.Open(filepath.Join(setup.Dirs.State, "snapshots"), root)
	s.LogStore = sessionlog.Store{
		Dir:  filepath.Join(s.Dirs.State, "sessions", filepath.Base(s.Dirs.ProjectStateDir(root))),
		Root: root,
		Redactor: secret.NewRedactor(secret.Sources{
			APIKeys: func() []string {
				return append(llm.CollectSecrets(&s.Settings.Settings, s.Getenv), s.Getenv(searchKeyVariable))
			},
			Environ:     os.Environ,
			ProjectRoot: root,
		}),
	}
	s.models.keyCommands.OnKey = func(key string) { s.Redactor().AddValues(key) }
	return s, nil
}

// Redactor returns the secret filter, which all worktrees of the project share.
func (s *Services) Redactor() *secret.Redactor { return s.LogStore.Redactor }

// ListAPIKeyVariables returns the environment variables that no child process inherits.
func (s *Services) ListAPIKeyVariables() []string {
	return append(llm.ListWithheldVariables(&s.Settings.Settings, s.Getenv), searchKeyVariable)
}

// StartMCPServers starts the configured servers in the background. Later calls
// do nothing. reportFailure must not block.
func (s *Services) StartMCPServers(reportFailure func(text string)) {
	s.mcpOnce.Do(func() {
		if len(s.Settings.MCP) > 0 {
			s.mcpManager.Store(mcp.StartManager(s.Settings.MCP, mcp.Options{Dir: s.Project.Dir, SecretEnv: s.ListAPIKeyVariables(), ReportFailure: reportFailure}))
		}
	})
}

// MCPManager returns the manager of the MCP servers, or nil until StartMCPServers has started one.
func (s *Services) MCPManager() *mcp.Manager { return s.mcpManager.Load() }

// LoadLibrary reads the prompt files that apply in tree. It includes the
// project's agents only if their current settings are still trusted.
func (s *Services) LoadLibrary(tree config.Project) *prompts.Library {
	sources := s.getPromptSources(tree)
	if s.Settings.IsTrusted {
		currentSettings, err := config.Load(s.Dirs, s.Project, s.Getenv)
		sources.IsTrusted = err == nil && currentSettings.IsTrusted
	}
	return prompts.Load(sources)
}

func (s *Services) getPromptSources(tree config.Project) prompts.Sources {
	return prompts.Sources{Root: tree.Root, Dir: tree.Dir, ConfigDir: s.Dirs.Config, Home: s.Dirs.Home}
}

// Close stops the key commands and the MCP servers, and closes the snapshot store.
func (s *Services) Close() {
	s.models.keyCommands.Close()
	if manager := s.MCPManager(); manager != nil {
		manager.Close()
	}
	s.Snapshots.Close()
}

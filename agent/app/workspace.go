// Package app is the session layer that every front end drives. A [Workspace]
// owns the state of one project, and a [Session] the state of one conversation.
// A front end calls a session's methods and renders its events; nothing here
// depends on a terminal or a transport.
package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"

	"gantry/agent"
	"gantry/agent/event"
	"gantry/agent/llm"
	"gantry/agent/llm/catalog"
	"gantry/agent/modelinfo"
	"gantry/agent/sessionlog"
	"gantry/config"
	"gantry/prompts"
	"gantry/tools"
	"gantry/tools/git"
	"gantry/tools/mcp"
	"gantry/tools/secret"
	"gantry/tools/toolcall"
	"gantry/tools/walk"
)

// Options configure a Workspace.
type Options struct {
	// Dir is the working directory; the project is the repository that contains it.
	Dir       string
	Getenv    func(string) string
	Overrides Overrides
	// IsInteractive is true if a user can answer requests.
	IsInteractive bool
	// Logger, if set, receives debug records.
	Logger *slog.Logger
	// Model, if set, replaces every configured provider, as in the demo.
	Model llm.Model
}

// Workspace owns a project's settings, trust, saved rules, stores, MCP servers
// and provider clients. It is safe for concurrent use.
type Workspace struct {
	options Options

	mu              sync.Mutex
	currentServices *sharedServices // replaced when the settings are reloaded
	isClosed        bool
}

// sharedServices is a reference-counted agent.Services. The workspace and each
// session hold a reference, because a session keeps the settings that it
// started with.
type sharedServices struct {
	*agent.Services
	referenceCount atomic.Int32
}

func (s *sharedServices) release() {
	if s.referenceCount.Add(-1) == 0 {
		s.Close()
	}
}

// Open loads the settings of the project that contains options.Dir. It starts
// no process. The caller must call Close.
func Open(options Options) (*Workspace, error) {
	w := &Workspace{options: options}
	if err := w.loadServices(); err != nil {
		return nil, err
	}
	return w, nil
}

func loadSetup(options Options) (setup agent.Setup, err error) {
	setup = agent.Setup{Getenv: options.Getenv, Logger: options.Logger, IsInteractive: options.IsInteractive}
	if options.Model != nil {
		setup.ModelFactory = func(string) (llm.Model, error) { return options.Model, nil }
	}
	setup.Dirs, err = config.FindDirs(options.Getenv)
	if err == nil {
		setup.Project, err = config.FindProject(options.Dir)
	}
	if err == nil {
		setup.Settings, err = config.Load(setup.Dirs, setup.Project, options.Getenv)
	}
	if err == nil {
		err = options.Overrides.applyToSettings(&setup.Settings.Settings)
	}
	return setup, err
}

// loadServices reads the settings, and replaces w.current unless w is closed.
func (w *Workspace) loadServices() error {
	setup, err := loadSetup(w.options)
	if err != nil {
		return err
	}
	services, err := agent.NewServices(setup)
	if err != nil {
		return err
	}
	unusedServices := &sharedServices{Services: services}
	unusedServices.referenceCount.Store(1)
	w.mu.Lock()
	if !w.isClosed {
		w.currentServices, unusedServices = unusedServices, w.currentServices
	}
	w.mu.Unlock()
	if unusedServices != nil {
		unusedServices.release()
	}
	return nil
}

func (w *Workspace) getServices() *sharedServices {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.currentServices
}

// acquireServices returns a reference that the caller must release.
func (w *Workspace) acquireServices() (*sharedServices, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.isClosed {
		return nil, errors.New("the workspace is closed")
	}
	w.currentServices.referenceCount.Add(1)
	return w.currentServices, nil
}

// Close releases the workspace. Its servers stop once all of its sessions are closed too.
func (w *Workspace) Close() {
	w.mu.Lock()
	wasClosed := w.isClosed
	w.isClosed = true
	w.mu.Unlock()
	if !wasClosed {
		w.getServices().release()
	}
}

// Dirs returns gantry's own directories.
func (w *Workspace) Dirs() config.Dirs { return w.getServices().Dirs }

// Project returns the project root and the working directory.
func (w *Workspace) Project() config.Project { return w.getServices().Project }

// Settings returns the current settings, which the caller must not modify.
func (w *Workspace) Settings() *config.LoadedSettings { return w.getServices().Settings }

// Getenv returns the environment variable name, using Options.Getenv.
func (w *Workspace) Getenv(name string) string { return w.options.Getenv(name) }

// Redactor returns the project's secret filter.
func (w *Workspace) Redactor() *secret.Redactor { return w.getServices().Redactor() }

// HistoryFile returns the path of the project's prompt history.
func (w *Workspace) HistoryFile() string {
	return filepath.Join(w.Dirs().ProjectStateDir(w.Project().Root), "history.jsonl")
}

// LoadLibrary reads the agents, skills and custom commands.
func (w *Workspace) LoadLibrary() *prompts.Library { return w.getServices().LoadLibrary(w.Project()) }

// ListSessions returns the project's stored sessions, newest first.
func (w *Workspace) ListSessions() ([]sessionlog.Summary, error) {
	return w.getServices().LogStore.List()
}

// ListModels returns the models of provider or, if provider is empty, those of
// every configured provider and of currentModel's provider. If some providers
// fail, it returns both models and an error.
func (w *Workspace) ListModels(ctx context.Context, provider, currentModel string) ([]modelinfo.Info, error) {
	services := w.getServices()
	if provider != "" {
		return llm.ListModels(ctx, &services.Settings.Settings, provider, services.ModelOptions())
	}
	models, err := services.ListModels(ctx, currentModel)
	return models, classifyModelError(err)
}

// RefreshModelCatalog downloads the current limits and prices. They apply only
// to models that are opened afterwards.
func (w *Workspace) RefreshModelCatalog(ctx context.Context) (modelinfo.CatalogChanges, error) {
	changes, err := catalog.Refresh(ctx, catalog.GetSourceURL(w.Getenv), w.Dirs().Cache)
	if err != nil {
		return changes, fmt.Errorf("cannot refresh the model catalog: %w. The catalog is unchanged; try again, or set %s to a copy of models.dev's api.json", err, catalog.URLVariable)
	}
	return changes, nil
}

// ListMCPServers returns the state of each started server.
func (w *Workspace) ListMCPServers() []mcp.ServerStatus {
	if manager := w.getServices().MCPManager(); manager != nil {
		return manager.ListStatuses()
	}
	return nil
}

// maxListedFiles limits the result of ListFiles, in case gantry starts in a
// huge directory such as the home directory.
const maxListedFiles = 500_000

// ListFiles returns the files under the working directory that are not ignored.
func (w *Workspace) ListFiles(ctx context.Context) []string {
	return walk.ListFiles(ctx, w.Project().Dir, maxListedFiles, nil)
}

// DescribeTool returns the display metadata of any tool name in an event.
func DescribeTool(name string) toolcall.Metadata {
	metadata, _ := tools.LookupMetadata(name)
	if name == event.UserShell {
		metadata.Verb = "$"
	}
	return metadata
}

// ReadBranchName returns the project's current git branch, or "". It starts no process.
func (w *Workspace) ReadBranchName() string { return git.ReadBranchName(w.Project().Root) }

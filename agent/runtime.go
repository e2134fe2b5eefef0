package agent

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"gantry/agent/event"
	"gantry/agent/permission"
	"gantry/config"
	"gantry/prompts"
	"gantry/tools"
	"gantry/tools/fspath"
	"gantry/tools/git"
	"gantry/tools/shell"
	"gantry/tools/toolcall"
)

// SessionState is shared by all agents of one session, in all of its working trees.
type SessionState struct {
	Budget       Budget
	Requests     *Requests
	SessionRules RuleSet // the allow rules of ScopeSession

	effort          atomic.Value // the reasoning effort level, as a string
	emittedWarnings sync.Map
}

// Effort returns the session's reasoning effort, or "" for the configured one.
func (s *SessionState) Effort() string {
	effort, _ := s.effort.Load().(string)
	return effort
}

// SetEffort changes the effort of the models that prompt files specify, for subsequent turns.
func (s *SessionState) SetEffort(effort string) { s.effort.Store(effort) }

// Runtime is the environment of the agents that work in one tree for one
// session: the tools, their processes and the permission mode.
type Runtime struct {
	*Services
	*SessionState
	Tree *tools.Tree

	location     config.Project
	isWorktree   bool
	mode         atomic.Pointer[config.Mode]
	basePolicy   permission.Policy // Policy adds the current mode and allow rules to it
	builtInTools func() []tools.Tool
}

// NewRuntime returns a runtime for the project's own tree, in ask mode if mode
// is empty. It starts no process. The caller must call Close.
func (s *Services) NewRuntime(state *SessionState, mode config.Mode) *Runtime {
	r := &Runtime{Services: s, SessionState: state, location: s.Project}
	r.SetMode(cmp.Or(mode, config.ModeAsk))
	r.configureTree(nil, nil)
	return r
}

// NewWorktreeRuntime returns a runtime for another working tree of the
// repository, with its own mode, check and processes. It takes no snapshots,
// because git records its history, and has no MCP tools, because the servers run
// in the project's tree. Its sandbox also exposes readOnlyDirs. The caller must call Close.
func (r *Runtime) NewWorktreeRuntime(root string, mode config.Mode, checkCommand string, readOnlyDirs ...string) *Runtime {
	worktreeRuntime := &Runtime{Services: r.Services, SessionState: r.SessionState, location: config.Project{Root: root, Dir: root}, isWorktree: true}
	worktreeRuntime.SetMode(mode)
	worktreeRuntime.configureTree(r.Tree.Shell, readOnlyDirs)
	worktreeRuntime.Tree.ConfiguredCheck = checkCommand
	return worktreeRuntime
}

// Close terminates the processes that the runtime's tools started.
func (r *Runtime) Close() { r.Tree.Shell.Close() }

func (r *Runtime) listTools(ctx context.Context) []tools.Tool {
	if manager := r.MCPManager(); manager != nil && !r.isWorktree {
		return slices.Concat(r.builtInTools(), manager.ListTools(ctx))
	}
	return r.builtInTools()
}

// Mode returns the current permission mode.
func (r *Runtime) Mode() config.Mode { return *r.mode.Load() }

// SetMode changes the mode for subsequent tool calls.
func (r *Runtime) SetMode(mode config.Mode) { r.mode.Store(&mode) }

// Policy returns the current mode and rules.
func (r *Runtime) Policy() permission.Policy {
	policy := r.basePolicy
	policy.Mode = r.Mode()
	policy.AllowRules = slices.Concat(r.SettingsRules.List(), r.SavedRules.List(), r.SessionRules.List())
	return policy
}

// IsSecretPath equals Policy().IsSecretPath, but calls Policy, which locks and
// copies the allow rules, only if path is secret without them.
func (r *Runtime) IsSecretPath(path string) bool {
	return r.basePolicy.IsSecretPath(path) && r.Policy().IsSecretPath(path)
}

// CanRead reports whether the model may read the resolved path without approval.
func (r *Runtime) CanRead(path string) bool { return r.decideRead(path) == permission.Allowed }

func (r *Runtime) decideRead(path string) permission.Decision {
	intent := toolcall.Intent{Tool: tools.NewReadFileTool().Name, Effect: toolcall.EffectRead, Paths: []string{path}}
	return permission.Decide(intent, r.Policy()).Decision
}

// WarnIfSandboxMissing emits a warning, once per session, if the mode is auto
// and the sandbox is missing or limited. Its first call in that mode tests the sandbox.
func (r *Runtime) WarnIfSandboxMissing(emit func(event.Event)) {
	if r.Mode() != config.ModeAuto {
		return
	}
	if err := r.Tree.Shell.CheckSandbox(); err != nil {
		r.WarnOnce(emit, "There is no working sandbox, so auto mode asks before commands, as edit mode does: "+err.Error()+".")
	} else if limitation := r.Tree.Shell.DescribeSandboxLimitation(); limitation != "" {
		r.WarnOnce(emit, limitation+".")
	}
}

// WarnOnce emits text as a warning, at most once per session.
func (s *SessionState) WarnOnce(emit func(event.Event), text string) {
	if _, isRepeat := s.emittedWarnings.LoadOrStore(text, true); !isRepeat {
		emit(event.Notice{Text: text, IsWarning: true})
	}
}

const gitTimeout = 5 * time.Second

// configureTree builds the shell runner, the tools and the base policy of
// r.location. For a worktree, mainCheckoutRunner is the project's runner and
// readOnlyDirs are exposed in the sandbox; otherwise both are nil.
func (r *Runtime) configureTree(mainCheckoutRunner *shell.Runner, readOnlyDirs []string) {
	root := r.location.Root
	cacheDir := filepath.Join(r.Dirs.Cache, "projects", filepath.Base(r.Dirs.ProjectStateDir(r.Project.Root)))
	outputDir := fspath.RealPath(filepath.Join(cacheDir, "output"))
	privateDirs := []string{fspath.RealPath(r.Dirs.Config), fspath.RealPath(r.Dirs.State), fspath.RealPath(r.Dirs.Cache)}
	denyPolicy := permission.Policy{Root: root, Home: fspath.RealPath(r.Dirs.Home), DenyRules: r.DenyRules}
	resolveDenyRules := sync.OnceValue(denyPolicy.ResolveDenyRules)
	gitControls := new(git.ControlCache)
	runner := shell.NewRunner(shell.Options{
		Root: root, OutputDir: outputDir, CacheDir: filepath.Join(cacheDir, "sandbox"),
		HiddenPaths:   append(denyPolicy.ListDeniedExternalPaths(), privateDirs...),
		ReadOnlyPaths: slices.Concat(prompts.ListSkillDirs(r.getPromptSources(r.location)), readOnlyDirs),
		SecretEnv:     r.ListAPIKeyVariables(), Redactor: r.Redactor(), GitControls: gitControls, MainCheckout: mainCheckoutRunner,
		IsReadDenied:     func(path string) bool { return resolveDenyRules().IsReadDenied(path) },
		IsWriteDenied:    func(path string) bool { return resolveDenyRules().IsWriteDenied(path) },
		IsSecretAllowed:  func(path string) bool { return r.Policy().IsSecretAllowed(path) },
		ListAllowedPaths: func() []string { return r.Policy().ListAllowedExternalPaths() },
	})
	r.Tree = &tools.Tree{Root: root, Dir: r.location.Dir, ConfiguredCheck: r.Settings.Check, OutputDir: outputDir, Shell: runner}
	r.basePolicy = permission.Policy{
		Root: root, Home: denyPolicy.Home, DenyRules: r.DenyRules, PrivateDirs: privateDirs,
		ReadableDirs: append(permission.ListDependencyCaches(r.Dirs.Home, r.Getenv), outputDir),
		CheckSandbox: runner.CheckSandbox, IsGitConfigSafe: r.isGitConfigSafe, RunGit: r.runGitQuery,
		IsGitControl: func(path string) bool { return gitControls.ContainsPath(root, path) },
	}
	r.builtInTools = sync.OnceValue(func() []tools.Tool {
		gitOptions := tools.GitDiffOptions{IsTrusted: r.Settings.IsTrusted, SecretEnvNames: r.ListAPIKeyVariables()}
		return tools.ListBuiltInTools(tools.Options{GitDiffOptions: gitOptions, SearchAPIKey: r.Getenv(searchKeyVariable)})
	})
}

func (r *Runtime) isGitConfigSafe(dir string) bool {
	ctx, cancel := context.WithTimeout(context.Background(), gitTimeout)
	defer cancel()
	return r.Settings.IsTrusted && dir == r.Tree.Root || git.IsSafeToRead(ctx, dir)
}

func (r *Runtime) runGitQuery(dir string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), gitTimeout)
	defer cancel()
	repo, err := git.Open(dir)
	if err != nil {
		return "", err
	}
	repo.SecretEnv = r.ListAPIKeyVariables()
	return repo.RunQuery(ctx, dir, args...)
}

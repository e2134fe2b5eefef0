package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"gantry/agent"
	"gantry/agent/llm"
	"gantry/agent/modelinfo"
	"gantry/config"
	"gantry/tools/fspath"
	"gantry/tools/git"
	"gantry/tools/shell"
)

// Severity indicates whether a check of RunDoctor passed, warned or failed.
type Severity string

// The values of Severity.
const (
	SeverityOK      Severity = "ok"
	SeverityWarning Severity = "warn" // the check failed, but gantry can still run
	SeverityFailure Severity = "FAIL" // the check failed for something that gantry requires
)

// Finding is the result of one check of RunDoctor.
type Finding struct {
	Severity    Severity
	Topic, Text string
	Model       *modelinfo.Info // if set, the metadata of the model whose name is Text
}

type doctor struct{ onFinding func(Finding) }

func (d doctor) reportFinding(severity Severity, topic, format string, args ...any) {
	d.onFinding(Finding{Severity: severity, Topic: topic, Text: fmt.Sprintf(format, args...)})
}

// RunDoctor checks the settings, the model and the machine, and calls onFinding as
// each check finishes. It continues after a failure, and spends no tokens.
func RunDoctor(ctx context.Context, options Options, onFinding func(Finding)) {
	d := doctor{onFinding}
	setup, err := loadSetup(options)
	var runner *shell.Runner
	if services := d.checkSettings(setup, err); services != nil {
		defer services.Close()
		runner = services.NewRuntime(&agent.SessionState{}, config.Mode(setup.Settings.Mode)).Tree.Shell
		d.checkModel(ctx, services, d.checkPrompts(services))
	} else {
		d.reportFinding(SeverityWarning, "model", "the model and the prompt files were not checked; fix the error above first")
		setup.Project, err = config.FindProject(options.Dir)
		if err == nil {
			runner = shell.NewRunner(shell.Options{Root: setup.Project.Root})
		}
	}
	d.checkGit(ctx, setup.Project.Root)
	if runner != nil {
		defer runner.Close()
		d.checkShell(ctx, runner)
	}
	if setup.Dirs.State != "" { // if it is empty, checkSettings has reported the cause
		d.checkStateDir(setup.Dirs.State)
	}
}

// checkSettings reports on the settings, and returns their Services or nil.
func (d doctor) checkSettings(setup agent.Setup, loadErr error) *agent.Services {
	if loadErr != nil {
		d.reportFinding(SeverityFailure, "settings", "%v", loadErr)
		return nil
	}
	settingsPaths := slices.DeleteFunc([]string{setup.Dirs.SettingsFile(), setup.Project.SettingsFile()}, func(path string) bool { return !fspath.Exists(path) })
	d.reportFinding(SeverityOK, "settings", "%s", cmp.Or(strings.Join(settingsPaths, ", "), "the defaults; there is no "+setup.Dirs.SettingsFile()))
	for _, warning := range setup.Settings.Warnings {
		d.reportFinding(SeverityWarning, "settings", "%s", warning)
	}
	// Report only the count: an MCP server's arguments may contain a token.
	if pendingTrustCount := len(setup.Settings.PendingTrustLines); pendingTrustCount > 0 {
		d.reportFinding(SeverityWarning, "trust", "this project is not trusted, which disables %d of its settings; review them with /trust in the chat", pendingTrustCount)
	}
	services, err := agent.NewServices(setup)
	if err != nil {
		d.reportFinding(SeverityFailure, "rules", "%v", err)
		return nil
	}
	allowCount := len(services.SettingsRules.List()) + len(services.SavedRules.List())
	d.reportFinding(SeverityOK, "rules", "mode %s, %d allow, %d deny", setup.Settings.Mode, allowCount, len(services.DenyRules))
	return services
}

// checkPrompts checks the prompt files, and returns the agent's model or "".
func (d doctor) checkPrompts(services *agent.Services) (modelName string) {
	library := services.LoadLibrary(services.Project)
	if definition, err := library.FindAgent(services.Settings.Agent); err != nil {
		d.reportFinding(SeverityFailure, "prompts", "%v", err)
	} else {
		d.reportFinding(SeverityOK, "prompts", "agents %d, skills %d, commands %d", len(library.Agents), len(library.Skills), len(library.Commands))
		modelName = definition.Model
	}
	for _, warning := range library.Warnings {
		d.reportFinding(SeverityWarning, "prompts", "%s", warning)
	}
	return modelName
}

func (d doctor) checkGit(ctx context.Context, root string) {
	if version, err := git.ReadVersion(ctx); err != nil {
		d.reportFinding(SeverityFailure, "git", "%v", err)
	} else if repo, err := git.Open(root); err != nil {
		d.reportFinding(SeverityWarning, "git", "%s, but this directory is not in a repository, which /diff and team require; run `git init`", version)
	} else if _, err := repo.Run(ctx, nil, "rev-parse", "--git-dir"); err != nil {
		d.reportFinding(SeverityFailure, "git", "%v", err)
	} else {
		d.reportFinding(SeverityOK, "git", "%s", version)
	}
}

func (d doctor) checkShell(ctx context.Context, runner *shell.Runner) {
	outcome, err := runner.Run(ctx, shell.Command{Script: `echo "${BASH_VERSION%%(*}"`, Timeout: 30 * time.Second, IsForegroundOnly: true})
	switch {
	case err != nil:
		d.reportFinding(SeverityFailure, "bash", "%v", err)
	case !outcome.IsSuccess():
		d.reportFinding(SeverityFailure, "bash", "a test command failed (%s); check the bash on PATH", outcome.Summary())
	default:
		d.reportFinding(SeverityOK, "bash", "%s", outcome.Stdout.Text)
	}
	if err := runner.CheckSandbox(); err != nil {
		d.reportFinding(SeverityWarning, "sandbox", "%v. Until then, auto mode asks before each command.", err)
	} else if limitation := runner.DescribeSandboxLimitation(); limitation != "" {
		d.reportFinding(SeverityWarning, "sandbox", "self-test passed, but %s.", limitation)
	} else {
		d.reportFinding(SeverityOK, "sandbox", "self-test passed; auto mode can run commands without approval")
	}
}

func (d doctor) checkStateDir(dir string) {
	if err := checkWritable(dir); err != nil {
		d.reportFinding(SeverityFailure, "state", "cannot store sessions and snapshots: %v; fix that, or set XDG_STATE_HOME to another directory", err)
	} else {
		d.reportFinding(SeverityOK, "state", "%s", dir)
	}
}

func checkWritable(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(dir, ".doctor-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	_, err = file.WriteString("probe") // write data, because creating an empty file succeeds on a full disk
	return err
}

// minContextWindowTokens is enough tokens for the prompt, the tools and a few files.
const minContextWindowTokens = 16_000

func (d doctor) checkModel(ctx context.Context, services *agent.Services, name string) {
	client, err := llm.Open(&services.Settings.Settings, name, services.ModelOptions())
	if _, ok := errors.AsType[SetupRequiredError](classifyModelError(err)); ok {
		err = fmt.Errorf("%w; or run `gantry setup`", err)
	}
	if err != nil {
		d.reportFinding(SeverityFailure, "model", "%v", err)
		return
	}
	defer client.Close()
	provider := client.Provider()
	keySource := describeKeySource(services, provider)
	model, isListed, err := client.CheckConnection(ctx)
	switch providerErr, _ := errors.AsType[*llm.ProviderError](err); {
	case err == nil && provider.LacksModelList:
		d.reportFinding(SeverityWarning, "provider", "%s is configured %s, but was not contacted, because it has no model list; `gantry setup` tests it with a few tokens", provider.Label, keySource)
	case err == nil:
		d.reportFinding(SeverityOK, "provider", "%s is reachable, %s", provider.Label, keySource)
	case providerErr != nil && providerErr.IsInvalidAPIKey && provider.Name != "" && !provider.HasKeyCommand():
		d.reportFinding(SeverityFailure, "provider", "%s, %s. `gantry setup` stores an API key; the environment variable overrides it.", providerErr.Cause, keySource)
	case providerErr != nil && !providerErr.IsInvalidAPIKey && !providerErr.IsUnreachable && (!provider.RequiresAPIKey || provider.GatewayVariable != ""):
		d.reportFinding(SeverityWarning, "provider", "cannot list the models, which the chat does not require: %v", err)
	default:
		d.reportFinding(SeverityFailure, "provider", "%v", err)
	}
	if err == nil && !isListed && !provider.UsesDeploymentNames() {
		d.reportFinding(SeverityWarning, "model", "the provider does not list %s; `gantry models` shows its models", model.Name)
		return
	}
	d.checkModelLimits(model, services.Settings.MaxCost)
}

func describeKeySource(services *agent.Services, provider llm.Provider) string {
	switch variable := llm.FindAPIKeyVariable(&services.Settings.Settings, provider.Name, services.Getenv); {
	case provider.HasKeyCommand():
		return "with the API key from key_command"
	case !llm.HasAPIKey(&services.Settings.Settings, provider.Name, services.Getenv):
		return "without an API key"
	case variable != "":
		return "with the API key in " + variable
	}
	return "with the stored API key"
}

func (d doctor) checkModelLimits(model modelinfo.Info, maxCost float64) {
	d.onFinding(Finding{SeverityOK, "model", model.Name, &model})
	if model.ContextWindow == 0 {
		d.reportFinding(SeverityWarning, "context", "the context window is unknown; set context_window so that gantry compacts before it overflows")
	} else if model.ContextWindow < minContextWindowTokens {
		d.reportFinding(SeverityWarning, "context", "a context window of %d tokens is too small for most tasks; increase it on the server, or choose another model", model.ContextWindow)
	}
	budget := agent.Budget{CostLimit: maxCost}
	if err := budget.Check(model); err != nil {
		d.reportFinding(SeverityFailure, "price", "%v", err)
	}
}

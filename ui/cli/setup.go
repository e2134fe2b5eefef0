package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"gantry/agent/app"
	"gantry/config"
	"gantry/ui/chat"
	"gantry/ui/setup"
)

func (l *launcher) newSetupCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "setup",
		Short: "Choose and test a provider, an API key and a model",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if !hasTerminal() {
				return newUsageError("setup needs a terminal; without one, set a provider's API key, such as OPENROUTER_API_KEY, or GANTRY_BASE_URL and GANTRY_MODEL")
			}
			selection, err := l.runSetup(command.Context(), false)
			if err == nil && selection == (setup.Result{}) {
				printStderr("Nothing was changed.")
			}
			return err
		},
	}
}

// runSetup shows the setup screen, and then the demo if the user selects it.
// isAPIKeyMissing makes the screen explain that the configured model has no API key.
func (l *launcher) runSetup(ctx context.Context, isAPIKeyMissing bool) (selection setup.Result, err error) {
	l.options.IsInteractive = true
	err = l.withWorkspace(ctx, func(ctx context.Context, workspace *app.Workspace) (err error) {
		reason := ""
		if isAPIKeyMissing {
			reason = fmt.Sprintf("The model %s needs an API key. Enter one, or choose another provider.", workspace.Settings().Model)
		}
		selection, err = chat.RunSetup(ctx, workspace, reason)
		if err == nil && selection.Model != "" {
			reportSavedModel(workspace, selection.Model)
		}
		if err == nil && selection.Mode != "" {
			reportSavedMode(workspace, selection.Mode)
		}
		return err
	})
	if err == nil && selection.IsDemo {
		err = l.runDemo(ctx)
	}
	return selection, err
}

// reportSavedModel prints where model was saved, and any overriding setting.
func reportSavedModel(workspace *app.Workspace, model string) {
	printStderr("Saved the model %s in %s.", model, workspace.Dirs().SettingsFile())
	switch settings, err := config.Load(workspace.Dirs(), workspace.Project(), workspace.Getenv); {
	case err != nil:
		printStderr("warning: %v", err)
	case settings.BaseURL != "":
		printStderr("warning: GANTRY_BASE_URL is set, and overrides it")
	case settings.Model != model && workspace.Getenv("GANTRY_MODEL") != "":
		printStderr("warning: GANTRY_MODEL is set, and overrides it")
	case settings.Model != model:
		printStderr("warning: the model in %s overrides it in this project", workspace.Project().SettingsFile())
	}
}

// reportSavedMode prints that mode was saved, and warns if the project's settings override it.
func reportSavedMode(workspace *app.Workspace, mode config.Mode) {
	printStderr("Saved %s as the default mode.", mode)
	if storedMode := workspace.LoadStoredMode(); storedMode != mode {
		printStderr("warning: mode %s in %s overrides it in this project", storedMode, workspace.Project().SettingsFile())
	}
}

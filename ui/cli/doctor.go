package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"strings"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/colorprofile"
	"github.com/charmbracelet/x/term"
	"github.com/spf13/cobra"

	"gantry/agent/app"
	"gantry/ui/format"
	"gantry/ui/termtext"
	"gantry/ui/theme"
)

func (l *launcher) newDoctorCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Check the settings, model, git, sandbox and terminal",
		Long:  "Check gantry's requirements, and print the next step for each problem. It lists the provider's\nmodels, and spends no tokens.",
		Args:  cobra.NoArgs,
		RunE:  func(command *cobra.Command, _ []string) error { return l.runDoctor(command.Context()) },
	}
}

func (l *launcher) runDoctor(ctx context.Context) error {
	ctx, stopSignals := signal.NotifyContext(ctx, os.Interrupt)
	defer stopSignals()
	hasFailure := false
	reportFinding := func(finding app.Finding) {
		if ctx.Err() == nil {
			hasFailure = hasFailure || finding.Severity == app.SeverityFailure
			printFinding(finding)
		}
	}
	reportFinding(app.Finding{Severity: app.SeverityOK, Topic: "gantry", Text: fmt.Sprintf("%s, %s/%s", getVersion(), runtime.GOOS, runtime.GOARCH)})
	app.RunDoctor(ctx, l.options, reportFinding)
	reportFinding(checkTerminal())
	if ctx.Err() == nil && hasFailure {
		return exitError{exitStatus: exitFailed}
	}
	return ctx.Err()
}

// printFinding prints finding to stdout, wrapped and colored on a terminal.
func printFinding(finding app.Finding) {
	const indentWidth = len("FAIL  settings  ")
	if finding.Model != nil {
		finding.Text += ": " + format.ModelSummary(*finding.Model)
	}
	text := termtext.SanitizeLine(finding.Text)
	if homeDir := os.Getenv("HOME"); len(homeDir) > 1 {
		text = strings.ReplaceAll(" "+text, " "+homeDir+"/", " ~/")[1:]
	}
	if width, _, err := term.GetSize(os.Stdout.Fd()); err == nil && width > 2*indentWidth {
		text = strings.Join(termtext.WrapText(text, width-indentWidth), "\n"+strings.Repeat(" ", indentWidth))
	}
	label := fmt.Sprintf("%-4s", finding.Severity)
	if term.IsTerminal(os.Stdout.Fd()) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb" {
		th := theme.New("terminal")
		stylesBySeverity := map[app.Severity]theme.Style{app.SeverityOK: th.Success, app.SeverityWarning: th.Warning, app.SeverityFailure: th.Error}
		label = stylesBySeverity[finding.Severity].Render(label)
	}
	fmt.Printf("%s  %-8s  %s\n", label, finding.Topic, text)
}

func checkTerminal() app.Finding {
	finding := app.Finding{Severity: app.SeverityWarning, Topic: "terminal"}
	name := os.Getenv("TERM")
	switch width, height, _ := term.GetSize(os.Stdout.Fd()); {
	case !hasTerminal():
		finding.Text = "none; the chat needs one, and `gantry run` does not"
	case name == "" || name == "dumb":
		finding.Text = fmt.Sprintf("TERM is %q, which the chat does not support; set it to your terminal's type, such as xterm-256color", name)
	case width < 80 || height < 24:
		finding.Text = fmt.Sprintf("%dx%d is too small; resize the window to 80x24 or larger", width, height)
	default:
		colorSupport := map[colorprofile.Profile]string{colorprofile.TrueColor: "true color", colorprofile.ANSI256: "256 colors", colorprofile.ANSI: "16 colors"}
		finding.Severity = app.SeverityOK
		finding.Text = fmt.Sprintf("%s, %dx%d, %s", name, width, height, cmp.Or(colorSupport[lipgloss.Writer.Profile], "no color"))
	}
	return finding
}

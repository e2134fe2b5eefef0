package chat

import (
	"os"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/term"

	"gantry/agent/app"
	"gantry/ui/theme"
)

// display is the terminal size and the theme, which all components share.
type display struct {
	width, height   int
	theme           *theme.Theme
	isAutoTheme     bool
	isColorDisabled bool // NO_COLOR is set
}

func newDisplay(workspace *app.Workspace) *display {
	d := &display{width: 80, height: 24, isColorDisabled: workspace.Getenv("NO_COLOR") != ""}
	if width, height, err := term.GetSize(os.Stdout.Fd()); err == nil && width > 0 && height > 0 {
		d.width, d.height = width, height
	}
	d.selectTheme(workspace.Settings().Theme)
	return d
}

// selectTheme sets the theme called name. To avoid blocking, "auto" uses a
// palette for any background until the terminal reports its background color.
func (d *display) selectTheme(name string) {
	if d.isColorDisabled {
		name = "plain"
	}
	d.theme = theme.New(name)
	d.isAutoTheme = name == "auto"
}

func (d *display) requestBackgroundColor() tea.Cmd {
	if !d.isAutoTheme {
		return nil
	}
	return tea.RequestBackgroundColor
}

// applyTerminalReport applies msg if it is a window size or a background color.
func (d *display) applyTerminalReport(msg tea.Msg) (hasThemeChanged bool) {
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		d.width, d.height = msg.Width, msg.Height
	case tea.BackgroundColorMsg:
		if d.isAutoTheme && msg.IsDark() {
			d.theme = theme.New("dark")
		} else if d.isAutoTheme {
			d.theme = theme.New("light")
		}
		return d.isAutoTheme
	}
	return false
}

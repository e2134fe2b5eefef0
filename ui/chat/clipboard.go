package chat

import (
	"os/exec"
	"strings"

	tea "charm.land/bubbletea/v2"
)

// clipboard copies text to the clipboard, and shows a confirmation in hintBar.
type clipboard struct {
	getenv  func(string) string
	hintBar *hintBar
}

// copyText copies text with OSC 52, which works over SSH, and also with a
// system clipboard program, for terminals without OSC 52.
func (c clipboard) copyText(text, description string) tea.Cmd {
	c.hintBar.message = "Copied " + description + "."
	commands := [][]string{{"pbcopy"}, {"clip.exe"}}
	if c.getenv("WAYLAND_DISPLAY") != "" {
		commands = append(commands, []string{"wl-copy"})
	}
	if c.getenv("DISPLAY") != "" {
		commands = append(commands, []string{"xclip", "-selection", "clipboard"}, []string{"xsel", "--input", "--clipboard"})
	}
	return tea.Batch(tea.SetClipboard(text), func() tea.Msg {
		for _, argv := range commands {
			cmd := exec.Command(argv[0], argv[1:]...)
			cmd.Stdin = strings.NewReader(text)
			if cmd.Run() == nil {
				break
			}
		}
		return nil
	})
}

package e2etest

import (
	"fmt"
	"strings"
	"time"
)

func unescapeArgs(args []string) string {
	return strings.NewReplacer(`\n`, "\n", `\r`, "\r", `\t`, "\t", `\e`, "\x1b").Replace(strings.Join(args, " "))
}

func typeText(s *scenario, args []string) {
	s.Check(s.terminal.SendInput(unescapeArgs(args)))
}

func pasteText(s *scenario, args []string) {
	s.Check(s.terminal.SendInput("\x1b[200~" + unescapeArgs(args) + "\x1b[201~"))
}

// enterSequence encodes Enter with Num Lock on in the kitty keyboard protocol.
// Unlike a carriage return, gantry never treats it as part of a paste.
const enterSequence = "\x1b[13;129u"

func submitText(s *scenario, args []string) {
	s.Check(s.terminal.SendInput(unescapeArgs(args) + enterSequence))
}

func pressKeys(s *scenario, keys []string) {
	keySequences := map[string]string{
		"enter": enterSequence, "tab": "\x1b[9u", "space": "\x1b[32u", "backspace": "\x7f", "shift+tab": "\x1b[Z",
		"esc": "\x1b[27u", // a bare ESC would combine with the next key
		"up":  "\x1b[A", "down": "\x1b[B", "right": "\x1b[C", "left": "\x1b[D",
		"home": "\x1b[H", "end": "\x1b[F", "pgup": "\x1b[5~", "pgdown": "\x1b[6~",
	}
	for _, key := range keys {
		if letter, ok := strings.CutPrefix(key, "ctrl+"); ok {
			key = string(letter[0] & 0x1f)
		} else if sequence, ok := keySequences[key]; ok {
			key = sequence
		} else if len(key) == 1 {
			key = fmt.Sprintf("\x1b[%du", key[0]) // gantry could treat several unencoded characters in one read as a paste
		}
		s.Check(s.terminal.SendInput(key))
	}
}

// promptInputDelay is longer than the period for which a new approval or question ignores keys.
const promptInputDelay = 400 * time.Millisecond

func answerPrompt(s *scenario, keys []string) {
	// An answered prompt may still be on screen, so wait until the prompt is
	// unchanged for promptInputDelay.
	lastChangeTime, previousPrompt := time.Now(), ""
	s.Check(s.terminal.WaitUntil("a prompt", func() bool {
		if currentPrompt := extractPrompt(s.terminal.Text()); currentPrompt != previousPrompt || currentPrompt == "" {
			lastChangeTime, previousPrompt = time.Now(), currentPrompt
		}
		return time.Since(lastChangeTime) > promptInputDelay
	}))
	pressKeys(s, keys)
}

// extractPrompt returns the rows from a prompt's title to its key hints, or "".
func extractPrompt(screen string) string {
	rows := strings.Split(screen, "\n")
	for i, row := range rows {
		if strings.HasPrefix(row, "── ") && strings.Contains(strings.Join(rows[i+1:], "\n"), "\n───") {
			return strings.Join(rows[i:len(rows)-2], "\n")
		}
	}
	return ""
}

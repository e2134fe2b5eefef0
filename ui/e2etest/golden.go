package e2etest

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"gantry/ui/termtext"
)

func shouldUpdateGolden() bool { return os.Getenv("GANTRY_UPDATE") != "" }

// AssertGolden compares screen, without styles or trailing spaces, with the
// file at path. GANTRY_UPDATE=1 rewrites the file.
func AssertGolden(t testing.TB, path, screen string) {
	t.Helper()
	actual := regexp.MustCompile(`(?m) +$`).ReplaceAllString(termtext.Sanitize(screen), "") + "\n"
	if shouldUpdateGolden() {
		if err := os.WriteFile(path, []byte(actual), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if expected, err := os.ReadFile(path); err != nil || actual != string(expected) {
		t.Errorf("%s differs (%v):\n%s", path, err, actual)
	}
}

// normalizeScreen removes the nondeterministic parts of screen.
func normalizeScreen(screen string) string {
	for _, replacement := range [][2]string{
		{`(?m) · (\d+ms|[\d.]+s)$`, ""},
		{`(?m)^gantry \S+ · .*`, "gantry"},
		{`(?m)^── [⠀-⣿] (.*) \d+s ─*$`, "── $1 ──"},
		{`[\d.]+k tokens`, "N tokens"}, // the system prompt contains the temporary directory's path
		{`\d{8}-\d{6}-\w{4}`, "SESSION"},
	} {
		screen = regexp.MustCompile(replacement[0]).ReplaceAllString(screen, replacement[1])
	}
	return screen
}

func waitForGolden(s *scenario, args []string) {
	path := filepath.Join(s.testdataDir, "screens", args[0]+".txt")
	if shouldUpdateGolden() {
		time.Sleep(2 * promptInputDelay)
		s.Check(os.WriteFile(path, []byte(normalizeScreen(s.terminal.Text())), 0o644))
	}
	expected := s.ReadFile(path)
	s.Check(s.terminal.WaitUntil("the golden screen:\n"+expected, func() bool { return normalizeScreen(s.terminal.Text()) == expected }))
}

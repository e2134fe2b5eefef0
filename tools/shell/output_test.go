package shell

import (
	"os"
	"strings"
	"testing"

	"gantry/tools/secret"
)

const fakeToken = "q7Zr2Lw9" + "Xk4Tb8Nm"

func newRedactingRunner(t *testing.T) *Runner {
	return newRunner(t, Options{Redactor: secret.NewRedactor(secret.Sources{APIKeys: func() []string { return []string{fakeToken} }})})
}

func TestSecretsAreRedactedBeforeOutputIsShownTruncatedOrSaved(t *testing.T) {
	var liveOutput strings.Builder
	outcome := mustExecute(t, newRedactingRunner(t), Command{
		Script:         `printf ` + fakeToken[:8] + `; sleep 0.02; printf '\e[1m%s\n' ` + fakeToken[8:] + `; yes ` + fakeToken + ` | head -n 9000`,
		MaxOutputBytes: 100, OnOutput: func(text string) { liveOutput.WriteString(text) },
	})
	expected := strings.Repeat("[redacted]\n", 9001)
	savedText, _ := os.ReadFile(outcome.Stdout.SavedPath)
	if string(savedText) != expected || liveOutput.String() != expected || strings.Contains(outcome.String(), fakeToken[:4]) {
		t.Errorf("outcome %v, saved %.30q, live %.30q", outcome, savedText, liveOutput.String())
	}
}

func TestPartialLineIsReturnedAfterShellExit(t *testing.T) {
	for _, prefix := range []string{"", "sleep 60 & "} {
		outcome := mustExecute(t, newRedactingRunner(t), Command{Script: prefix + `printf '{"url":"https://bob:hunter2@host"}'`})
		if expected := `{"url":"https://bob:[redacted]@host"}`; outcome.Stdout.Text != expected {
			t.Errorf("got %q, expected %q", outcome.Stdout.Text, expected)
		}
	}
}

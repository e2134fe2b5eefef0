package paste

import (
	"strings"
	"testing"
	"time"

	"github.com/charmbracelet/x/ansi"
)

const bufferSize = 4096

// listPauses maps each character that separates two writes in a script to the
// delay between them.
func listPauses() map[rune]time.Duration {
	return map[rune]time.Duration{'¹': time.Millisecond, '²': 20 * time.Millisecond, '⁵': 50 * time.Millisecond, '…': 200 * time.Millisecond}
}

type timedWrite struct {
	text string
	time time.Time
}

func parseScript(script string) (writes []timedWrite) {
	var writeTime time.Time
	writeTime = writeTime.Add(time.Hour)
	for pauseDurations := listPauses(); script != ""; {
		text := script[:min(len(script), computeMaxInputSize(bufferSize))]
		if endOffset := strings.IndexFunc(text, func(r rune) bool { return pauseDurations[r] > 0 }); endOffset >= 0 {
			text = text[:endOffset]
		}
		if text != "" {
			writes = append(writes, timedWrite{text, writeTime})
		}
		script = script[len(text):]
		for pauseRune, duration := range pauseDurations {
			if remainingScript, found := strings.CutPrefix(script, string(pauseRune)); found {
				script, writeTime = remainingScript, writeTime.Add(duration)
				break
			}
		}
	}
	return writes
}

// runScript plays script against a simulated clock. It returns the output, and the time spent in waits that found no input.
func runScript(t testing.TB, script string, isAnswerExpected bool) (output string, delay time.Duration) {
	writes := parseScript(script)
	var now time.Time
	d := detector{now: func() time.Time { return now }, isAnswerExpected: func() bool { return isAnswerExpected }}
	d.waitForInput = func(timeout time.Duration) bool {
		if len(writes) > 0 && !writes[0].time.After(now.Add(timeout)) {
			return true
		}
		delay += timeout
		return false
	}
	var combinedOutput strings.Builder
	for len(writes) > 0 {
		write := writes[0]
		writes = writes[1:]
		now = write.time
		markedOutput := d.markPastes(write.text)
		if len(markedOutput) > bufferSize {
			t.Fatalf("%d bytes of input became %d", len(write.text), len(markedOutput))
		}
		combinedOutput.Write(markedOutput)
	}
	return combinedOutput.String(), delay
}

func abbreviateMarkers(output string) string {
	return strings.NewReplacer(ansi.BracketedPasteStart, "«", ansi.BracketedPasteEnd, "»").Replace(output)
}

func TestMarkPastes(t *testing.T) {
	longLine := strings.Repeat("a long line ", 1000)
	for script, expected := range map[string]string{
		// Programs that type a line and Enter.
		"fix the bug\r":       "fix the bug\r",
		"fix the bug¹\r":      "fix the bug\r",
		"fix the bug²\r":      "fix the bug\r",
		"fix the bug…\r":      "fix the bug\r",
		"/new\r…fix it\r":     "/new\rfix it\r",
		"ab\r\x03":            "ab\r\x03",
		"\r\r":                "\r\r",
		"@mai\t":              "@mai\t",
		"jjXyq":               "jjXyq",
		longLine + "\r":       "«" + longLine + "»\r",
		"one\rtwo…\r":         "«one\rtwo»\r",
		"\x1b[B\r\x1bb\x1b[A": "\x1b[B\r\x1bb\x1b[A",
		// Keys typed during a connection delay, and key repeat.
		"lagged⁵ ⁵k⁵e⁵y⁵\r":       "lagged key\r",
		strings.Repeat("j¹", 500): strings.Repeat("j", 500),
		"a\rb\x1b[13u¹@c":         "«a\rb»\x1b[13u@c",
		// Pastes.
		strings.Repeat("x", 100_000):      "«" + strings.Repeat("x", 100_000) + "»",
		"one\rtwo\r":                      "«one\rtwo\r»",
		"one\r\n\ttwo\r\n":                "«one\r\n\ttwo\r\n»",
		"one\ntwo\r":                      "«one\ntwo\r»",
		"line one⁵\r":                     "line one«\r»",
		"line one⁵\rtwo":                  "line one«\rtwo»",
		"line one⁵\r⁵two⁵\r":              "line one«\rtwo\r»",
		"one…\rtwo":                       "one«\rtwo»",
		"one\r⁵two\r":                     "«one\rtwo\r»",
		"one\rtwo⁵\r":                     "«one\rtwo\r»",
		"o¹n¹e¹\r¹t¹w¹o¹\r":               "one«\rtwo\r»",
		"name\tvalue of the name":         "«name\tvalue of the name»",
		longLine + "\r" + longLine + "\r": "«" + longLine + "\r" + longLine + "\r»",
		"\x1b[Ione\rtwo":                  "\x1b[I«one\rtwo»",
		"a\rb\x1b[0m\r\x1b[1mc":           "«a\rb»\x1b[0m«\r»\x1b[1m«c»",
		"a\rb\xc3…\xa9":                   "«a\rb\xc3\xa9»",
		"\x1b…one\rtwo":                   "\x1b«one\rtwo»",
		"\x1b[200~a\r…b\r\x1b[2…01~\r":    "«a\rb\r»\r",
		"\x1b[200~\x1b]a\x1b[201~…b\rc":   "«\x1b]a»«b\rc»",
	} {
		if output, _ := runScript(t, script, false); abbreviateMarkers(output) != expected {
			t.Errorf("%.60q produced %.60q, expected %.60q", script, abbreviateMarkers(output), expected)
		}
	}
}

func TestTypedKeysAreNotDelayed(t *testing.T) {
	for _, script := range []string{"g⁵o⁵\r", "f²i²x² ²t²h²i²s²\r", "f¹i⁵x⁵\r", "go…\r", "\x1b[200~pasted text\x1b[201~\r"} {
		if output, delay := runScript(t, script, false); !strings.HasSuffix(output, "\r") || delay > 0 {
			t.Errorf("%q produced %q after %v", script, output, delay)
		}
	}
}

func TestPasteDoesNotAnswerAnApproval(t *testing.T) {
	for script, expected := range map[string]string{
		"yes":                     "«yes»",
		"y¹e¹s":                   "«yes»",
		"echo hi\r":               "«echo hi»\r",
		"a\rs":                    "«a\rs»",
		"y":                       "y",
		"j y":                     "j y",
		"r…no":                    "r«no»",
		"\x1b]11;rgb:00¹/0/0\x07": "\x1b]11;rgb:00/0/0\x07",
	} {
		if output, _ := runScript(t, script, true); abbreviateMarkers(output) != expected {
			t.Errorf("%q produced %q, expected %q", script, abbreviateMarkers(output), expected)
		}
	}
}

func FuzzMarkPastes(f *testing.F) {
	f.Add("one⁵\rtwo\x1b[A…\r", false)
	f.Add("a\rb"+strings.Repeat("\x01a", 1000), true)
	f.Add(strings.Repeat("j¹", 300)+"y", true)
	f.Fuzz(func(t *testing.T, script string, isAnswerExpected bool) {
		var input strings.Builder
		for _, w := range parseScript(script) {
			input.WriteString(w.text)
		}
		output, _ := runScript(t, script, isAnswerExpected)
		markerRemover := strings.NewReplacer(ansi.BracketedPasteStart, "", ansi.BracketedPasteEnd, "")
		if !strings.Contains(input.String(), "~") && markerRemover.Replace(output) != input.String() {
			t.Errorf("%q produced %q", script, output)
		}
	})
}

func BenchmarkMarkPastes(b *testing.B) {
	script := strings.Repeat("a line of pasted text\r", 5000)
	b.SetBytes(int64(len(script)))
	for b.Loop() {
		runScript(b, script, false)
	}
}

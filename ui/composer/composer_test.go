package composer

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	tea "charm.land/bubbletea/v2"
	"pgregory.net/rapid"

	"gantry/ui/termtext"
)

func TestEditingKeys(t *testing.T) {
	for script, expected := range map[string]string{
		"one two<ctrl+a>x<ctrl+e>y":                     "› xone twoy|",
		"a.b c.d<ctrl+w>":                               "› a.b |",
		"a.b c.d<alt+backspace>":                        "› a.b c.|",
		"one two three<ctrl+w><ctrl+w><ctrl+a><ctrl+y>": "› two three|one",
		"one two<alt+b><alt+b><alt+f><ctrl+k>":          "› one|",
		"one two<home><alt+d><delete>":                  "› |two",
		"a<shift+enter>b<alt+enter>c<ctrl+j>d":          "› a\n  b\n  c\n  d|",
		"a<ctrl+j>b<ctrl+u><ctrl+u>":                    "› a|",
		"acb<ctrl+t>":                                   "› abc|",
		"one two<ctrl+u><ctrl+_><ctrl+_>":               "› one|",
		"ae\u0301👩‍👩‍👧🇸🇪🇫🇮<backspace><left><backspace><backspace>": "› a|🇸🇪",
		"long line<ctrl+j>x<ctrl+j>日本語です<left><left><up><up>":      "› long l|ine\n  x\n  日本語です",
		"a<enter><tab><esc><ctrl+o>": "› a|",
	} {
		if actual := newTestComposer().playScript(script).renderScreen(); actual != expected {
			t.Errorf("%s: got %q, expected %q", script, actual, expected)
		}
	}
}

func TestInputMethodTextIsNotParsedAsKeyName(t *testing.T) {
	m := newTestComposer().playScript("/m")
	keyMsg := tea.KeyPressMsg{Code: tea.KeyExtended, Text: "up"}
	if isCaptured := m.CapturesKey(keyMsg); isCaptured || m.Update(keyMsg) != nil || m.Text() != "/mup" {
		t.Errorf("got %q", m.Text())
	}
}

func TestDraftWrapsAndScrolls(t *testing.T) {
	m := newTestComposer()
	m.SetWidth(12)
	m.SetMaxHeight(3)
	m.SetPlaceholder("Ask")
	for _, step := range [][2]string{
		{"", "› |Ask"},
		{"some words to wrap", "› some\n  words to\n  wrap|"},
		{" unbreakable_word", "↑ wrap\n  unbreakab\n  le_word|"},
		{"<up><up>", "↑ wrap|\n  unbreakab\n  le_word"},
		{"<up>", "↑ words t|o\n  wrap\n↓ unbreakab"},
	} {
		if actual := m.playScript(step[0]).renderScreen(); actual != step[1] {
			t.Errorf("after %q: got %q", step[0], actual)
		}
	}
}

func TestSmallPasteIsInsertedVerbatim(t *testing.T) {
	m := newTestComposer()
	m.Update(tea.PasteMsg{Content: "a\tb\r\n\x1b[2J\u202e\r@ma"})
	if m.Text() != "a\tb\n\x1b[2J\u202e\n@ma" || m.renderScreen() != "› a   b\n  ␛[2J<U+202E>\n  @ma|" || m.CapturesKey(parseKey("enter")) {
		t.Errorf("got %q, rendered as %q", m.Text(), m.renderScreen())
	}
}

func TestLargePasteIsEditedAtomically(t *testing.T) {
	largeText := strings.Repeat("\tline\n", 20_000)
	m := newTestComposer().playScript("see ")
	m.Update(tea.PasteMsg{Content: strings.ReplaceAll(largeText, "\n", "\r\n")})
	if actual := m.renderScreen(); actual != "› see [pasted 20000 lines, ctrl+x expands]|" || m.Text() != "see "+largeText {
		t.Errorf("got %q", actual)
	}
	for _, step := range [][2]string{
		{"<backspace>", "see "},
		{"<ctrl+_>", "see " + largeText},
		{"x<ctrl+w><ctrl+w><ctrl+a><ctrl+y>", largeText + "xsee "},
		{"<ctrl+x><backspace>", largeText[:len(largeText)-1] + "xsee "},
	} {
		if m.playScript(step[0]).Text() != step[1] {
			t.Errorf("after %s: got %q", step[0], m.renderScreen())
		}
	}
}

func TestEditorFailurePreservesDraft(t *testing.T) {
	m := newTestComposer().playScript("mine")
	m.Update(editorClosedMsg{"", fmt.Errorf("vi failed")})
	if actual := m.renderScreen(); actual != "vi failed\n› mine|" {
		t.Errorf("got %q", actual)
	}
	m.Update(editorClosedMsg{text: "a\r\n\tb"})
	if m.Text() != "a\n\tb" || m.playScript("<ctrl+_>").Text() != "mine" {
		t.Errorf("got %q", m.Text())
	}
}

func TestCompletionMenus(t *testing.T) {
	for _, testCase := range []struct {
		script, screen  string
		isEnterCaptured bool
	}{
		{"/", "▸ /model  Choose a model\n  /mode   Choose a mode\n  /diff   Review\n› /|", true},
		{"/mode", "▸ /mode   Choose a mode\n  /model  Choose a model\n› /mode|", false},
		{"/mode<down>", "  /mode   Choose a mode\n▸ /model  Choose a model\n› /mode|", true},
		{"/df<enter>", "› /diff |", false},
		{"/m<esc>", "› /m|", false},
		{"/usr/bin", "› /usr/bin|", false},
		{"a /m", "› a /m|", false},
		{"me@ma", "› me@ma|", false},
		{"see @main", "▸ main.go\n  main_test.go\n  cmd/app/main.go\n  docs/domain.md\n› see @main|", true},
		{"@cmd/app/main.go", "▸ cmd/app/main.go\n› @cmd/app/main.go|", false},
		{" now<home>@CAPM<tab>", "› @cmd/app/main.go |now", false},
		{"@notes<tab>", `› @"my notes.txt" |`, false},
	} {
		m := newTestComposer().playScript(testCase.script)
		if actual := m.renderScreen(); actual != testCase.screen || m.CapturesKey(parseKey("enter")) != testCase.isEnterCaptured {
			t.Errorf("%s: got %q, captures Enter: %v", testCase.script, actual, m.CapturesKey(parseKey("enter")))
		}
	}
}

func TestFilesAreListedAsynchronously(t *testing.T) {
	var listCtx context.Context
	m := newTestComposer()
	m.options.ListFiles = func(ctx context.Context) []string { listCtx = ctx; return []string{"a"} }
	listCmd := m.Update(parseKeyScript("@")[0])
	if listCtx != nil || m.renderScreen() != "  listing files…\n› @|" || m.CapturesKey(parseKey("enter")) || m.Update(parseKeyScript("a")[0]) != nil {
		t.Errorf("got %q", m.renderScreen())
	}
	m.playScript(" ").Update(listCmd())
	if listCtx.Err() == nil || m.renderScreen() != "› @a |" {
		t.Errorf("stale file list: %v, %q", listCtx.Err(), m.renderScreen())
	}
}

func TestRandomInputPreservesViewInvariants(t *testing.T) {
	keyNames := []string{"enter", "tab", "esc"}
	for name := range getEditingActions() {
		keyNames = append(keyNames, name)
	}
	for name := range getComposerActions() {
		keyNames = append(keyNames, name)
	}
	keyNames = slices.DeleteFunc(keyNames, func(name string) bool { return name == "ctrl+g" })
	slices.Sort(keyNames)
	fragments := rapid.SampledFrom([]string{
		"a", "word ", " ", "/", "@", "m", "\t", "\n", "\r\n", "日本", "\u0301", "👩‍👩‍👧", "🇸", "\u0600", "\x1b[31m", "\xff", "\u009b",
		"\U000D0000", strings.Repeat("big\n", 11),
	})
	rapid.Check(t, func(t *rapid.T) {
		m := newTestComposer()
		t.Repeat(map[string]func(*rapid.T){
			"key":  func(t *rapid.T) { m.playScript("<" + rapid.SampledFrom(keyNames).Draw(t, "key") + ">") },
			"type": func(t *rapid.T) { m.playScript(fragments.Draw(t, "text")) },
			"paste": func(t *rapid.T) {
				text := strings.Join(rapid.SliceOfN(fragments, 0, 6).Draw(t, "text"), "")
				textBeforeCursor, textAfterCursor := m.pastes.expandPlaceholders(m.buf.text[:m.buf.cursorOffset]), m.pastes.expandPlaceholders(m.buf.text[m.buf.cursorOffset:])
				m.Update(tea.PasteMsg{Content: text})
				if m.search == nil && m.Text() != textBeforeCursor+normalizeNewlines(text)+textAfterCursor {
					t.Fatalf("got %q", m.Text())
				}
			},
			"resize": func(t *rapid.T) {
				m.SetWidth(rapid.IntRange(0, 30).Draw(t, "width"))
				m.SetMaxHeight(rapid.IntRange(0, 6).Draw(t, "height"))
			},
			"take": func(t *rapid.T) {
				if expected := m.Text(); m.TakeText() != expected || !m.IsEmpty() {
					t.Fatal("TakeText differs from Text, or did not clear the draft")
				}
			},
			"": func(t *rapid.T) {
				rows, cursor := m.View()
				if len(rows) > m.maxHeight || cursor.Y < 0 || cursor.Y >= len(rows) || cursor.X < 0 || cursor.X >= m.width {
					t.Fatalf("cursor %v in %q", cursor, rows)
				}
				for _, row := range rows {
					if termtext.Width(row) > m.width || strings.Contains(row, "\x1b[31m") || strings.ContainsAny(row, "\n\t\r\u009b") || !utf8.ValidString(row) {
						t.Fatalf("row %q", row)
					}
				}
			},
		})
	})
}

func BenchmarkKeyPress(b *testing.B) {
	line := "Look at the parser and tell me why the second test fails on an empty file."
	for _, lineCount := range []int{1, 10, 10_000} {
		b.Run(fmt.Sprint(lineCount, "lines"), func(b *testing.B) {
			m := newTestComposer()
			m.SetText(strings.Repeat(line+"\n", lineCount-1) + line)
			script := parseKeyScript("x<backspace>")
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				m.Update(script[i%2])
				m.View()
			}
		})
	}
}

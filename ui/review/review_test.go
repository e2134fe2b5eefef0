package review

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"
	"pgregory.net/rapid"

	"gantry/tools/git/gittest"
	"gantry/tools/patch"
)

func TestInitialScreenLayout(t *testing.T) {
	screen := openScreen(t, Options{Root: newTwoHunkRepo(t).Dir})
	screen.SetSize(80, 12)
	assertEqual(t, "screen", "\n"+screen.typeKeys("s").renderScreen(), `
working tree                                                      file 1/2 +4 -2
◐M a.txt         +3 -2 │  a.txt                         partly staged · hunk 1/2
 A b.txt            +1 │▏ @@ -1,4 +1,4 @@
                       │▶●  1 - top
                       │▏●  1 + TOP
                       │▏   2   1
                       │▏   3   2
                       │▏   4   3
                       │  @@ -7,4 +7,5 @@ TOP
                       │    7   6
s unstage  x revert  v range  c comment  C commit  a stage file  e edit
q back  ? keys  j k line  ] [ hunk  tab file  t split  / search  r revision`)
}

func TestStageHunksRangesAndFiles(t *testing.T) {
	repo := newTwoHunkRepo(t)
	screen := openScreen(t, Options{Root: repo.Dir})
	screen.typeKeys("s]vjs")
	assertEqual(t, "index", repo.MustRunGit("show", ":a.txt"), "TOP\n"+unchangedLines+"END\n")
	screen.assertScreenContains("▶● 10 + END", "▏  11 + more").typeKeys("[s")
	assertEqual(t, "index", repo.MustRunGit("show", ":a.txt"), "top\n"+unchangedLines+"END\n")
	screen.typeKeys("\ta")
	assertEqual(t, "status", repo.ReadStatus(), "MM a.txt\nA  b.txt\n")
	screen.typeKeys("A")
	assertEqual(t, "status", repo.ReadStatus(), "M  a.txt\nA  b.txt\n")
	screen.typeKeys("A")
	assertEqual(t, "status", repo.ReadStatus(), " M a.txt\n?? b.txt\n")
}

func TestIndexOnlyLinesAreDisplayed(t *testing.T) {
	repo := gittest.NewRepo(t, "f", "1\n")
	repo.WriteFiles("f", "1\ndebug\n")
	repo.MustRunGit("add", "f")
	repo.WriteFiles("f", "1\n")
	openScreen(t, Options{Root: repo.Dir}).assertScreenContains("~ debug").typeKeys("s").assertScreenContains("No changes.")
}

func TestStaleFileIsReloadedAndActionRejected(t *testing.T) {
	for _, keys := range []string{"ss", "xyxy", "Xy"} {
		repo := newTwoHunkRepo(t)
		screen := openScreen(t, Options{Root: repo.Dir})
		repo.WriteFiles("a.txt", "TOP\n"+unchangedLines+"mine\n")
		screen.typeKeys(keys).assertScreenContains("was not applied", "+ mine")
		assertEqual(t, keys, repo.ReadStatus()+repo.ReadFile("a.txt"), " M a.txt\n?? b.txt\nTOP\n"+unchangedLines+"mine\n")
	}
}

func TestRefreshKeepsCursorAndCancelsConfirmation(t *testing.T) {
	repo := newTwoHunkRepo(t)
	screen := openScreen(t, Options{Root: repo.Dir}).typeKeys("]jx").assertScreenContains("Revert 3 changed lines?")
	repo.WriteFiles("0.txt", "first\n", "a.txt", "above\nTOP\n"+unchangedLines+"END\nmine\n")
	screen.runCommand(screen.Refresh())
	screen.typeKeys("y").assertScreenContains("▶  11 + END", "+ mine")
}

func TestCommentsPersistAcrossCloseAndAreSentTogether(t *testing.T) {
	repo := newTwoHunkRepo(t)
	repo.WriteFiles("z/.env", "KEY=hunter2\n")
	screen := openScreen(t, Options{Root: repo.Dir, CanSend: true})
	screen.typeKeys("]jvjcwhy\n[cgone\n\t\tcno\nq")
	screen.runCommand(screen.Open())
	screen.assertScreenContains("» why", "» gone", "S send 3").typeKeys("c!\nS")
	assertEqual(t, "messages", fmt.Sprint(screen.emittedMessages), fmt.Sprint([]tea.Msg{ClosedMsg{}, SendCommentsMsg{"My review of the changes:\n\n" +
		"a.txt:1 (before the change)\n```diff\n-top\n```\ngone!\n\n" +
		"a.txt:10-11\n```diff\n+END\n+more\n```\nwhy\n\n" +
		"z/.env:1\nno"}, ClosedMsg{}}))
	assertEqual(t, "remaining comments", screen.FormatComments(), "")
}

func TestCommentPreservesPastedTabs(t *testing.T) {
	screen := openScreen(t, Options{Root: newTwoHunkRepo(t).Dir}).typeKeys("c")
	screen.runCommand(screen.Update(tea.PasteMsg{Content: "if x {\n\treturn\n}"}))
	if text := screen.typeKeys("\n").FormatComments(); !strings.HasSuffix(text, "if x {\n\treturn\n}") {
		t.Errorf("%q", text)
	}
}

func TestSearchContextLayoutAndMouse(t *testing.T) {
	screen := openScreen(t, Options{Root: newTwoHunkRepo(t).Dir})
	screen.typeKeys("/end\n").assertScreenContains("▶  10 - end").typeKeys("n").assertScreenContains("▶  10 + END")
	screen.typeKeys("/new\n").assertScreenContains("▶   1 + new").typeKeys("/New\n").assertScreenContains("no match")
	screen.runCommand(screen.Update(tea.MouseClickMsg{X: 3, Y: 1, Button: tea.MouseLeft}))
	screen.typeKeys("+").assertScreenContains("@@ -1,10 +1,11 @@", "▶  10 + END").typeKeys("-t").assertScreenContains("▶  10 - end", "│  10 + END").typeKeys("t")
	screen.runCommand(screen.Update(tea.MouseClickMsg{X: 40, Y: 3, Button: tea.MouseLeft}))
	screen.runCommand(screen.Update(tea.MouseMotionMsg{X: 40, Y: 4, Button: tea.MouseLeft}))
	screen.assertScreenContains("▌   1 - top", "▶   1 + TOP")
}

func TestCommitWithDraftedMessage(t *testing.T) {
	repo := newTwoHunkRepo(t)
	repo.WriteFiles(".env", "KEY=hunter2\n")
	var actualDiff string
	screen := openScreen(t, Options{Root: repo.Dir, DraftCommitMessage: func(_ context.Context, diff string) (string, error) {
		actualDiff = diff
		return "Shout\n\nIt helps\n", nil
	}})
	screen.typeKeys("C").assertScreenContains("nothing is staged").typeKeys("AC").assertScreenContains("Commit 3 staged files", "› Shout")
	if !strings.Contains(actualDiff, "+TOP") || strings.Contains(actualDiff, "hunter2") {
		t.Errorf("DraftCommitMessage received\n%s", actualDiff)
	}
	repo.WriteFiles(".git/hooks/pre-commit", "#!/bin/sh\nexit 1\n")
	repo.AssertNoError(os.Chmod(repo.ResolvePath(".git/hooks/pre-commit"), 0o755))
	screen.typeKeys(".\n").assertScreenContains("pre-commit hook")
	repo.AssertNoError(os.Remove(repo.ResolvePath(".git/hooks/pre-commit")))
	screen.typeKeys("C\n").assertScreenContains("Committed", "No changes.")
	assertEqual(t, "message", repo.MustRunGit("log", "-1", "--format=%B"), "Shout\n\nIt helps.\n\n")
}

func TestStageFromCustomScope(t *testing.T) {
	repo := newTwoHunkRepo(t)
	screen := openScreen(t, Options{Root: repo.Dir, InitialScope: "last turn", Scopes: newTurnScopes(
		patch.ComputeDiff("a.txt", "TOP\n"+unchangedLines+"end\n", repo.ReadFile("a.txt")), patch.ComputeDiff("b.txt", "old\n", "new\n"))})
	screen.typeKeys("s").assertScreenContains("▶● 10 - end")
	assertEqual(t, "index", repo.MustRunGit("show", ":a.txt"), "top\n"+unchangedLines+"END\nmore\n")
	screen.typeKeys("\ts").assertScreenContains("not part of the diff against HEAD").typeKeys("w").assertScreenContains("- top")
	screen.typeKeys("rnowhere\n").assertScreenContains("is not a commit")
}

func TestLoadErrorIsDisplayed(t *testing.T) {
	root := t.TempDir()
	screen := openScreen(t, Options{Root: root})
	screen.SetSize(len(root)+80, 24) // the message contains the directory and must not wrap
	screen.typeKeys("sxyCu").assertScreenContains("not a git repository")
}

func TestRandomInputFitsScreenSize(t *testing.T) {
	scopes := newTurnScopes(
		patch.ComputeDiff("dir/世界\x1b[2J\n.go", "a\n"+unchangedLines+"b", strings.Repeat("long 世界 ", 200)+"\n"+unchangedLines+"c\r\n"),
		patch.ComputeDiff("binary", "", "\x00"), patch.File{Path: "new", OldPath: "old", Status: patch.Renamed})
	root := t.TempDir()
	rapid.Check(t, func(rt *rapid.T) {
		screen := openScreen(t, Options{Root: root, Scopes: scopes, InitialScope: "last turn"})
		for range 150 {
			switch rapid.IntRange(0, 9).Draw(rt, "step") {
			case 0:
				screen.SetSize(rapid.IntRange(0, 140).Draw(rt, "width"), rapid.IntRange(0, 30).Draw(rt, "height"))
			case 1:
				mouse := tea.Mouse{X: rapid.IntRange(0, 90).Draw(rt, "x"), Y: rapid.IntRange(0, 30).Draw(rt, "y"), Button: tea.MouseLeft}
				wheelMsg := tea.MouseWheelMsg{X: mouse.X, Button: tea.MouseWheelDown}
				screen.runCommand(screen.Update(rapid.SampledFrom([]tea.Msg{tea.MouseClickMsg(mouse), tea.MouseMotionMsg(mouse), wheelMsg, tea.KeyPressMsg{Code: tea.KeyPgDown}}).Draw(rt, "input")))
			default:
				screen.typeKeys(string(rapid.RuneFrom([]rune("jjjk][\t\tgGvsxXyucc\n\n\n/nNtl+-?RD")).Draw(rt, "key")))
			}
			screen.renderScreen()
		}
		screen.SetSize(1, 1)
		screen.renderScreen()
	})
}

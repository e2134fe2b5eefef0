package tools

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"gantry/tools/patch"
	"gantry/tools/toolcall"
)

func TestReplacePreservesOtherBytes(t *testing.T) {
	for name, testCase := range map[string]struct{ initialContent, oldText, newText, expectedContent string }{
		"CRLF":              {"a\r\nb\r\n", "a\nb", "a\nx", "a\r\nx\r\n"},
		"new lines in CRLF": {"a\r\nb", "b", "b\nc", "a\r\nb\r\nc"},
		"mixed endings":     {"a\nb\r\nc\nd\r\n", "a\nb\nc", "a\nb\nx", "a\nb\r\nx\nd\r\n"},
		"explicit CRLF":     {"a\r\nb\n", "a\r\n", "a\n", "a\nb\n"},
		"CRLF for LF":       {"a\nb\n", "a\r\nb", "x\r\ny", "x\ny\n"},
		"BOM":               {"\uFEFFone\n", "one", "two", "\uFEFFtwo\n"},
		"UTF-16LE":          {"\xff\xfea\x00\r\x00\n\x00", "a", "é", "\xff\xfe\xe9\x00\r\x00\n\x00"},
		"UTF-16BE":          {"\xfe\xff\x00a\x00\n", "a", "b", "\xfe\xff\x00b\x00\n"},
		"Latin-1":           {"caf\xe9 a\n", " a", " b", "caf\xe9 b\n"},
		"no final newline":  {"a\nb", "a", "x", "x\nb"},
		"dollar signs":      {"a\n", "a", "$$ $1 $&", "$$ $1 $&\n"},
		"deletion":          {"a\nb\n", "a\n", "", "b\n"},
	} {
		t.Run(name, func(t *testing.T) {
			fixture := newToolFixture(t, "f", testCase.initialContent)
			action := fixture.mustPrepare(NewReplaceInFileTool(), replaceParams{Path: "f", OldText: testCase.oldText, NewText: testCase.newText})
			fixture.assertFileContents("f", testCase.initialContent)
			fixture.mustRun(action)
			fixture.assertFileContents("f", testCase.expectedContent)
		})
	}
}

func TestWritePreservesEncodingAndLineEndings(t *testing.T) {
	fixture := newToolFixture(t, "f", "\uFEFFone\r\n", "latin", "caf\xe9\n", "broken", "\xff\xfea\x00b")
	fixture.assertEqual(fixture.mustReadFile("f"), "1\tone\n")
	fixture.assertContains(fixture.mustCall(NewWriteFileTool(), writeParams{"f", "two\nthree\n"}).Text, "CRLF")
	fixture.assertFileContents("f", "\uFEFFtwo\r\nthree\r\n")
	fixture.assertContains(fixture.mustReadFile("latin"), "Not UTF-8")
	fixture.assertCallFails(NewWriteFileTool(), writeParams{"latin", "caf\uFFFD!\n"}, "not UTF-8")
	fixture.assertCallFails(NewReplaceInFileTool(), replaceParams{Path: "broken", OldText: "a", NewText: "b"}, "UTF-16LE")
}

func TestEditsPreserveModeAndLinks(t *testing.T) {
	fixture := newToolFixture(t, "run.sh", "one\n")
	fixture.assertNoError(os.Chmod(fixture.resolvePath("run.sh"), 0o755))
	fixture.assertNoError(os.Link(fixture.resolvePath("run.sh"), fixture.resolvePath("hard")))
	fixture.assertNoError(os.Symlink("run.sh", fixture.resolvePath("soft")))
	fixture.mustReadFile("soft")
	action := fixture.mustPrepare(NewWriteFileTool(), writeParams{"soft", "two\n"})
	fixture.assertEqual(action.Intent.Target, "soft → run.sh")
	fixture.mustRun(action)
	fixture.mustCall(NewReplaceInFileTool(), replaceParams{Path: "soft", OldText: "two", NewText: "3"})
	fixture.assertFileContents("hard", "3\n")
	target, _ := os.Readlink(fixture.resolvePath("soft"))
	info, _ := os.Stat(fixture.resolvePath("run.sh"))
	fixture.assertEqual(fmt.Sprint(target, " ", info.Mode()), "run.sh -rwxr-xr-x")
}

func TestReplaceErrorsDescribeCause(t *testing.T) {
	const code = "func f() {\n\tif ok {\n\t\treturn hidden\n\t}\n}\n"
	fixture := newToolFixture(t, "ends", "end\nend\n", "three", "x\nx\nx\n", "main.go", code)
	fixture.assertCallFails(NewReplaceInFileTool(), replaceParams{Path: "ends", OldText: "end", NewText: "x"}, "2 times", "lines 1, 2")
	fixture.assertCallFails(NewReplaceInFileTool(), replaceParams{Path: "three", OldText: "x\nx", NewText: "y"}, "2 times")
	fixture.assertCallFails(NewReplaceInFileTool(), replaceParams{Path: "ends", NewText: "x"}, "empty")
	fixture.assertFileContents("ends", "end\nend\n")
	fixture.assertEqual(fixture.mustCall(NewReplaceInFileTool(), replaceParams{"ends", "end", "x", true}).Text, "Replaced 2 matches in ends, on lines 1, 2.")

	for params, expected := range map[replaceParams][]string{
		{Path: "main.go", OldText: "    if ok {\n        return"}: {"use tabs", "2\t\tif ok {\n3\t\t\treturn hidden"},
		{Path: "main.go", OldText: "return hiden"}:                {"3\t\t\treturn hidden"},
		{Path: "mian.go", OldText: "a"}:                           {"Did you mean main.go?"},
	} {
		excerptErr, ok := errors.AsType[*FileExcerptError](fixture.mustFail(NewReplaceInFileTool(), params))
		if !ok || strings.Contains(excerptErr.Message, "hidden") {
			t.Fatalf("expected a FileExcerptError without file content in Message, got %#v", excerptErr)
		}
		fixture.assertContains(excerptErr.Excerpt, expected...)
	}
	fixture.assertFileContents("main.go", code)
}

func TestWriteRequiresCompleteRead(t *testing.T) {
	fixture := newToolFixture(t, "f", generateNumberedLines(30), "empty", "")
	params := writeParams{"f", "new\n"}
	fixture.assertCallFails(NewWriteFileTool(), params, "not read")
	fixture.mustCall(NewReadFileTool(), readParams{"f", 1, 10})
	fixture.mustCall(NewReadFileTool(), readParams{"f", 21, 10})
	fixture.assertCallFails(NewWriteFileTool(), params, "from line 11")
	fixture.mustCall(NewReadFileTool(), readParams{"f", 11, 10})
	fixture.assertNoError(os.Chtimes(fixture.resolvePath("f"), time.Now(), time.Now().Add(time.Hour)))
	fixture.mustCall(NewReplaceInFileTool(), replaceParams{Path: "f", OldText: "line 30", NewText: "last"})
	fixture.mustCall(NewWriteFileTool(), params)
	fixture.mustCall(NewWriteFileTool(), writeParams{"f", "newer\n"})

	fixture.writeFiles("f", "newer\nthe user's\n")
	fixture.assertCallFails(NewWriteFileTool(), params, "has changed")
	fixture.mustCall(NewReplaceInFileTool(), replaceParams{Path: "f", OldText: "newer", NewText: "newest"})
	fixture.assertCallFails(NewWriteFileTool(), params, "has changed")
	fixture.assertFileContents("f", "newest\nthe user's\n")

	fixture.mustReadFile("f")
	toolFixture{t, &Env{Tree: fixture.env.Tree}}.assertCallFails(NewWriteFileTool(), params, "not read")
	fixture.env.ResetReadHistory()
	fixture.assertCallFails(NewWriteFileTool(), params, "not read")
	fixture.mustCall(NewWriteFileTool(), writeParams{"empty", "x"})
}

func TestChangeDuringApprovalIsNotOverwritten(t *testing.T) {
	fixture := newToolFixture(t, "f", "a\n")
	for path, action := range map[string]*Action{
		"f":   fixture.mustPrepare(NewReplaceInFileTool(), replaceParams{Path: "f", OldText: "a", NewText: "b"}),
		"new": fixture.mustPrepare(NewWriteFileTool(), writeParams{"new", "x"}),
	} {
		fixture.writeFiles(path, "a\nmine\n")
		if _, err := action.Run(t.Context(), RunOptions{}); !errors.Is(err, ErrStale) {
			t.Errorf("%s: got %v, expected ErrStale", path, err)
		}
		fixture.assertFileContents(path, "a\nmine\n")
	}
}

func TestEditsApplyInOrder(t *testing.T) {
	fixture := newToolFixture(t)
	writeResult := fixture.mustCall(NewWriteFileTool(), writeParams{"new/dir/f", "a\n"})
	fixture.assertEqual(string(writeResult.Diff.Status)+" "+writeResult.Summary, string(patch.Added)+" +1 -0")
	fixture.mustCall(NewReplaceInFileTool(), replaceParams{Path: "new/dir/f", OldText: "a", NewText: "b"})
	fixture.mustCall(NewReplaceInFileTool(), replaceParams{Path: "new/dir/f", OldText: "b", NewText: "c"})
	fixture.assertFileContents("new/dir/f", "c\n")
}

func (f toolFixture) mustAmend(action *Action, amendment toolcall.Amendment) *Action {
	amendedAction, err := action.Amend(amendment)
	f.assertNoError(err)
	f.assertEqual(amendedAction.Intent.Tool, action.Intent.Tool)
	return amendedAction
}

func TestAmendmentAppliesSelectedHunks(t *testing.T) {
	middleText := generateNumberedLines(10)
	fixture := newToolFixture(t, "f", "old top\n"+middleText+"old end\n", ".env", "old top\n"+middleText+"old end\n")
	action := fixture.mustPrepare(NewReplaceInFileTool(), replaceParams{"f", "old", "new", true})
	if _, err := action.Amend(toolcall.Amendment{HunkSelection: []bool{false}}); err == nil {
		t.Error("expected an error for 1 selection and 2 hunks")
	}
	result := fixture.mustRun(fixture.mustAmend(action, toolcall.Amendment{HunkSelection: []bool{false, true}}))
	fixture.assertFileContents("f", "old top\n"+middleText+"new end\n")
	appliedText, rejectedText, _ := strings.Cut(result.Text, "Rejected")
	fixture.assertContains(appliedText, "1 of 2 hunks", "+new end")
	fixture.assertContains(rejectedText, "+new top")
	fixture.assertEqual(result.Summary, "+1 -1")

	action = fixture.mustPrepare(NewReplaceInFileTool(), replaceParams{".env", "old", "new", true})
	if text := fixture.mustRun(fixture.mustAmend(action, toolcall.Amendment{HunkSelection: []bool{true, false}})).Text; strings.Contains(text, "top") {
		t.Errorf("the result quotes a secret file: %s", text)
	}

	fixture.mustRun(fixture.mustAmend(fixture.mustPrepare(NewWriteFileTool(), writeParams{"new", "x\n"}), toolcall.Amendment{HunkSelection: []bool{false}}))
	fixture.assertCallFails(NewReadFileTool(), readParams{Path: "new"}, "does not exist")
}

func TestAmendmentAppliesUserText(t *testing.T) {
	fixture := newToolFixture(t, "f", "a\r\nb\r\n")
	action := fixture.mustPrepare(NewReplaceInFileTool(), replaceParams{Path: "f", OldText: "b", NewText: "model"})
	fixture.assertEqual(action.EditableText, "model")
	result := fixture.mustRun(fixture.mustAmend(action, toolcall.Amendment{Text: new("user\nmore")}))
	fixture.assertFileContents("f", "a\r\nuser\r\nmore\r\n")
	fixture.assertContains(result.Text, "The user changed", "-model\n+user\n+more\n")
}

package git

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"gantry/tools/git/gittest"
	"gantry/tools/patch"
)

// drawFileVersions generates two random texts whose diff has several hunks.
func drawFileVersions(t *rapid.T) (oldText, newText string) {
	bytesGenerator := rapid.Map(rapid.SliceOfN(rapid.ByteRange(1, 255), 0, 4), func(b []byte) string { return string(b) })
	line := rapid.OneOf(rapid.SampledFrom([]string{"a", "b", "", "-- x", "\\", "@@ -1 +1 @@"}), bytesGenerator)
	lineEndingGenerator := rapid.SampledFrom([]string{"\n", "\r\n"})
	for range rapid.IntRange(1, 4).Draw(t, "parts") {
		commonLines := strings.Repeat(line.Draw(t, "same")+lineEndingGenerator.Draw(t, "ending"), rapid.IntRange(0, 9).Draw(t, "times"))
		for _, version := range []*string{&oldText, &newText} {
			*version += commonLines
			for _, text := range rapid.SliceOfN(line, 0, 3).Draw(t, "lines") {
				*version += text + lineEndingGenerator.Draw(t, "ending")
			}
		}
	}
	lastLineGenerator := rapid.SampledFrom([]string{"", "end"})
	return oldText + lastLineGenerator.Draw(t, "tail"), "new\n" + newText + lastLineGenerator.Draw(t, "tail")
}

// drawLineSelection generates a random selection of file's hunks or lines.
func drawLineSelection(t *rapid.T, file patch.File) patch.LineSelection {
	selectedHunks := rapid.SliceOfN(rapid.Bool(), len(file.Hunks), len(file.Hunks)).Draw(t, "hunks")
	isPerLine := rapid.Bool().Draw(t, "byLine")
	return file.SelectLines(func(p patch.NumberedLine) bool {
		// git would join a line without a newline to the next, so its hunk stays whole.
		hunkLines := file.Hunks[p.HunkIndex].Lines
		if isPerLine && !slices.ContainsFunc(hunkLines, func(l patch.Line) bool { return !strings.HasSuffix(l.Text, "\n") }) {
			return rapid.Bool().Draw(t, "line")
		}
		return selectedHunks[p.HunkIndex]
	})
}

// applyWithGit returns text after git apply of a patch edited as for add
// --patch: unselected lines with contextOp become context, and the others are
// removed.
func applyWithGit(r *gittest.Repo, text string, file patch.File, selection patch.LineSelection, contextOp patch.Op, args ...string) string {
	partialDiff := patch.File{Path: "oracle", Hunks: make([]patch.Hunk, len(file.Hunks))}
	hasChanges := make([]bool, len(file.Hunks))
	for p := range file.NumberedLines() {
		hunk := &partialDiff.Hunks[p.HunkIndex]
		if hunk.OldStart == 0 { // git locates each hunk after applying the previous ones
			hunk.OldStart = map[patch.Op]int{patch.Delete: p.OldNumber, patch.Add: p.NewNumber}[contextOp]
			for _, previousHunk := range partialDiff.Hunks[:p.HunkIndex] {
				oldLineCount, newLineCount := previousHunk.CountLines()
				hunk.OldStart += map[patch.Op]int{patch.Delete: newLineCount - oldLineCount, patch.Add: oldLineCount - newLineCount}[contextOp]
			}
			hunk.NewStart = hunk.OldStart
		}
		if selection.Contains(p) {
			hunk.Lines, hasChanges[p.HunkIndex] = append(hunk.Lines, p.Line), true
		} else if p.Op == patch.Context || p.Op == contextOp {
			hunk.Lines = append(hunk.Lines, patch.Line{Op: patch.Context, Text: p.Text})
		}
	}
	if partialDiff = partialDiff.FilterHunks(hasChanges); len(partialDiff.Hunks) == 0 {
		return text
	}
	r.WriteFiles("oracle", text)
	if output, err := r.RunGit(partialDiff.FormatUnified(), append([]string{"apply", "--whitespace=nowarn"}, args...)...); err != nil {
		return output + partialDiff.FormatUnified()
	}
	return r.ReadFile("oracle")
}

func TestStageAndRevertMatchGitApply(t *testing.T) {
	r := gittest.NewRepo(t, ".gitignore", "oracle\n")
	repo, ctx := mustOpenRepo(r), t.Context()
	rapid.Check(t, func(rt *rapid.T) {
		oldText, newText := drawFileVersions(rt)
		assertEqual := func(operation, actual, expected string) {
			if actual != expected {
				rt.Fatalf("%s returned %q, expected git's %q", operation, actual, expected)
			}
		}
		r.CommitFiles("f", oldText)
		r.WriteFiles("f", newText)
		c := mustListChanges(t, repo)[0]
		selection := drawLineSelection(rt, c.File)
		revertedText, err := c.Revert(newText, selection)
		expectedRevertedText := applyWithGit(r, newText, c.File, selection, patch.Add, "--reverse")
		assertEqual("Revert", revertedText, expectedRevertedText)

		r.AssertNoError(errors.Join(err, repo.StageLines(ctx, c, selection)))
		assertEqual("Stage", r.MustRunGit("show", ":f"), applyWithGit(r, oldText, c.File, selection, patch.Delete))

		partlyStagedChange := mustListChanges(t, repo)[0]
		r.AssertNoError(repo.StageLines(ctx, partlyStagedChange, partlyStagedChange.SelectLines(func(patch.NumberedLine) bool { return true })))
		assertEqual("Stage of the remaining lines", r.MustRunGit("show", ":f"), newText)

		r.AssertNoError(repo.UnstageLines(ctx, mustListChanges(t, repo)[0], selection))
		assertEqual("Unstage", r.MustRunGit("show", ":f"), expectedRevertedText)
		assertEqual("The working tree", r.ReadFile("f"), newText)
	})
}

func TestStagingFilesMatchesGitAdd(t *testing.T) {
	r := createRepoWithAllChangeKinds(t)
	r.AssertNoError(os.Remove(r.ResolvePath("huge")))
	repo := mustOpenRepo(r)
	for _, c := range mustListChanges(t, repo) {
		r.AssertNoError(repo.StageLines(t.Context(), c, nil))
	}
	actual := r.MustRunGit("write-tree")
	for _, c := range mustListChanges(t, repo) {
		r.AssertNoError(repo.UnstageLines(t.Context(), c, nil))
	}
	r.MustRunGit("diff", "--cached", "--exit-code")
	r.MustRunGit("add", "--all")
	if expected := r.MustRunGit("write-tree"); actual != expected {
		t.Errorf("tree %s, expected %s", actual, expected)
	}
}

func TestStageLinesOfAddedAndDeletedFiles(t *testing.T) {
	r := gittest.NewRepo(t, "gone", "1\n2\n")
	r.MustRunGit("config", "core.autocrlf", "true")
	r.AssertNoError(os.Remove(r.ResolvePath("gone")))
	r.WriteFiles("new", "1\r\n2\r\n")
	repo := mustOpenRepo(r)
	for _, step := range []struct {
		shouldStage                       bool
		selection                         patch.LineSelection
		expectedStatus, expectedIndexText string
	}{
		{true, patch.LineSelection{true, false}, "MD gone\nAM new\n", "2\n1\n"},
		{true, patch.LineSelection{false, true}, "D  gone\nA  new\n", ""},
		{false, patch.LineSelection{true, false}, "MD gone\nAM new\n", "1\n2\n"},
		{false, patch.LineSelection{true, true}, " D gone\n?? new\n", ""},
	} {
		for _, path := range []string{"gone", "new"} {
			applySelection := repo.UnstageLines
			if step.shouldStage {
				applySelection = repo.StageLines
			}
			r.AssertNoError(applySelection(t.Context(), mustListChanges(t, repo, path)[0], step.selection))
		}
		r.MustRunGit("add", "--refresh", ".")
		if actual := r.MustRunGit("status", "--porcelain", "--no-renames"); actual != step.expectedStatus || step.expectedIndexText != "" && r.MustRunGit("show", ":gone", ":new") != step.expectedIndexText {
			t.Fatalf("%+v: status %q", step, actual)
		}
	}
}

func TestStaleChangeIsRejected(t *testing.T) {
	for _, content := range []string{"2\n", "\x002"} {
		r := gittest.NewRepo(t, "f", "1\n")
		r.WriteFiles("f", content)
		c := mustListChanges(t, mustOpenRepo(r))[0]
		r.WriteFiles("f", content+"more")
		if err := mustOpenRepo(r).StageLines(t.Context(), c, nil); !errors.Is(err, ErrStale) || r.ReadStatus() != " M f\n" {
			t.Errorf("%v, status %q", err, r.ReadStatus())
		}
	}
}

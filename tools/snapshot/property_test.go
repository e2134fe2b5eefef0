package snapshot

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"gantry/tools/fspath"
	"gantry/tools/patch"
)

// drawPath uses few names, so that files, directories and symbolic links often
// replace each other.
func drawPath(t *rapid.T, p *projectFixture) string {
	names := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "c d"}), 1, 3).Draw(t, "path")
	return p.resolvePath(strings.Join(names, "/"))
}

func drawContent(t *rapid.T) []byte {
	text := rapid.SampledFrom([]string{"", "x\n", "y\n", "x\r\ny", "\xef\xbb\xbfz\n"})
	return rapid.OneOf(rapid.Map(text, func(s string) []byte { return []byte(s) }), rapid.SliceOfN(rapid.Byte(), 0, 9)).Draw(t, "content")
}

// mutateTree performs one random file operation. A failure is a valid no-op.
func mutateTree(t *rapid.T, p *projectFixture) {
	path := drawPath(t, p)
	if fspath.RealPath(filepath.Dir(path)) != filepath.Dir(path) {
		return
	}
	switch rapid.IntRange(0, 8).Draw(t, "operation") {
	case 0, 1, 2:
		_ = os.MkdirAll(filepath.Dir(path), 0o755)
		_ = os.WriteFile(path, drawContent(t), 0o644)
	case 3:
		_ = os.RemoveAll(path)
	case 4:
		_ = os.Rename(path, drawPath(t, p))
	case 5:
		_ = os.Chmod(path, rapid.SampledFrom([]os.FileMode{0o700, 0o755, 0o775}).Draw(t, "mode"))
	case 6:
		_ = os.Symlink(rapid.SampledFrom([]string{"a", "b/a", "nowhere"}).Draw(t, "target"), path)
	case 7:
		_ = os.MkdirAll(path, 0o750)
	case 8:
		_ = os.RemoveAll(path)
		_ = os.WriteFile(path, drawContent(t), 0o600)
	}
}

func performRandomStep(t *rapid.T, p *projectFixture) {
	switch rapid.IntRange(0, 6).Draw(t, "call") {
	case 0:
		p.restartStore()
	case 1, 2:
		path, content := drawPath(t, p), drawContent(t)
		_, _ = p.store.RecordEdit(t.Context(), p.turn, []string{path}, func() error {
			return errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, content, 0o644))
		})
	default:
		p.mustRecordCommand(func() {
			for range rapid.IntRange(1, 5).Draw(t, "mutations") {
				mutateTree(t, p)
			}
		})
	}
}

// TestRevertsInAnyOrderRestoreOriginal uses texts with few distinct lines, so
// that their diffs are often ambiguous.
func TestRevertsInAnyOrderRestoreOriginal(t *testing.T) {
	textGenerator := rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{"a\n", "b\n", "}\n"}), 1, 16), func(lines []string) string { return strings.Join(lines, "") })
	rapid.Check(t, func(t *rapid.T) {
		originalContent, currentContent := textGenerator.Draw(t, "original"), textGenerator.Draw(t, "agent")
		p := newProject(t, "f", originalContent)
		p.mustRecordEdit("f", currentContent)
		for currentContent != originalContent && rapid.IntRange(0, 5).Draw(t, "continue") > 0 {
			files, err := p.store.ListChanges(t.Context(), Selection{})
			p.assertNoError(err)
			if revertedContent, _ := files[0].Revert(currentContent, files[0].SelectLines(func(patch.NumberedLine) bool { return true })); revertedContent != originalContent {
				t.Fatalf("reverting all lines produces %q:\n%s", revertedContent, files[0].FormatUnified())
			}
			currentContent, err = files[0].Revert(currentContent, files[0].SelectLines(func(patch.NumberedLine) bool { return rapid.Bool().Draw(t, "line") }))
			p.assertNoError(err)
			p.mustRecordRevert("f", currentContent)
		}
		if currentContent != originalContent {
			p.mustUndo()
		}
		p.assertFileContents("f", originalContent)
	})
}

func TestRandomChangesAreUndoneAndRedone(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := newProject(t)
		for range rapid.IntRange(0, 12).Draw(t, "files") {
			mutateTree(t, p)
		}
		if rapid.Bool().Draw(t, "unwatched") {
			p.store.watcher.closeWatches()
		}
		states := []map[string]string{p.readTreeState()}
		for range rapid.IntRange(1, 4).Draw(t, "turns") {
			p.startTurn()
			for range rapid.IntRange(1, 4).Draw(t, "calls") {
				performRandomStep(t, p)
			}
			if currentState := p.readTreeState(); !maps.Equal(currentState, states[len(states)-1]) {
				states = append(states, currentState)
			}
		}
		for i := len(states) - 2; i >= 0; i-- {
			p.mustUndo()
			p.assertTreeState(states[i])
		}
		if _, err := p.store.PlanUndo(t.Context(), Selection{}); !errors.Is(err, ErrNoChanges) {
			t.Fatalf("PlanUndo after the last undo returned %v, expected ErrNoChanges", err)
		}
		for _, expected := range states[1:] {
			p.mustRedo()
			p.assertTreeState(expected)
		}
		if plan, err := p.store.PlanUndo(t.Context(), Selection{SessionID: "s", IncludesAllTurns: true}); !errors.Is(err, ErrNoChanges) {
			p.assertNoError(err)
			p.mustApplyPlan(plan)
			p.assertTreeState(states[0])
			p.mustRedo()
		}
		p.assertTreeState(states[len(states)-1])
	})
}

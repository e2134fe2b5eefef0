package tools

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"gantry/tools/textfmt"
	"gantry/tools/toolcall"
)

const maxListingLines = 500

type listParams struct {
	Path string `json:"path,omitempty"`
	Glob string `json:"glob,omitempty" jsonschema:"like *.go or src/**/*.ts"`
}

// NewListFilesTool returns the tool that lists files recursively.
func NewListFilesTool() Tool {
	metadata := toolcall.Metadata{
		Name: "list_files", Effect: toolcall.EffectRead, RuleFamily: toolcall.FamilyRead,
		Verb: "List", ProgressVerb: "Reading", IsCore: true, IsParallel: true,
	}
	return Define(metadata, "List files recursively, without ignored ones.",
		func(_ context.Context, env *Env, params listParams) (*Action, error) {
			selection, intent, err := env.selectFiles(params.Path, params.Glob)
			return &Action{Intent: intent, Run: func(ctx context.Context, _ RunOptions) (toolcall.Result, error) {
				return env.listSelection(ctx, selection)
			}}, err
		})
}

func (e *Env) listSelection(ctx context.Context, selection fileSelection) (toolcall.Result, error) {
	var mu sync.Mutex
	var paths []string
	var omittedPaths omissions
	err := e.forEachFile(ctx, selection, &omittedPaths, func(file selectedFile) {
		mu.Lock()
		defer mu.Unlock()
		paths = append(paths, file.displayPath)
	})
	if err != nil {
		return toolcall.Result{}, err
	}
	notes := omittedPaths.formatNotes(reasonIgnored, reasonTracked, reasonDirectoryLink, reasonUnreadable)
	if len(paths) == 0 {
		return toolcall.Result{Text: "No files.\n" + notes, Summary: "no files"}, nil
	}
	slices.Sort(paths)
	text, isComplete := formatDeepestOutline(paths, strings.Count(e.getDisplayPrefix(selection.root), "/")+1, e.getContentBudgetWithNotes(notes))
	if !isComplete {
		text += fmt.Sprintf("[%d files are too many to list. Narrow the list with path or glob.]\n", len(paths))
	}
	return toolcall.Result{Text: text + notes, Summary: textfmt.FormatCount(len(paths), "file")}, nil
}

// formatDeepestOutline lists the sorted paths to the greatest depth that fits in
// maxBytes, so that a large tree's listing covers all top-level directories.
func formatDeepestOutline(paths []string, outlineDepth, maxBytes int) (text string, isComplete bool) {
	if text, isWithinBudget := formatOutline(paths, -1, maxBytes); isWithinBudget {
		return text, true
	}
	text, isWithinBudget := formatOutline(paths, outlineDepth, maxBytes)
	for deeperText := text; isWithinBudget; {
		text, outlineDepth = deeperText, outlineDepth+1
		deeperText, isWithinBudget = formatOutline(paths, outlineDepth, maxBytes)
	}
	return text, false
}

// formatOutline lists paths within maxBytes bytes, collapsing each directory at
// maxDepth into one line with its file count. A negative maxDepth lists every file.
func formatOutline(paths []string, maxDepth, maxBytes int) (text string, isWithinBudget bool) {
	var output strings.Builder
	for lineCount := 0; len(paths) > 0; lineCount++ {
		line, pathCount := quoteNameIfNeeded(paths[0]), 1
		if components := strings.SplitAfterN(paths[0], "/", maxDepth+1); maxDepth > 0 && len(components) > maxDepth {
			directory := strings.Join(components[:maxDepth], "")
			// '0' follows '/' in ASCII, so the search finds the first path after directory.
			if pathCount, _ = slices.BinarySearch(paths, directory[:len(directory)-1]+"0"); pathCount > 1 {
				line = fmt.Sprintf("%s (%d files)", quoteNameIfNeeded(directory), pathCount)
			}
		}
		if lineCount == maxListingLines || output.Len()+len(line) > maxBytes {
			return output.String(), false
		}
		output.WriteString(line + "\n")
		paths = paths[pathCount:]
	}
	return output.String(), true
}

package tools

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"gantry/tools/fspath"
	"gantry/tools/git"
	"gantry/tools/patch"
	"gantry/tools/textfile"
	"gantry/tools/textfmt"
	"gantry/tools/toolcall"
)

type gitDiffParams struct {
	Path string `json:"path,omitempty"`
	Ref  string `json:"ref,omitempty" jsonschema:"compare with this commit, or A..B"`
}

// GitDiffOptions controls git's clean filters. The zero value runs none.
type GitDiffOptions struct {
	// IsTrusted lets git run the clean filters of the project's repository.
	IsTrusted bool
	// SecretEnvNames lists the variables to remove from a filter's environment.
	SecretEnvNames []string
}

// NewGitDiffTool returns the tool that shows uncommitted changes or a revision's diff.
func NewGitDiffTool(options GitDiffOptions) Tool {
	metadata := toolcall.Metadata{
		Name: "git_diff", Effect: toolcall.EffectRead, RuleFamily: toolcall.FamilyRead,
		Verb: "Diff", ProgressVerb: "Reading", IsParallel: true,
	}
	return Define(metadata, "Show staged, unstaged and untracked changes.", options.prepareDiff)
}

func (o GitDiffOptions) prepareDiff(_ context.Context, env *Env, params gitDiffParams) (*Action, error) {
	intent, err := env.newPathIntent(toolcall.EffectRead, cmp.Or(params.Path, env.Root))
	if err != nil {
		return nil, err
	}
	path := intent.Paths[0]
	if path == env.Root {
		intent.Target = ""
	}
	intent.Target = strings.TrimSpace(params.Ref + " " + intent.Target)
	return &Action{Intent: intent, Run: func(ctx context.Context, _ RunOptions) (toolcall.Result, error) {
		repo, err := git.Open(findExistingDirectory(path))
		if err != nil {
			return toolcall.Result{}, err
		}
		repo.IsTrusted, repo.SecretEnv = o.IsTrusted && repo.Root == env.Root, o.SecretEnvNames
		repoPath, err := filepath.Rel(repo.Root, path)
		if err != nil {
			return toolcall.Result{}, err
		}
		sections, err := loadDiffSections(ctx, repo, params.Ref, repoPath)
		if err != nil {
			return toolcall.Result{}, err
		}
		if !slices.ContainsFunc(sections, func(section diffSection) bool { return len(section.fileDiffs) > 0 }) {
			return toolcall.Result{Text: noChangesText + env.explainEmptyDiff(ctx, repo, repoPath), Summary: "no changes"}, nil
		}
		return env.formatDiffResult(repo.Root, sections), nil
	}}, nil
}

const noChangesText = "No changes.\n"

// explainEmptyDiff returns a note if git does not track relativePath.
func (e *Env) explainEmptyDiff(ctx context.Context, repo *git.Repo, relativePath string) string {
	if relativePath == "." {
		return ""
	}
	trackedPaths, err := e.indexCache.ListTrackedPaths(ctx, repo.Root)
	switch {
	case err != nil || trackedPaths.Contains(relativePath):
		return ""
	case !fspath.Exists(filepath.Join(repo.Root, relativePath)):
		return "[The path does not exist. It must name a file or a directory, not a glob.]\n"
	}
	return "[Git tracks nothing at this path, which is ignored or empty.]\n"
}

func formatFileDiff(fileDiff patch.File) string {
	var text strings.Builder
	assumedEncoding := ""
	for line := range strings.Lines(fileDiff.FormatUnified()) {
		if !utf8.ValidString(line) {
			decodedLine, encoding := textfile.Decode([]byte(line))
			line, assumedEncoding = replaceInvalidUTF8(decodedLine), cmp.Or(encoding, assumedEncoding)
		}
		text.WriteString(line)
	}
	if assumedEncoding != "" {
		text.WriteString(formatEncodingNote(assumedEncoding))
	}
	if fileDiff.IsSubmodule {
		text.WriteString("[A nested repository. Pass it as path to see its uncommitted changes.]\n")
	}
	return text.String()
}

// findExistingDirectory returns path or its nearest ancestor that is a
// directory, since path may name a deleted file.
func findExistingDirectory(path string) string {
	if info, err := os.Stat(path); err == nil && info.IsDir() || path == filepath.Dir(path) {
		return path
	}
	return findExistingDirectory(filepath.Dir(path))
}

type diffSection struct {
	title     string
	fileDiffs []patch.File
}

func loadDiffSections(ctx context.Context, repo *git.Repo, ref, path string) ([]diffSection, error) {
	if ref != "" {
		comparison, err := repo.CompareRevision(ctx, ref, path)
		return []diffSection{{fileDiffs: comparison.Files}}, err
	}
	changes, err := repo.ListChanges(ctx, path)
	stagedSection, unstagedSection := diffSection{title: "# Staged\n"}, diffSection{title: "# Not staged\n"}
	for _, change := range changes {
		if change.Staged != nil {
			stagedSection.fileDiffs = append(stagedSection.fileDiffs, *change.Staged)
		}
		if change.Unstaged != nil {
			unstagedSection.fileDiffs = append(unstagedSection.fileDiffs, *change.Unstaged)
		}
	}
	return []diffSection{stagedSection, unstagedSection}, err
}

// fileDiffText is the redacted diff of one file.
type fileDiffText struct{ sectionTitle, label, text string }

func (e *Env) formatDiffResult(root string, sections []diffSection) toolcall.Result {
	var diffs []fileDiffText
	var secretPaths, changedPaths []string
	for _, section := range sections {
		for _, fileDiff := range section.fileDiffs {
			isSecret := slices.ContainsFunc(fileDiff.Paths(), func(path string) bool { return e.IsSecretPath(filepath.Join(root, path)) })
			fileDiff.Path = e.RelativePath(filepath.Join(root, fileDiff.Path))
			if fileDiff.OldPath != "" {
				fileDiff.OldPath = e.RelativePath(filepath.Join(root, fileDiff.OldPath))
			}
			changedPaths = append(changedPaths, fileDiff.Path)
			if isSecret {
				secretPaths = append(secretPaths, quoteNameIfNeeded(fileDiff.Path))
				continue
			}
			addedCount, removedCount := fileDiff.CountChanges()
			label := fmt.Sprintf("%s (+%d -%d)", quoteNameIfNeeded(fileDiff.Path), addedCount, removedCount)
			diffs = append(diffs, fileDiffText{section.title, label, e.Redactor.RedactString(formatFileDiff(fileDiff))})
		}
	}
	text := joinDiffsWithinBudget(diffs, e.getContentBudget())
	if len(secretPaths) > 0 {
		text += fmt.Sprintf("[Omitted as secret or denied: %s]\n", textfmt.TruncateWithEllipsis(textfmt.FormatList(secretPaths, 5), maxNotesBytes/2))
	}
	slices.Sort(changedPaths)
	return toolcall.Result{Text: text, Summary: textfmt.FormatCount(len(slices.Compact(changedPaths)), "file")}
}

// joinDiffsWithinBudget concatenates diffs into about maxBytes bytes. It omits the
// largest first, which are usually of generated files, and lists their labels.
func joinDiffsWithinBudget(diffs []fileDiffText, maxBytes int) string {
	byteCounts, totalBytes := make([]int, len(diffs)), 0
	for i, diff := range diffs {
		byteCounts[i] = len(diff.text)
		totalBytes += byteCounts[i]
	}
	maxListBytes := maxBytes / 8
	if totalBytes > maxBytes {
		maxBytes -= maxListBytes
	}
	for slices.Sort(byteCounts); totalBytes > maxBytes && len(byteCounts) > 1; byteCounts = byteCounts[:len(byteCounts)-1] {
		totalBytes -= byteCounts[len(byteCounts)-1]
	}
	var output strings.Builder
	var omittedLabels []string
	title := ""
	for _, diff := range diffs {
		if len(diff.text) > byteCounts[len(byteCounts)-1] || len(diff.text) > maxBytes-output.Len() && output.Len() > 0 {
			omittedLabels = append(omittedLabels, diff.label)
			continue
		}
		if diff.sectionTitle != title {
			title = diff.sectionTitle
			maxBytes += len(title)
			output.WriteString(title)
		}
		if remainingBytes := maxBytes - output.Len(); len(diff.text) > remainingBytes {
			diff.text = textfmt.TruncateBytes(diff.text, remainingBytes) + "\n[Truncated; use read_file for more.]\n"
		}
		output.WriteString(diff.text)
	}
	if len(omittedLabels) > 0 {
		fmt.Fprintf(&output, "[Omitted %s; request by path: %s]\n", textfmt.FormatCount(len(omittedLabels), "file"), textfmt.TruncateWithEllipsis(strings.Join(omittedLabels, ", "), maxListBytes))
	}
	return output.String()
}

package patch

import (
	"fmt"
	"strconv"
	"strings"
)

// FormatUnified formats f as git diff does, without escaping non-ASCII paths.
func (f File) FormatUnified() string {
	var builder strings.Builder
	oldName, newName := quotePath("a/"+f.SourcePath()), quotePath("b/"+f.Path)
	fmt.Fprintf(&builder, "diff --git %s %s\n", oldName, newName)
	switch {
	case f.Status == Added:
		oldName = "/dev/null"
		fmt.Fprintf(&builder, "new file mode %o\n", max(f.NewMode, ModeFile))
	case f.Status == Deleted:
		newName = "/dev/null"
		fmt.Fprintf(&builder, "deleted file mode %o\n", max(f.OldMode, ModeFile))
	case f.HasModeChange():
		fmt.Fprintf(&builder, "old mode %o\nnew mode %o\n", f.OldMode, f.NewMode)
	}
	if f.OldPath != "" {
		fmt.Fprintf(&builder, "rename from %s\nrename to %s\n", quotePath(f.OldPath), quotePath(f.Path))
	}
	if f.Status == Conflicted {
		builder.WriteString("Unmerged: the file has a conflict\n")
	}
	if f.SkippedFilter != "" {
		fmt.Fprintf(&builder, "The git filter %q was not run, so git diff may show less\n", f.SkippedFilter)
	}
	switch {
	case f.IsLarge && len(f.Hunks) > 0:
		fmt.Fprintf(&builder, "The change is too large to compare; this is its first part\n--- %s\n+++ %s\n", oldName, newName)
	case f.IsLarge:
		builder.WriteString("The file is too large to compare\n")
	case f.IsUnreadable:
		builder.WriteString("The file cannot be read\n")
	case f.IsBinary:
		fmt.Fprintf(&builder, "Binary files %s and %s differ\n", oldName, newName)
	case len(f.Hunks) > 0:
		fmt.Fprintf(&builder, "--- %s\n+++ %s\n", oldName, newName)
	}
	for _, hunk := range f.Hunks {
		builder.WriteString(hunk.Header() + "\n")
		for _, line := range hunk.Lines {
			builder.WriteByte(byte(line.Op))
			builder.WriteString(line.Text)
			if !strings.HasSuffix(line.Text, "\n") {
				builder.WriteString("\n\\ No newline at end of file\n")
			}
		}
	}
	return builder.String()
}

// HasModeChange reports whether both modes are known and differ.
func (f File) HasModeChange() bool {
	return f.OldMode != 0 && f.NewMode != 0 && f.OldMode != f.NewMode
}

// Header returns the hunk's @@ line in a unified diff.
func (h Hunk) Header() string {
	oldCount, newCount := h.CountLines()
	return strings.TrimSpace(fmt.Sprintf("@@ -%s +%s @@ %s", formatRange(h.OldStart, oldCount), formatRange(h.NewStart, newCount), h.Section))
}

func formatRange(startLine, lineCount int) string {
	switch lineCount {
	case 0:
		return fmt.Sprintf("%d,0", max(startLine-1, 0))
	case 1:
		return strconv.Itoa(startLine)
	}
	return fmt.Sprintf("%d,%d", startLine, lineCount)
}

// quotePath C-quotes a name with a control character, quote or backslash.
func quotePath(name string) string {
	var builder strings.Builder
	for _, c := range []byte(name) {
		if c >= ' ' && c != '"' && c != '\\' && c != 0x7f {
			builder.WriteByte(c)
		} else {
			fmt.Fprintf(&builder, `\%03o`, c)
		}
	}
	if builder.Len() == len(name) {
		return name
	}
	return `"` + builder.String() + `"`
}

// Package patch computes, parses, filters, applies and formats diffs as plain data.
package patch

import (
	"cmp"
	"errors"
	"iter"
	"strings"
)

// Status is the type of change to a file.
type Status string

// The statuses of a file in a diff.
const (
	Modified   Status = "modified"
	Added      Status = "added"
	Deleted    Status = "deleted"
	Renamed    Status = "renamed"
	Conflicted Status = "conflicted"
)

// File is the change to one file. It is stored in sessions as JSON.
type File struct {
	Path         string `json:"path"`
	OldPath      string `json:"oldPath,omitempty"` // set for a rename
	Status       Status `json:"status"`
	OldMode      uint32 `json:"oldMode,omitempty"` // git's file mode, such as ModeFile; zero if unknown
	NewMode      uint32 `json:"newMode,omitempty"`
	IsBinary     bool   `json:"binary,omitempty"`
	IsSubmodule  bool   `json:"submodule,omitempty"`
	IsLarge      bool   `json:"large,omitempty"` // the change is too large to compare; Hunks, if any, show only its first part
	IsUnreadable bool   `json:"unreadable,omitempty"`
	Hunks        []Hunk `json:"hunks,omitempty"`
	// SkippedFilter names a git filter that was not run on the new side, so the change may be spurious.
	SkippedFilter string `json:"skippedFilter,omitempty"`
	// ContentID identifies the content, even without Hunks; "" if unknown.
	ContentID string `json:"contentId,omitempty"`
}

// The file modes of git.
const (
	ModeFile       uint32 = 0o100644
	ModeExecutable uint32 = 0o100755
	ModeSymlink    uint32 = 0o120000
	ModeSubmodule  uint32 = 0o160000
)

// Hunk is a group of changed lines with context. Line numbers start at 1, and
// an empty side starts where its first line would be.
type Hunk struct {
	OldStart int    `json:"oldStart"`
	NewStart int    `json:"newStart"`
	Section  string `json:"section,omitempty"` // the enclosing function, where known
	Lines    []Line `json:"lines"`
}

// Op is the prefix character of a diff line.
type Op byte

// The operations of diff lines.
const (
	Context Op = ' '
	Add     Op = '+'
	Delete  Op = '-'
	// Intermediate marks a line of a CompositeDiff that the first diff added and
	// the second deleted, so it is on neither side.
	Intermediate Op = '~'
)

// IsInOld reports whether a line with op is on the old side.
func (op Op) IsInOld() bool { return op == Context || op == Delete }

// IsInNew reports whether a line with op is on the new side.
func (op Op) IsInNew() bool { return op == Context || op == Add }

// Line is one line of a hunk. Text includes its line ending, if it has one.
type Line struct {
	Op   Op
	Text string
}

// MarshalText encodes l as Op followed by Text.
func (l Line) MarshalText() ([]byte, error) {
	return append([]byte{byte(l.Op)}, l.Text...), nil
}

// UnmarshalText is the inverse of MarshalText.
func (l *Line) UnmarshalText(text []byte) error {
	if len(text) == 0 || !strings.ContainsRune(" +-~", rune(text[0])) {
		return errors.New("a diff line must start with a space, '+', '-' or '~'")
	}
	*l = Line{Op(text[0]), string(text[1:])}
	return nil
}

// CountLines counts the lines on each side of the hunk.
func (h Hunk) CountLines() (oldCount, newCount int) {
	for _, line := range h.Lines {
		if line.Op.IsInOld() {
			oldCount++
		}
		if line.Op.IsInNew() {
			newCount++
		}
	}
	return oldCount, newCount
}

// CountChanges returns the numbers of added and removed lines.
func (f File) CountChanges() (addedCount, removedCount int) {
	for _, hunk := range f.Hunks {
		for _, line := range hunk.Lines {
			switch line.Op {
			case Add:
				addedCount++
			case Delete:
				removedCount++
			}
		}
	}
	return addedCount, removedCount
}

// CountBytes returns the number of bytes in the lines of all hunks.
func (f File) CountBytes() (byteCount int) {
	for _, hunk := range f.Hunks {
		for _, line := range hunk.Lines {
			byteCount += 1 + len(line.Text)
		}
	}
	return byteCount
}

// SourcePath returns the file's path before the change.
func (f File) SourcePath() string { return cmp.Or(f.OldPath, f.Path) }

// Paths lists the file's path, and its old one if it was renamed.
func (f File) Paths() []string {
	if f.OldPath != "" {
		return []string{f.Path, f.OldPath}
	}
	return []string{f.Path}
}

// IsOpaque reports whether the file has no complete line diff.
func (f File) IsOpaque() bool { return f.IsBinary || f.IsLarge || f.IsUnreadable }

// CanSplit reports whether a subset of the changed lines can be applied alone.
func (f File) CanSplit() bool {
	return len(f.Hunks) > 0 && !f.IsSubmodule && f.Status != Conflicted && f.OldMode != ModeSymlink && f.NewMode != ModeSymlink
}

// NumberedLine is a diff line with its position.
type NumberedLine struct {
	Line
	HunkIndex int
	// The line's number on each side; on a side that lacks it, the next line's.
	OldNumber, NewNumber int
	// ChangeIndex is the number of preceding changed lines. It indexes a
	// LineSelection, which is therefore independent of the context size.
	ChangeIndex int
}

// NumberedLines iterates over the lines of all hunks.
func (f File) NumberedLines() iter.Seq[NumberedLine] {
	return func(yield func(NumberedLine) bool) {
		var position NumberedLine
		for hunkIndex, hunk := range f.Hunks {
			position.HunkIndex, position.OldNumber, position.NewNumber = hunkIndex, max(hunk.OldStart, 1), max(hunk.NewStart, 1)
			for _, position.Line = range hunk.Lines {
				if !yield(position) {
					return
				}
				position.advanceCounters()
			}
		}
	}
}

func (l *NumberedLine) advanceCounters() {
	if l.Op.IsInOld() {
		l.OldNumber++
	}
	if l.Op.IsInNew() {
		l.NewNumber++
	}
	if l.Op != Context {
		l.ChangeIndex++
	}
}

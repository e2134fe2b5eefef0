package git

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"gantry/tools/fspath"
	"gantry/tools/patch"
	"gantry/tools/safefile"
)

// MaxRevertBytes is the size of the largest file that a Revert loads.
const MaxRevertBytes = 256 << 20

// pathState is the file at a path. The zero value means that it does not exist.
type pathState struct {
	isPresent bool
	mode      fs.FileMode
	data      string // the content, or the target of a symbolic link
}

func (s pathState) isSymlink() bool { return s.mode&fs.ModeSymlink != 0 }

// withContent returns s with data and gitMode (0 keeps the current mode). It
// preserves the permission bits that git does not track.
func (s pathState) withContent(data string, gitMode uint32) pathState {
	switch {
	case gitMode == patch.ModeSymlink || gitMode == 0 && s.isSymlink():
		return pathState{true, fs.ModeSymlink, data}
	case !s.isPresent || s.isSymlink():
		s.mode = 0o644
	}
	if isExecutable := s.mode&0o100 != 0; gitMode == patch.ModeExecutable && !isExecutable {
		s.mode |= s.mode & 0o444 >> 2
	} else if gitMode == patch.ModeFile && isExecutable {
		s.mode &^= 0o111
	}
	return pathState{true, s.mode, data}
}

// ReadFileFingerprint returns a string that changes when the file at path does.
func ReadFileFingerprint(root, path string) string {
	info, err := os.Lstat(filepath.Join(root, path))
	if err != nil {
		return "absent"
	}
	return fmt.Sprint(info.Size(), info.ModTime().UnixNano(), info.Mode())
}

// ResizeContext returns file with contextLineCount lines of context, read from its
// working copy under root, whose line endings git may have converted.
func ResizeContext(root string, file patch.File, contextLineCount int) (patch.File, error) {
	state, err := readPathState(root, file.Path)
	if err != nil {
		return file, err
	}
	resizedFile, err := file.ResizeContext(state.data, contextLineCount)
	if normalizedText, ok := convertToLF(state.data); err != nil && ok {
		return file.ResizeContext(normalizedText, contextLineCount)
	}
	return resizedFile, err
}

func readPathState(dir, path string) (pathState, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return pathState{}, err
	}
	defer root.Close()
	info, err := root.Lstat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return pathState{}, nil
	case err != nil:
		return pathState{}, err
	case info.Mode()&fs.ModeSymlink != 0:
		target, err := root.Readlink(path)
		return pathState{true, fs.ModeSymlink, target}, err
	case !info.Mode().IsRegular():
		return pathState{}, fmt.Errorf("%s is not a regular file", path)
	case info.Size() > MaxRevertBytes:
		return pathState{}, fmt.Errorf("%s is larger than %d MiB; use git directly", path, MaxRevertBytes>>20)
	}
	data, err := root.ReadFile(path)
	return pathState{true, info.Mode().Perm(), string(data)}, err
}

func writePathState(dir, path string, state pathState) error {
	path = filepath.Join(fspath.RealPath(dir), path)
	switch {
	case !state.isPresent:
		if err := safefile.Remove(path); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	case state.isSymlink():
		return safefile.WriteSymlink(path, state.data)
	}
	return safefile.Write(path, strings.NewReader(state.data), safefile.Options{Mode: new(uint32(state.mode))})
}

// convertToLF returns text as git stores it with core.autocrlf. ok is true only
// if text contains CRLF and convertToCRLF restores it exactly.
func convertToLF(text string) (normalizedText string, ok bool) {
	normalizedText = strings.ReplaceAll(text, "\r\n", "\n")
	return normalizedText, normalizedText != text && convertToCRLF(normalizedText) == text
}

func convertToCRLF(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }

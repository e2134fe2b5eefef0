package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"unicode/utf8"

	"gantry/tools/safefile"
)

// MaxFileBytes is the size of the largest editable file, in bytes.
const MaxFileBytes = 32 << 20

// ErrChanged means that a file changed after Load. Nothing was written.
var ErrChanged = errors.New("the file changed after it was read")

// File is the content of a text file at the time of Load.
type File struct {
	Path       string // absolute, without symbolic links
	Exists     bool
	RawContent []byte
	Text       string // Raw decoded; line endings are as in the file, except that CR-only endings are LF

	codec  codec
	usesCR bool // every line ends with CR alone
}

// OpenRegularFile opens a regular file at a path without symbolic links.
func OpenRegularFile(path string, flag int) (*os.File, fs.FileInfo, error) {
	// Opening a pipe or a device can have side effects, so check the type first.
	if info, err := os.Lstat(path); err == nil && info.Mode().Type() != fs.ModeSymlink {
		if err := checkRegularFile(info); err != nil {
			return nil, nil, err
		}
	}
	f, err := safefile.Open(path, flag)
	if err != nil {
		return nil, nil, err
	}
	info, err := f.Stat()
	if err == nil {
		err = checkRegularFile(info)
	}
	if err != nil {
		f.Close()
		return nil, nil, err
	}
	return f, info, nil
}

func checkRegularFile(info fs.FileInfo) error {
	switch info.Mode().Type() {
	case 0:
		return nil
	case fs.ModeDir:
		return errors.New("it is a directory")
	case fs.ModeNamedPipe:
		return errors.New("it is a named pipe, not a regular file")
	}
	return errors.New("it is a device or a socket, not a regular file")
}

// Load reads a file for editing. A nonexistent file is loaded as empty.
func Load(path string) (*File, error) {
	f, info, err := OpenRegularFile(path, os.O_RDONLY)
	if errors.Is(err, fs.ErrNotExist) {
		return &File{Path: path}, nil
	} else if err != nil {
		return nil, err
	}
	defer f.Close()
	if info.Size() > MaxFileBytes {
		return nil, fmt.Errorf("it is larger than %d MB; change it with a command", MaxFileBytes>>20)
	}
	rawContent, err := readFileContent(f, info.Size())
	if err != nil {
		return nil, err
	}
	file := &File{Path: path, Exists: true, RawContent: rawContent}
	file.Text, file.codec = decodeContent(rawContent)
	if IsBinary([]byte(file.Text[:min(len(file.Text), sniffBytes)])) {
		return nil, ErrBinary
	}
	if file.codec.encoding != nil && file.Text != "" {
		if encodedBytes, _ := file.codec.encodeText(file.Text); !bytes.Equal(encodedBytes, rawContent) {
			return nil, fmt.Errorf("its encoding is %s but it has invalid bytes, so an edit would corrupt it", file.codec.name)
		}
	}
	file.usesCR = !strings.Contains(file.Text, "\n") && strings.Contains(file.Text, "\r")
	if file.usesCR {
		file.Text = strings.ReplaceAll(file.Text, "\r", "\n")
	}
	return file, nil
}

// ReadOptionalFile returns the text of path, or "" unless it is a regular file
// of at most maxBytes bytes. With os.Lstat as statFile, a symbolic link also gives "".
func ReadOptionalFile(path string, maxBytes int64, statFile func(string) (fs.FileInfo, error)) string {
	if info, err := statFile(path); err != nil || !info.Mode().IsRegular() || info.Size() > maxBytes {
		return ""
	}
	data, _ := os.ReadFile(path)
	return strings.TrimPrefix(string(data), "\uFEFF")
}

// readFileContent reads up to MaxFileBytes+1 bytes, preallocating expectedSize.
func readFileContent(source io.Reader, expectedSize int64) ([]byte, error) {
	buffer := bytes.NewBuffer(make([]byte, 0, expectedSize+bytes.MinRead))
	_, err := buffer.ReadFrom(io.LimitReader(source, MaxFileBytes+1))
	return buffer.Bytes(), err
}

// AssumedEncoding names the encoding that was assumed for the file. It is empty
// for UTF-8, and for a file with a byte order mark.
func (f *File) AssumedEncoding() string { return f.codec.assumedName }

// CheckEncodable returns an error if the file's encoding cannot store text.
func (f *File) CheckEncodable(text string) error {
	if strings.Contains(text, "\uFFFD") && !utf8.ValidString(f.Text) {
		return errors.New("it has bytes that are not UTF-8, and U+FFFD would overwrite them; replace only the text around them")
	}
	_, err := f.codec.encodeText(text)
	return err
}

// CheckBoundaries fails if one of matches follows an undecodable byte, and so
// may start inside a character: Shift JIS, GBK and Big5 have ASCII trail bytes.
func (f *File) CheckBoundaries(matches *Matches) error {
	// Trail bytes are digits in GB 18030, and '@' or above in the other encodings.
	firstByte := matches.searchText[0]
	mayBeTrailByte := firstByte >= '@' || '0' <= firstByte && firstByte <= '9'
	isFallback := f.codec.name == fallbackEncoding
	if !mayBeTrailByte || !isFallback && utf8.ValidString(f.Text) {
		return nil
	}
	for startOffset, line := range matches.LineNumbers() {
		previousRune, runeBytes := utf8.DecodeLastRuneInString(matches.normalizedText[:startOffset])
		if previousRune == utf8.RuneError && runeBytes == 1 || isFallback && runeBytes > 1 {
			return fmt.Errorf("it is not UTF-8, and the match on line %d follows a non-ASCII byte, so in an encoding such as Shift JIS "+
				"it would be half of a character; start oldText at an earlier ASCII character, or convert the file with iconv", line)
		}
	}
	return nil
}

// MatchLineEndings converts content, which replaces all of f, to the
// predominant line ending of f. Content that contains a CRLF is not converted.
func (f *File) MatchLineEndings(content string) string {
	if f.codec.encoding != nil {
		content = strings.TrimPrefix(content, "\uFEFF")
	}
	if strings.Contains(content, "\r\n") || 2*strings.Count(f.Text, "\r\n") <= strings.Count(f.Text, "\n") {
		return content
	}
	return convertToCRLF(content)
}

// Save writes text in the file's encoding and returns the bytes written. On any
// error other than *safefile.RollbackError, the file is unchanged.
func (f *File) Save(text string) ([]byte, error) {
	if f.usesCR && !strings.Contains(text, "\r\n") {
		text = strings.ReplaceAll(text, "\n", "\r")
	}
	rawContent, err := f.codec.encodeText(text)
	if err != nil {
		return nil, err
	}
	options := safefile.Options{IsExclusive: !f.Exists}
	if f.Exists {
		options.VerifyPrecondition = f.verifyUnchanged
	}
	err = safefile.Write(f.Path, bytes.NewReader(rawContent), options)
	if errors.Is(err, safefile.ErrSymlink) || errors.Is(err, fs.ErrExist) || f.Exists && errors.Is(err, fs.ErrNotExist) {
		err = ErrChanged
	}
	return rawContent, err
}

// verifyUnchanged returns ErrChanged unless the file still contains f.Raw. It opens
// the file for writing, because a rename would replace a read-only file.
func (f *File) verifyUnchanged() error {
	file, info, err := OpenRegularFile(f.Path, os.O_RDWR)
	if err != nil {
		return err
	}
	defer file.Close()
	if info.Size() != int64(len(f.RawContent)) {
		return ErrChanged
	}
	currentContent, err := readFileContent(file, info.Size())
	if err == nil && !bytes.Equal(currentContent, f.RawContent) {
		return ErrChanged
	}
	return err
}

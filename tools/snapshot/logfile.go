package snapshot

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"os"
)

// fileHeader starts every store file and contains the format version.
const fileHeader = "gantry snapshots 2\n"

const frameHeaderSize = contentIDBytes + 4

// logFile is a file of frames that is only appended to or replaced atomically,
// so reading needs no lock. Only the lock holder may write, and only after
// readNewFrames. A frame torn by a crash is ignored, then overwritten.
type logFile struct {
	path         string
	file         *os.File // nil if the file does not exist yet
	info         fs.FileInfo
	endOffset    int64 // byte offset of the end of the last complete frame
	hasTornFrame bool

	isFormatOne bool // the file starts with formatOneHeader, so migrateStore must upgrade it
}

type frame struct {
	offset    int64
	byteCount uint32
}

// readNewFrames visits the frames added since the last call. If the file was
// replaced, it calls onReset and visits all frames.
func (l *logFile) readNewFrames(onReset func(), visitItem func(key contentID, f frame)) error {
	info, err := os.Stat(l.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if l.file == nil || err != nil || !os.SameFile(info, l.info) || info.Size() < l.endOffset {
		l.closeFile()
		onReset()
		if err != nil {
			return nil
		}
		if err := l.openFile(); err != nil || l.file == nil {
			return err
		}
		info = l.info
	}
	var frameHeader [frameHeaderSize]byte
	for l.endOffset+frameHeaderSize <= info.Size() {
		if _, err := l.file.ReadAt(frameHeader[:], l.endOffset); err != nil {
			return err
		}
		f := frame{l.endOffset + frameHeaderSize, binary.LittleEndian.Uint32(frameHeader[contentIDBytes:])}
		if f.offset+int64(f.byteCount) > info.Size() {
			break
		}
		visitItem(contentID(frameHeader[:contentIDBytes]), f)
		l.endOffset = f.offset + int64(f.byteCount)
	}
	l.hasTornFrame = l.endOffset < info.Size()
	return nil
}

// openFile opens l.path. A file shorter than fileHeader counts as nonexistent.
func (l *logFile) openFile() error {
	file, err := os.OpenFile(l.path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	info, err := file.Stat()
	header := make([]byte, len(fileHeader))
	if n, _ := file.ReadAt(header, 0); err != nil || n < len(fileHeader) {
		return errors.Join(err, file.Close())
	}
	if string(header) != fileHeader && string(header) != formatOneHeader {
		file.Close()
		return fmt.Errorf("%s is corrupt or from a newer gantry: upgrade, or delete its directory", l.path)
	}
	l.file, l.info, l.endOffset = file, info, int64(len(fileHeader))
	l.isFormatOne = string(header) == formatOneHeader
	return nil
}

func (l *logFile) closeFile() {
	if l.file != nil {
		l.file.Close()
	}
	*l = logFile{path: l.path}
}

func (l *logFile) createFile() error {
	if err := os.WriteFile(l.path, []byte(fileHeader), 0o600); err != nil {
		return err
	}
	return l.openFile()
}

// newFrame allocates a frame header with capacity for a body of bodyBytes bytes.
func newFrame(bodyBytes int) []byte { return make([]byte, frameHeaderSize, frameHeaderSize+bodyBytes) }

// appendFrame appends frameBytes, a newFrame header plus a body, under key.
func (l *logFile) appendFrame(key contentID, frameBytes []byte) (frame, error) {
	var err error
	switch {
	case l.file == nil:
		err = l.createFile()
	case l.hasTornFrame:
		err = l.file.Truncate(l.endOffset)
	}
	if err != nil {
		return frame{}, err
	}
	f := frame{l.endOffset + frameHeaderSize, uint32(len(frameBytes) - frameHeaderSize)}
	copy(frameBytes, key)
	binary.LittleEndian.PutUint32(frameBytes[contentIDBytes:], f.byteCount)
	_, err = l.file.WriteAt(frameBytes, l.endOffset)
	l.hasTornFrame = err != nil
	if err == nil {
		l.endOffset += int64(len(frameBytes))
	}
	return f, err
}

func (l *logFile) readFrame(f frame) ([]byte, error) {
	frameBytes := make([]byte, frameHeaderSize+int(f.byteCount))
	_, err := l.file.ReadAt(frameBytes, f.offset-frameHeaderSize)
	return frameBytes, err
}

func (l *logFile) replaceFile(writeFrames func(*logFile) error) error {
	newLog := logFile{path: l.path + ".new"}
	err := newLog.createFile()
	if err == nil {
		err = writeFrames(&newLog)
	}
	if err == nil {
		err = os.Rename(newLog.path, l.path)
	}
	if err != nil {
		newLog.closeFile()
		os.Remove(newLog.path)
		return err
	}
	l.closeFile()
	newLog.path = l.path
	*l = newLog
	return nil
}

// appendValue adds a frame whose key is its checksum. It encodes value with
// gob, which preserves file names that are not UTF-8.
func appendValue[T any](l *logFile, value T) error {
	buffer := bytes.NewBuffer(newFrame(1024))
	if err := gob.NewEncoder(buffer).Encode(value); err != nil {
		return err
	}
	_, err := l.appendFrame(hashContent(buffer.Bytes()[frameHeaderSize:]), buffer.Bytes())
	return err
}

// readNewValues passes each new, uncorrupted value of appendValue to visitItem.
func readNewValues[T any](l *logFile, onReset func(), visitItem func(T)) error {
	return l.readNewFrames(onReset, func(key contentID, f frame) {
		var value T
		frameBytes, err := l.readFrame(f)
		body := frameBytes[frameHeaderSize:]
		if err == nil && hashContent(body) == key && gob.NewDecoder(bytes.NewReader(body)).Decode(&value) == nil {
			visitItem(value)
		}
	})
}

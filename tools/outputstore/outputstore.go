// Package outputstore saves output that exceeds the size limit of a tool result. A
// file is named after its content hash, so equal output produces an equal result.
// Creating a file prunes older ones.
package outputstore

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	fileNamePrefix = "output-"
	maxTotalBytes  = 256 << 20
	maxAge         = 7 * 24 * time.Hour
)

// File is an output file that is being written.
type File struct {
	file   *os.File
	digest hash.Hash
}

// CreateFile creates a file with mode 0600 in dir.
func CreateFile(dir string) (*File, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	pruneFiles(dir)
	file, err := os.CreateTemp(dir, fileNamePrefix+"*.part")
	if err != nil {
		return nil, err
	}
	return &File{file, sha256.New()}, nil
}

func (f *File) Write(data []byte) (int, error) {
	n, err := f.file.Write(data)
	f.digest.Write(data[:n])
	return n, err
}

// Finish closes the file and returns its path.
func (f *File) Finish() (string, error) {
	path := filepath.Join(filepath.Dir(f.file.Name()), fmt.Sprintf("%s%.8x.txt", fileNamePrefix, f.digest.Sum(nil)))
	return path, errors.Join(f.file.Close(), os.Rename(f.file.Name(), path))
}

// SaveText writes text to a file in dir and returns its path.
func SaveText(dir, text string) (string, error) {
	f, err := CreateFile(dir)
	if err != nil {
		return "", err
	}
	_, err = f.Write([]byte(text))
	path, finishErr := f.Finish()
	return path, errors.Join(err, finishErr)
}

// pruneFiles removes dir's files older than maxAge or beyond maxTotalBytes.
func pruneFiles(dir string) {
	entries, _ := os.ReadDir(dir)
	var fileInfos []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && strings.HasPrefix(entry.Name(), fileNamePrefix) {
			fileInfos = append(fileInfos, info)
		}
	}
	slices.SortFunc(fileInfos, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	var totalBytes int64
	for _, fileInfo := range fileInfos {
		totalBytes += fileInfo.Size()
		if totalBytes > maxTotalBytes || time.Since(fileInfo.ModTime()) > maxAge {
			os.Remove(filepath.Join(dir, fileInfo.Name()))
		}
	}
}

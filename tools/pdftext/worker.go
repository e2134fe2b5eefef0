// Package pdftext extracts the text of a PDF.
//
// The parser runs in a child process: on malformed input it can loop, overflow
// its stack or print to stdout. Only its object model is used, because its own
// text extraction omits form XObjects and the spaces between words.
package pdftext

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime/debug"
	"runtime/metrics"
	"strings"
	"time"
)

// MaxDocumentBytes is the size in bytes of the largest PDF that is read.
const MaxDocumentBytes = 128 << 20

const (
	extractionTimeout = 60 * time.Second
	maxHeapBytes      = 1 << 30
	maxStackBytes     = 64 << 20
	workerArgument    = "--extract-pdf-text"
	// exitCodeError is the exit status of a worker that wrote an error to stdout.
	exitCodeError = 3
)

// IsPDF reports whether header starts with the PDF signature.
func IsPDF(header []byte) bool { return bytes.HasPrefix(header, []byte("%PDF-")) }

// ExtractText returns the text of a PDF, with a header line before each page. It starts
// the current executable, whose main must call RunWorkerIfRequested.
func ExtractText(ctx context.Context, document io.Reader) (string, error) {
	executablePath, err := os.Executable()
	if err != nil {
		return "", err
	}
	workerCtx, cancel := context.WithTimeout(ctx, extractionTimeout)
	defer cancel()
	workerCmd := exec.CommandContext(workerCtx, executablePath, workerArgument)
	workerCmd.Stdin = document
	workerCmd.Env = []string{}
	output, err := workerCmd.Output()
	switch {
	case err == nil:
		return string(output), nil
	case ctx.Err() != nil:
		return "", ctx.Err()
	case workerCtx.Err() != nil:
		err = fmt.Errorf("extracting the text of the PDF took more than %v", extractionTimeout)
	case workerCmd.ProcessState.ExitCode() == exitCodeError:
		err = errors.New(string(output))
	default:
		err = fmt.Errorf("the PDF parser failed (%w)", err)
	}
	return "", fmt.Errorf("%w; try a command such as pdftotext, or pdftoppm -png and read the images", err)
}

// RunWorkerIfRequested does nothing unless ExtractText started this process.
// Then it writes the text of the PDF on stdin to stdout, and exits.
func RunWorkerIfRequested() {
	if len(os.Args) != 2 || os.Args[1] != workerArgument {
		return
	}
	output := os.Stdout
	os.Stdout = os.Stderr
	debug.SetMaxStack(maxStackBytes)
	go enforceLimits()
	var text string
	data, err := io.ReadAll(io.LimitReader(os.Stdin, MaxDocumentBytes+1))
	if err == nil {
		text, err = extractDocument(data)
	}
	exitCode := 0
	if err != nil {
		text, exitCode = err.Error(), exitCodeError
	}
	if _, err := output.WriteString(strings.ToValidUTF8(text, "\uFFFD")); err != nil {
		exitCode = 1
	}
	os.Exit(exitCode)
}

// enforceLimits terminates the worker if its heap exceeds maxHeapBytes, or after
// twice extractionTimeout, in case the parent was killed.
func enforceLimits() {
	heapSamples := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	for startTime := time.Now(); time.Since(startTime) < 2*extractionTimeout; time.Sleep(20 * time.Millisecond) {
		metrics.Read(heapSamples)
		if heapSamples[0].Value.Uint64() > maxHeapBytes {
			break
		}
	}
	os.Exit(1)
}

package tools

import (
	"bufio"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"os"

	"gantry/tools/textfile"
	"gantry/tools/toolcall"
)

const defaultLineLimit = 2000

type readParams struct {
	Path      string `json:"path"`
	StartLine int    `json:"startLine,omitempty" jsonschema:"from 1"`
	LineLimit int    `json:"limit,omitempty" jsonschema:"lines"`
}

// NewReadFileTool returns the tool that reads a text file or an image.
func NewReadFileTool() Tool {
	metadata := toolcall.Metadata{
		Name: "read_file", Effect: toolcall.EffectRead, RuleFamily: toolcall.FamilyRead,
		Verb: "Read", ProgressVerb: "Reading", IsCore: true, IsParallel: true,
	}
	return Define(metadata, "Read a text file, PDF or notebook, with line numbers, or an image.", prepareRead)
}

func prepareRead(_ context.Context, env *Env, params readParams) (*Action, error) {
	if params.StartLine < 0 || params.LineLimit < 0 {
		return nil, errors.New("startLine and limit cannot be negative")
	}
	intent, err := env.newPathIntent(toolcall.EffectRead, params.Path)
	if err != nil {
		return nil, err
	}
	return &Action{Intent: intent, Run: func(ctx context.Context, _ RunOptions) (toolcall.Result, error) {
		return env.readPath(ctx, intent.Paths[0], params)
	}}, nil
}

// AttachLines reads a file that the user mentions as read_file would, without
// approval. For a directory it returns a listing. startLine is 1-based, and
// zero selects read_file's default for startLine or lineCount.
func (e *Env) AttachLines(ctx context.Context, path string, startLine, lineCount int) (toolcall.Result, error) {
	resolvedPath, err := e.ResolvePath(path)
	if err != nil {
		return toolcall.Result{}, err
	}
	return e.readPath(ctx, resolvedPath, readParams{StartLine: max(startLine, 0), LineLimit: max(lineCount, 0)})
}

func (e *Env) readPath(ctx context.Context, path string, params readParams) (toolcall.Result, error) {
	if isDirectory(path) {
		return e.listSelection(ctx, fileSelection{root: path})
	}
	file, info, err := textfile.OpenRegularFile(path, os.O_RDONLY)
	if errors.Is(err, fs.ErrNotExist) {
		return toolcall.Result{}, e.newNotExistError(ctx, path)
	} else if err != nil {
		return toolcall.Result{}, e.wrapFileError("read", path, err)
	}
	defer file.Close()

	hash := sha256.New()
	source := io.Reader(file)
	isHashable := info.Size() <= textfile.MaxFileBytes
	if isHashable {
		source = io.TeeReader(file, hash)
	}
	doc, err := e.openDocument(ctx, path, bufio.NewReaderSize(source, readBufferSize), true)
	if errors.Is(err, textfile.ErrBinary) {
		return e.readImage(file, info.Size())
	} else if err != nil {
		return toolcall.Result{}, e.wrapFileError("read", path, err)
	}
	page := linePage{firstLine: max(params.StartLine, 1), lineLimit: params.LineLimit, byteBudget: e.getContentBudget(), fileSize: info.Size()}
	if doc.view != nil {
		page.collapsedRanges = doc.view.CollapsedRanges
	}
	if err := page.readLines(ctx, bufio.NewReaderSize(e.Redactor.NewReader(doc), readBufferSize), isHashable || doc.isConverted); err != nil {
		return toolcall.Result{}, e.wrapFileError("read", path, err)
	}
	if isHashable && doc.isLossless() {
		e.readHistory.recordRead(path, digest(hash.Sum(nil)), page.getCompleteLines())
	}
	result := page.formatResult()
	if encoding := doc.AssumedEncoding(); encoding != "" {
		result.Text += formatEncodingNote(encoding)
	}
	if doc.view != nil {
		result.Text += "[A notebook. replace_in_file edits cell sources, and a line `--- cell: code ---` in newText starts a new cell.]\n"
	}
	return result, nil
}

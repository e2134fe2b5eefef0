package tools

import (
	"context"
	"fmt"
	"strings"

	"gantry/tools/toolcall"
)

type writeParams struct {
	Path    string `json:"path"`
	Content string `json:"content"`
}

// NewWriteFileTool returns the tool that creates a file or replaces all of its content.
func NewWriteFileTool() Tool {
	metadata := toolcall.Metadata{
		Name: "write_file", Effect: toolcall.EffectWrite, RuleFamily: toolcall.FamilyWrite,
		Verb: "Write", ProgressVerb: "Editing", IsCore: true,
	}
	return Define(metadata, "Create a file and parent directories, or overwrite one you have fully read.", prepareWrite)
}

func prepareWrite(_ context.Context, env *Env, params writeParams) (*Action, error) {
	edit, err := env.newFileEdit(params.Path)
	if err != nil {
		return nil, err
	}
	switch unreadLine, hasChanged := edit.findFirstUnreadLine(); {
	case unreadLine > 0 && edit.notebook != nil && !edit.notebook.RenderView(env.Redactor.RedactString).IsLossless:
		return nil, fmt.Errorf("not written: the outputs, images and cell metadata of %s would be lost. Edit its cells with replace_in_file", edit.displayPath)
	case hasChanged:
		return nil, fmt.Errorf("not written: %s has changed since you read it. Read it again, or use replace_in_file", edit.displayPath)
	case unreadLine == 1:
		return nil, fmt.Errorf("not written: %s exists and you have not read all of it. Read it first, or use replace_in_file", edit.displayPath)
	case unreadLine > 1:
		return nil, fmt.Errorf("not written: you have not read %s from line %d on. Read the rest, or use replace_in_file", edit.displayPath, unreadLine)
	}
	edit.newText, edit.buildContent, edit.successMessage = params.Content, edit.file.MatchLineEndings, "Wrote "+edit.displayPath+"."
	if !edit.file.Exists {
		edit.successMessage = "Created " + edit.displayPath + "."
	} else if strings.Count(edit.buildContent(params.Content), "\r") > strings.Count(params.Content, "\r") {
		edit.successMessage += " It keeps its CRLF line endings."
	}
	return edit.buildProposedAction()
}

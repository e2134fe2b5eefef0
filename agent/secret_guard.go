package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"gantry/agent/event"
	"gantry/agent/permission"
	"gantry/tools"
	"gantry/tools/patch"
	"gantry/tools/secret"
	"gantry/tools/toolcall"

	"gantry/tools/lazyregexp"
)

// maxCommandPaths limits the number of paths that listCommandPaths returns.
const maxCommandPaths = 100

const placeholderHint = secret.Placeholder + " is not the file's content: it hides a secret from you. " +
	"Use replace_in_file, which keeps the value if oldText and newText each have that placeholder once, and removes it if only oldText does. " +
	"To copy or move the value, use a command that does not spell it out. In new code, make up an example value"

// newResultRedactor returns the interceptor that loads the secrets of a call's files, and redacts its result.
func (t *turn) newResultRedactor() Interceptor {
	redactor := t.runtime.Redactor()
	return Interceptor{
		BeforePrepare: func(_ context.Context, call *Call) error {
			redactor.Refresh(t.runtime.listArgumentPaths(call.Arguments)...)
			return nil
		},
		AfterRun: func(_ context.Context, _ *Call, endEvent *event.ToolEnd) {
			text := redactor.RedactString(endEvent.Result.Text)
			if redactor.CountCopiedPlaceholders(text) > 0 {
				text = strings.TrimSuffix(text, "\n") + "\n[Each " + secret.Placeholder + " hides a secret from you. Files and commands have the real value.]\n"
			}
			endEvent.Result.Text = text
		},
	}
}

// guardSecrets fails a call that would expose a secret or write a placeholder in place of one.
func (t *turn) guardSecrets(_ context.Context, call *Call) error {
	switch {
	case call.IsAmended: // the user wrote or edited the action
		return nil
	case call.Action.Intent.Diff == nil:
		return t.checkCommand(call)
	}
	redactor := t.runtime.Redactor()
	if err := checkEdit(call.Action, redactor); err != nil {
		return err
	}
	// Do not redact passwords that the model wrote, so that it can edit them.
	redactor.AllowValues(slices.Collect(maps.Keys(redactor.CountSecrets(call.Action.EditableText)))...)
	return nil
}

// redactPrepareError appends a file excerpt to err only if the model may read
// the file. Otherwise it hides the details of a failed match, from which a model
// could infer the content without approval.
func (t *turn) redactPrepareError(call *callState, err error) error {
	excerptErr, ok := errors.AsType[*tools.FileExcerptError](err)
	switch {
	case !ok:
		return err
	case t.runtime.CanRead(excerptErr.Path):
		return errors.New(strings.TrimSuffix(err.Error()+"\n"+excerptErr.Excerpt, "\n"))
	case excerptErr.SafeMessage == "":
		return err
	}
	switch verdict := t.evaluateIntent(toolcall.Intent{Tool: call.Tool.Name, Effect: call.Tool.Effect, Paths: []string{excerptErr.Path}}); {
	case verdict.Decision == permission.Denied, verdict.Decision == permission.NeedsApproval && !t.runtime.IsInteractive:
		return newRefusal(verdict)
	case t.runtime.IsSecretPath(excerptErr.Path), !t.runtime.Tree.ContainsPath(excerptErr.Path):
		return errors.New(excerptErr.SafeMessage)
	}
	return err
}

// listArgumentPaths returns the paths that the "path" and "command" arguments of a call may refer to.
func (r *Runtime) listArgumentPaths(arguments json.RawMessage) []string {
	var parsedArguments struct {
		Path    string `json:"path"`
		Command string `json:"command"`
	}
	_ = json.Unmarshal(arguments, &parsedArguments) // ignore the error: Prepare reports invalid arguments
	paths := r.listCommandPaths(parsedArguments.Command)
	if path, err := r.Tree.ResolvePath(parsedArguments.Path); parsedArguments.Path != "" && err == nil {
		paths = append(paths, path)
	}
	return paths
}

// listCommandPaths returns the paths that the first words of command may name. They need not exist.
func (r *Runtime) listCommandPaths(command string) (paths []string) {
	directory, previousWord := r.Tree.Dir, ""
	for word := range strings.FieldsFuncSeq(command, func(r rune) bool { return strings.ContainsRune(" \t\n\"'`;&|()<>=,:", r) }) {
		path := word
		if relativePath, isInHome := strings.CutPrefix(word, "~/"); isInHome {
			path = filepath.Join(r.Dirs.Home, relativePath)
		} else if !filepath.IsAbs(word) {
			path = filepath.Join(directory, word)
		}
		if previousWord == "cd" {
			directory = path
		}
		previousWord = word
		matches := []string{path}
		if parentDir, pattern := filepath.Split(word); strings.ContainsAny(pattern, "*?") && !strings.ContainsAny(parentDir, "*?[") {
			matches, _ = filepath.Glob(path) // an invalid pattern has no matches
		}
		if paths = append(paths, matches...); len(paths) >= maxCommandPaths {
			return paths[:maxCommandPaths]
		}
	}
	return paths
}

// checkEdit fails if action replaces a secret with a placeholder, or leaves it
// undetectable by redactor.
func checkEdit(action *tools.Action, redactor *secret.Redactor) error {
	intent := action.Intent
	originalCountsByValue := redactor.CountSecrets(action.OriginalText)
	addsPlaceholder := slices.ContainsFunc(intent.Diff.Hunks, func(hunk patch.Hunk) bool {
		return slices.ContainsFunc(hunk.Lines, func(line patch.Line) bool {
			return line.Op == patch.Add && placeholderPattern().MatchString(line.Text)
		})
	})
	if len(originalCountsByValue) == 0 && !addsPlaceholder {
		return nil
	}
	editedText, err := intent.Diff.Apply(action.OriginalText)
	if err != nil {
		return err
	}
	name := intent.Diff.Path
	editedCountsByValue := redactor.CountSecrets(editedText)
	var exposedValues []string
	for secretValue, originalCount := range originalCountsByValue {
		switch {
		case editedCountsByValue[secretValue] >= originalCount:
		case strings.Count(editedText, secretValue) >= strings.Count(action.OriginalText, secretValue):
			exposedValues = append(exposedValues, secretValue)
		case addsPlaceholder:
			return fmt.Errorf("not written: this edit would replace a secret in %s with a placeholder. %s", name, placeholderHint)
		}
	}
	if !strings.Contains(action.OriginalText, secret.Placeholder) && redactor.CountCopiedPlaceholders(editedText) > 0 {
		return fmt.Errorf("not written: this edit would copy a placeholder into %s. %s", name, placeholderHint)
	}
	if len(exposedValues) == 0 {
		return nil
	}
	redactor.AddValues(exposedValues...) // so that a value stays redacted after its variable is renamed
	redactedText, redactedOriginal := redactor.RedactString(editedText), redactor.RedactString(action.OriginalText)
	if slices.ContainsFunc(exposedValues, func(secretValue string) bool {
		return strings.Count(redactedText, secretValue) > strings.Count(redactedOriginal, secretValue)
	}) {
		return fmt.Errorf("not written: after this edit, a secret in %s would no longer be redacted. Keep the name and the quotes around %s, or ask the user to make the edit", name, secret.Placeholder)
	}
	return nil
}

// placeholderPattern matches secret.Placeholder and variants such as REDACTED
// and <redacted>, but not the word "redacted" in a sentence.
var placeholderPattern = lazyregexp.New(`REDACTED|(^|[^\pL\s])\s*redacted`)

// checkCommand fails if call's command can write files, contains a placeholder,
// and either copies it from redacted output or names a file with a secret.
func (t *turn) checkCommand(call *Call) error {
	intent := call.Action.Intent
	command := strings.NewReplacer(`\[`, "[", `\]`, "]", `\"`, `"`).Replace(intent.Command)
	if !strings.Contains(command, secret.Placeholder) || !t.canModifyFiles(intent) {
		return nil
	}
	redactor := t.runtime.Redactor()
	if redactor.CountCopiedPlaceholders(command) > 0 || slices.ContainsFunc(t.runtime.listArgumentPaths(call.Arguments), redactor.FileContainsSecret) {
		return errors.New("not run: this command could write a placeholder in place of a secret. " + placeholderHint)
	}
	return nil
}

// signedURLs maps the redacted form of each URL in a web result to the real one,
// so that the model can follow a redirect to a presigned URL without seeing its signature.
type signedURLs struct{ urlsByRedactedURL sync.Map }

type urlArguments struct {
	URL string `json:"url"`
}

func (s *signedURLs) newInterceptor(redactor *secret.Redactor) Interceptor {
	return Interceptor{
		BeforePrepare: func(_ context.Context, call *Call) error {
			if call.Tool.RuleFamily == toolcall.FamilyWeb {
				call.Arguments = s.restoreURL(call.Arguments)
			}
			return nil
		},
		AfterRun: func(_ context.Context, call *Call, endEvent *event.ToolEnd) {
			if call.Tool.Effect == toolcall.EffectWeb {
				s.recordURLs(endEvent.Result.Text, redactor)
			}
		},
	}
}

func (s *signedURLs) recordURLs(text string, redactor *secret.Redactor) {
	for word := range strings.FieldsSeq(text) {
		if !strings.HasPrefix(word, "http") {
			continue
		}
		if redactedURL := redactor.RedactString(word); redactedURL != word {
			s.urlsByRedactedURL.Store(redactedURL, word)
		}
	}
}

// restoreURL replaces a recorded redacted URL in arguments with the real URL.
func (s *signedURLs) restoreURL(arguments json.RawMessage) json.RawMessage {
	var parsedArguments urlArguments
	_ = json.Unmarshal(arguments, &parsedArguments) // ignore the error: Prepare reports invalid arguments
	if signedURL, found := s.urlsByRedactedURL.Load(parsedArguments.URL); found {
		arguments, _ = json.Marshal(urlArguments{signedURL.(string)}) // cannot fail for a struct of strings
	}
	return arguments
}

package review

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"gantry/tools/git"
	"gantry/tools/secret"
	"gantry/tools/textfmt"
	"gantry/ui/termtext"
)

// maxDraftDiffBytes limits the diff that is sent to draft a commit message.
const maxDraftDiffBytes = 40_000

// commitState tracks the commit that is being edited or created.
type commitState struct {
	message   string // the commit message, retained until a commit succeeds
	isRunning bool
	cancel    context.CancelFunc // cancels the draft request or the commit
}

// newContext cancels the previous context, and returns its replacement.
func (s *commitState) newContext() (ctx context.Context) {
	s.cancel()
	ctx, s.cancel = context.WithCancel(context.Background())
	return ctx
}

func (m *Model) beginCommit() tea.Cmd {
	repo := m.changes.repo
	if repo == nil {
		return m.showError(git.ErrNotRepository)
	}
	m.isActionRunning = true
	options := m.options
	return func() tea.Msg {
		var changes []git.Change
		pendingCommit, err := repo.PrepareCommit(context.Background(), options.isSecretAbsolute)
		if err == nil {
			changes, err = repo.ListChanges(context.Background())
		}
		return callbackMsg(func(m *Model) tea.Cmd {
			m.isActionRunning = false
			if err != nil || !m.isOpen {
				return newActionResult(err, nil)(m)
			}
			stagedChanges := slices.DeleteFunc(changes, func(c git.Change) bool { return c.Staged == nil })
			return m.confirmCommit(stagedChanges, func() tea.Cmd { return m.promptCommitMessage(repo, pendingCommit, stagedChanges) })
		})
	}
}

func (m *Model) promptCommitMessage(repo *git.Repo, pendingCommit git.PendingCommit, stagedChanges []git.Change) tea.Cmd {
	initialMessage := pendingCommit.InitialMessage
	initialText := strings.TrimRight(termtext.Sanitize(initialMessage.Text), "\n")
	if initialMessage.IsComment(initialText) {
		initialText = "\n" + initialText // an empty line for the subject
	}
	p := &textPrompt{title: "Commit " + textfmt.FormatCount(len(stagedChanges), "staged file"), actionLabel: "commit"}
	if pendingCommit.Operation != git.NoOperation {
		p.title += fmt.Sprintf(" (%s in progress)", pendingCommit.Operation)
	}
	p.onCancel = func(text string) {
		m.commit.message = ""
		if text != initialText {
			m.commit.message = text
		}
		m.commit.cancel()
	}
	p.onSubmit = func(text string) tea.Cmd {
		switch message := initialMessage.StripComments(text); {
		case message == "":
			m.showError(errors.New("the commit message is empty"))
		case initialMessage.IsTemplate && message == initialMessage.StripComments(initialText):
			m.showError(errors.New("the message is the unedited commit.template; edit it first"))
		default:
			return m.runCommit(repo, message, pendingCommit.IsSigned)
		}
		m.prompt = p
		return nil
	}
	m.openPrompt(p, cmp.Or(m.commit.message, initialText))
	if m.commit.message != "" {
		return nil
	}
	m.moveToSubjectEnd()
	if initialMessage.TemplateErr != nil {
		m.status = statusMessage{initialMessage.TemplateErr.Error(), true}
	} else if initialMessage.StripComments(initialText) == "" && m.options.DraftCommitMessage != nil {
		return m.draftCommitMessage(p, stagedChanges)
	}
	return nil
}

func (m *Model) moveToSubjectEnd() {
	m.prompt.input.MoveToFirstLineEnd()
	m.scrollToCursor()
}

// draftCommitMessage inserts a generated message above the comment lines, unless
// the user has typed since. The model receives only the diff, never a template.
func (m *Model) draftCommitMessage(p *textPrompt, stagedChanges []git.Change) tea.Cmd {
	ctx, draftMessage, isSecret := m.commit.newContext(), m.options.DraftCommitMessage, m.options.isSecret
	commentLines := p.input.Text()
	m.showStatus("Drafting a message; type to write your own.")
	return func() tea.Msg {
		text, err := draftMessage(ctx, formatStagedDiff(stagedChanges, isSecret))
		return callbackMsg(func(m *Model) tea.Cmd {
			if m.prompt != p {
				return nil
			}
			m.showStatus("")
			if err != nil {
				m.showError(fmt.Errorf("cannot draft a commit message: %w", err))
			} else if p.input.Text() == commentLines {
				m.setPromptText(strings.TrimSpace(text) + commentLines)
				if commentLines != "" {
					m.moveToSubjectEnd()
				}
			}
			return nil
		})
	}
}

func (o Options) isSecret(path string) bool {
	return secret.IsSecretFile(path) || o.IsSecretPath != nil && o.IsSecretPath(path)
}

// isSecretAbsolute is isSecret for an absolute path, in or outside the project.
func (o Options) isSecretAbsolute(path string) bool {
	relativePath, err := filepath.Rel(o.Root, path)
	return err != nil || secret.IsSecretFile(path) || o.isSecret(relativePath)
}

// formatStagedDiff returns stagedChanges as a unified diff, without the content
// of secret files and of files that do not fit within maxDraftDiffBytes.
func formatStagedDiff(stagedChanges []git.Change, isSecret func(path string) bool) string {
	var out strings.Builder
	for i, c := range stagedChanges {
		text := c.Staged.FormatUnified()
		if slices.ContainsFunc(c.Paths(), isSecret) || out.Len()+len(text) > maxDraftDiffBytes*3/4 {
			text = fmt.Sprintf("[%s: %s, content omitted]\n", c.Path, c.Staged.Status)
		}
		out.WriteString(text)
		if out.Len() > maxDraftDiffBytes {
			fmt.Fprintf(&out, "[%d more files]\n", len(stagedChanges)-i-1)
			break
		}
	}
	return strings.ToValidUTF8(out.String(), "\uFFFD")
}

// runCommit commits the staged changes with message. If isSigned is set, it
// releases the terminal for the passphrase prompt.
func (m *Model) runCommit(repo *git.Repo, message string, isSigned bool) tea.Cmd {
	ctx, commitID := m.commit.newContext(), ""
	m.commit.message = message
	m.commit.isRunning, m.isActionRunning = true, true
	m.showStatus("Committing…")
	createCommit := func() (err error) {
		if commitID, err = repo.CommitStaged(ctx, message, isSigned); errors.Is(err, context.Canceled) {
			return errors.New("commit canceled; press C to retry with the same message")
		}
		return err
	}
	newResultMsg := func(err error) tea.Msg {
		return callbackMsg(func(m *Model) tea.Cmd {
			m.commit.isRunning = false
			return newActionResult(err, func() {
				subject, _, _ := strings.Cut(message, "\n")
				m.commit.message = ""
				m.showStatus(strings.TrimSpace("Committed " + commitID + " " + subject + "\n" + repo.DescribeNextStep()))
			})(m)
		})
	}
	if isSigned {
		return tea.Exec(interactiveCommand(createCommit), newResultMsg)
	}
	return func() tea.Msg { return newResultMsg(createCommit()) }
}

// interactiveCommand is a tea.ExecCommand that opens the terminal itself.
type interactiveCommand func() error

func (c interactiveCommand) Run() error        { return c() }
func (interactiveCommand) SetStdin(io.Reader)  {}
func (interactiveCommand) SetStdout(io.Writer) {}
func (interactiveCommand) SetStderr(io.Writer) {}

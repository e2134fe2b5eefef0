package board

import (
	"context"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"gantry/agent/event"
	"gantry/tools/patch"
	"gantry/ui/review"
)

type reviewScreen struct {
	*review.Model
	warning   string
	needsLoad bool // if true, LoadReview loads the diff once the screen is visible
}

// getVisibleReview returns the shown review, or nil. openFeed hides a proposal.
func (m *Model) getVisibleReview() *reviewScreen {
	if m.diffReview != nil || m.openFeed != nil {
		return m.diffReview
	}
	return m.proposalReview
}

func (m *Model) newReviewScreen(title, dir string, loadChanges func(context.Context) ([]patch.File, error), proposal review.Proposal) *reviewScreen {
	proposal.IsReadOnly = dir == ""
	return &reviewScreen{needsLoad: true, Model: review.New(review.Options{
		Root: dir, Theme: m.Theme, CanSend: true, Proposal: &proposal, InitialScope: title, Scopes: []review.Scope{{Name: title, Load: loadChanges}},
	})}
}

func (m *Model) showProposal(proposal event.TeamProposal) {
	m.proposalReview = m.newReviewScreen(proposal.Title, proposal.Dir, m.team.LoadProposalChanges, review.Proposal{AcceptLabel: proposal.AcceptLabel, OnDecision: func(isAccepted bool, comments string) tea.Cmd {
		m.proposalReview = nil
		m.Session.Respond(proposal.RequestID, event.Answer{IsAllowed: isAccepted, Text: comments})
		return nil
	}})
	m.proposalReview.warning = proposal.Warning
	if m.notice.IsWarning && m.openFeed == nil && !strings.Contains(proposal.Warning, m.notice.Text) {
		m.proposalReview.warning = strings.TrimSpace(proposal.Warning + "\n" + m.notice.Text)
	}
	m.notice = event.Notice{}
}

// LoadReview returns the command that loads the visible review, or nil. Call it
// only while the board is visible, so that the command's result reaches Update.
func (m *Model) LoadReview() tea.Cmd {
	screen := m.getVisibleReview()
	if screen == nil || !screen.needsLoad {
		return nil
	}
	screen.needsLoad = false
	screen.SetSize(m.width, m.height)
	return screen.Open()
}

// Hide closes the task diff and marks the proposal for reloading. Call it when
// Update stops receiving messages.
func (m *Model) Hide() {
	m.diffReview = nil
	if m.proposalReview != nil {
		m.proposalReview.needsLoad = true
	}
}

func (m *Model) showDiff() {
	name := m.selectedName
	loadChanges := func(ctx context.Context) ([]patch.File, error) { return m.team.LoadTaskChanges(ctx, name) }
	m.diffReview = m.newReviewScreen("The changes of "+name, "", loadChanges, review.Proposal{OnDecision: func(_ bool, comments string) tea.Cmd {
		m.diffReview = nil
		if comments != "" && !m.sendMessage(comments) {
			m.openFeed = m.getFeed(name)
			m.input.SetValue(comments)
		}
		return nil
	}})
}

func (m *Model) renderReview(screen *reviewScreen) ([]string, *tea.Cursor) {
	var warningRows []string
	if screen.warning != "" {
		warningRows = m.renderMessage(screen.warning, true, m.height/3)
	}
	screen.SetSize(m.width, max(m.height-len(warningRows), 1))
	rows, cursor := screen.View()
	if cursor != nil {
		cursor.Y += len(warningRows)
	}
	return slices.Insert(rows, 1, warningRows...), cursor
}

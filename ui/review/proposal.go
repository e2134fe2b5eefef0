package review

import (
	"slices"

	tea "charm.land/bubbletea/v2"

	"gantry/tools/textfmt"
)

// Proposal restricts the screen to Options.InitialScope, without a repository.
// OnDecision then replaces SendCommentsMsg and ClosedMsg.
type Proposal struct {
	// AcceptLabel is the key hint for y. If it is empty, y is disabled.
	AcceptLabel string
	// IsReadOnly disables edit and revert, for files that are not on disk.
	IsReadOnly bool
	// OnDecision is called on close. comments is empty unless the user sent them.
	OnDecision func(isAccepted bool, comments string) tea.Cmd
}

func (m *Model) acceptProposal() tea.Cmd {
	p := m.options.Proposal
	if p == nil || p.AcceptLabel == "" {
		return nil
	} else if len(m.comments) == 0 {
		return m.finishProposal(true, "")
	}
	m.confirmation = &confirmation{"Leave " + textfmt.FormatCount(len(m.comments), "comment") + " unsent?", p.AcceptLabel, func() tea.Cmd { return m.finishProposal(true, "") }}
	return nil
}

func (m *Model) isKeyDisabled(key string) bool {
	p := m.options.Proposal
	return p != nil && (slices.Contains([]string{"w", "r", "s", "a", "A", "C", "space"}, key) || p.IsReadOnly && key == "e")
}

func (m *Model) finishProposal(isAccepted bool, comments string) tea.Cmd {
	m.closeScreen()
	return m.options.Proposal.OnDecision(isAccepted, comments)
}

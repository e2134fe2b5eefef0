package transcript

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"gantry/agent/event"
	"gantry/agent/message"
	"gantry/tools/toolcall"
)

// agentStream is the state of one agent's event stream.
type agentStream struct {
	parentCall                  *block   // the call that started the subagent; nil for the main agent
	blocks                      []*block // the stream's blocks; recorded only for a subagent
	reasoningBlock, answerBlock *block   // blocks of the reply in progress; nil if absent
	openCalls                   []*block // tool calls that have started but not ended
}

// ApplyEvent updates the blocks from e. Rendering is deferred to View.
func (m *Model) ApplyEvent(e event.Event) { m.applyToStream(&m.mainStream, e) }

func (m *Model) applyToStream(stream *agentStream, e event.Event) {
	switch e := e.(type) {
	case event.Prompt:
		if e.ID != "" {
			m.interruptStream(stream)
		}
		m.appendBlock(stream, &block{blockContent: newPrompt(e), id: e.ID, isCollapsible: true})
	case event.Reasoning:
		m.appendReasoning(stream, e.Delta)
	case event.Text:
		m.appendAnswer(stream, e.Delta)
	case event.Reply:
		m.finishReply(stream, e.Message)
	case event.Retry:
		m.discardPartialReply(stream)
		delay := e.Delay.Round(100 * time.Millisecond)
		m.addNotice(stream, severityWarning, fmt.Sprintf("%s (retry %d of %d in %v)", e.Cause, e.AttemptNumber, e.MaxAttempts, delay))
	case event.ToolStart:
		m.getOrAddCall(stream, e.ID, e.Intent.Tool).applyIntent(e.Intent)
	case event.ToolOutput:
		if b := stream.findOpenCall(e.ID); b != nil {
			b.blockContent.(*toolCall).appendOutput(e.Text)
			m.invalidateBlock(b)
		}
	case event.ToolEnd:
		m.finishCall(stream, e)
	case event.Nested:
		if b := stream.findOpenCall(e.ID); b != nil {
			call := b.blockContent.(*toolCall)
			if call.subagentStream == nil {
				call.subagentStream = &agentStream{parentCall: b}
			}
			m.applyToStream(call.subagentStream, e.Event)
		}
	case event.Reminder:
		m.addNotice(stream, severityInfo, e.Label)
	case event.Notice:
		if e.IsWarning {
			m.addNotice(stream, severityWarning, e.Text)
		} else {
			m.addNotice(stream, severityInfo, e.Text)
		}
	case event.Compaction:
		m.appendBlock(stream, &block{blockContent: newCompaction(e), id: e.ID, isCollapsible: true})
	case event.Rewind:
		isTarget := func(b *block) bool { return b.id == e.ID && b.parent == nil }
		if i := slices.IndexFunc(m.blocks, isTarget); i >= 0 && e.ID != "" && stream.parentCall == nil {
			m.truncateBlocks(i)
		}
	case event.Done:
		m.interruptStream(stream)
		if e.Outcome != event.Answered {
			m.appendBlock(stream, &block{blockContent: newStopNotice(e)})
		}
	}
}

func (m *Model) appendBlock(stream *agentStream, b *block) { m.addBlockBefore(stream, nil, b) }

// addBlockBefore inserts b before successor or, if it is nil, at the stream's end.
func (m *Model) addBlockBefore(stream *agentStream, successor, b *block) {
	index := len(m.blocks)
	b.parent = stream.parentCall
	if b.parent != nil {
		stream.blocks = append(stream.blocks, b)
		for index = b.parent.index; index < len(m.blocks) && m.blocks[index].isNestedIn(b.parent); {
			index++
		}
	}
	if successor != nil {
		index = successor.index
	}
	m.blocks = slices.Insert(m.blocks, index, b)
	m.reindexBlocks(index)
	m.invalidateBlock(b)
}

// addNotice adds text above any reply in progress, as the session log orders it.
func (m *Model) addNotice(stream *agentStream, level severity, text string) {
	if text == "" {
		return
	}
	m.addBlockBefore(stream, cmp.Or(stream.reasoningBlock, stream.answerBlock), &block{blockContent: &notice{level, text}, isStep: true})
}

func (m *Model) appendReasoning(stream *agentStream, delta string) {
	if stream.reasoningBlock == nil {
		stream.reasoningBlock = &block{blockContent: &reasoning{isStreaming: stream.answerBlock == nil}, isStep: true, isCollapsible: true}
		m.addBlockBefore(stream, stream.answerBlock, stream.reasoningBlock)
	}
	stream.reasoningBlock.blockContent.(*reasoning).appendDelta(delta)
	m.invalidateBlock(stream.reasoningBlock)
}

func (m *Model) appendAnswer(stream *agentStream, delta string) {
	if stream.answerBlock == nil {
		if stream.reasoningBlock != nil {
			stream.reasoningBlock.blockContent.(*reasoning).isStreaming = false
			m.invalidateBlock(stream.reasoningBlock)
		}
		stream.answerBlock = &block{blockContent: &answer{isStreaming: true}}
		m.appendBlock(stream, stream.answerBlock)
	}
	stream.answerBlock.blockContent.(*answer).getDocument().Append(delta)
	m.invalidateBlock(stream.answerBlock)
}

// finishReply finalizes streamed blocks in place, to keep the scroll position.
func (m *Model) finishReply(stream *agentStream, reply *message.Message) {
	if reply != nil && strings.TrimSpace(reply.Reasoning) != "" {
		m.appendReasoning(stream, "")
		stream.reasoningBlock.blockContent = &reasoning{text: reply.Reasoning}
		stream.reasoningBlock = nil
	}
	if reply != nil && strings.TrimSpace(reply.Text) != "" {
		if stream.answerBlock == nil {
			m.appendBlock(stream, &block{blockContent: &answer{source: reply.Text}})
		} else {
			m.invalidateBlock(stream.answerBlock)
			stream.answerBlock.blockContent = stream.answerBlock.blockContent.(*answer).withFinalText(reply.Text)
			stream.answerBlock = nil
		}
	}
	m.discardPartialReply(stream)
}

// discardPartialReply removes the blocks of an unfinished reply.
func (m *Model) discardPartialReply(stream *agentStream) {
	for _, b := range []*block{stream.reasoningBlock, stream.answerBlock} {
		if b != nil {
			m.removeBlocks(b.index, b.index+1)
		}
	}
	stream.reasoningBlock = nil
	stream.answerBlock = nil
}

// interruptStream discards the partial reply, and cancels the open calls.
func (m *Model) interruptStream(stream *agentStream) {
	m.discardPartialReply(stream)
	for len(stream.openCalls) > 0 {
		c := stream.openCalls[0].blockContent.(*toolCall)
		m.finishCall(stream, event.ToolEnd{ID: c.id, Status: event.Canceled, Result: toolcall.Result{Text: c.liveOutput.String()}})
	}
}

func (s *agentStream) findOpenCall(callID string) *block {
	for _, b := range s.openCalls {
		if b.blockContent.(*toolCall).id == callID {
			return b
		}
	}
	return nil
}

// getOrAddCall finds or adds the open call with id, and invalidates its block.
func (m *Model) getOrAddCall(stream *agentStream, id, tool string) *toolCall {
	b := stream.findOpenCall(id)
	if b == nil {
		b = &block{blockContent: &toolCall{id: id, tool: tool}, isStep: tool != event.UserShell, isCollapsible: true}
		stream.openCalls = append(stream.openCalls, b)
		m.appendBlock(stream, b)
	}
	m.invalidateBlock(b)
	return b.blockContent.(*toolCall)
}

func (m *Model) finishCall(stream *agentStream, e event.ToolEnd) {
	c := m.getOrAddCall(stream, e.ID, e.Tool)
	if c.subagentStream != nil {
		m.interruptStream(c.subagentStream)
	}
	c.applyResult(e)
	stream.openCalls = slices.DeleteFunc(stream.openCalls, func(b *block) bool { return b.blockContent == c })
}

// SetAwaitingApproval sets whether a call awaits approval. Such a call renders
// only its header, because the approval prompt shows the details.
func (m *Model) SetAwaitingApproval(callID string, isAwaiting bool) {
	m.markAwaitingApproval(&m.mainStream, callID, isAwaiting)
}

func (m *Model) markAwaitingApproval(stream *agentStream, callID string, isAwaiting bool) {
	for _, b := range stream.openCalls {
		switch c := b.blockContent.(*toolCall); {
		case c.subagentStream != nil:
			m.markAwaitingApproval(c.subagentStream, callID, isAwaiting)
		case c.id == callID:
			c.isAwaitingApproval = isAwaiting
			m.invalidateBlock(b)
		}
	}
}

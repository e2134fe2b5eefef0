package grep

import (
	"encoding/binary"
	"regexp/syntax"
	"slices"
	"unicode/utf8"
)

// maxStateCount limits the state cache of a dfa, which is reset when full.
const maxStateCount = 2048

const (
	lineBoundary rune = -1 // represents the start or the end of the line
	wordChar     rune = 'a'
	nonWordChar  rune = ' '
)

// dfa matches lines with a deterministic automaton for prog. It builds states
// on demand, so it is never slower than simulating prog.
type dfa struct {
	prog        *syntax.Prog
	isAnchored  bool // a match must begin at the start of the line
	statesByKey map[string]*state
	startState  *state
	acceptState *state // the final state of a match; deadState is the final state of a mismatch
	deadState   *state
	isVisited   []bool
}

// state is the set of program counters that are active before the next rune.
type state struct {
	asciiTransitions [utf8.RuneSelf]*state
	isFinal          bool
	runeTransitions  map[rune]*state
	endTransition    *state
	pcs              []uint32
	previousKind     rune // class of the previous rune: lineBoundary, wordChar or nonWordChar
}

func newDFA(prog *syntax.Prog) *dfa {
	d := &dfa{
		prog:        prog,
		isAnchored:  prog.StartCond()&(syntax.EmptyBeginText|syntax.EmptyBeginLine) != 0,
		acceptState: &state{isFinal: true},
		deadState:   &state{isFinal: true},
		isVisited:   make([]bool, len(prog.Inst)),
	}
	d.resetStates()
	return d
}

func (d *dfa) resetStates() {
	d.statesByKey = map[string]*state{}
	d.startState = &state{pcs: []uint32{uint32(d.prog.Start)}, previousKind: lineBoundary}
}

func (d *dfa) matchLine(line []byte) bool {
	s := d.startState
	for i := 0; i < len(line); {
		if c := line[i]; c < utf8.RuneSelf && s.asciiTransitions[c] != nil {
			s = s.asciiTransitions[c]
			i++
			continue
		}
		if s.isFinal {
			break
		}
		r, runeBytes := utf8.DecodeRune(line[i:])
		s = d.getTransition(s, r)
		i += runeBytes
	}
	if !s.isFinal {
		if s.endTransition == nil {
			s.endTransition = d.computeTransition(s, lineBoundary)
		}
		s = s.endTransition
	}
	return s == d.acceptState
}

func (d *dfa) getTransition(s *state, r rune) *state {
	if r < utf8.RuneSelf {
		s.asciiTransitions[r] = d.computeTransition(s, r)
		return s.asciiTransitions[r]
	}
	nextState := s.runeTransitions[r]
	if nextState == nil {
		if s.runeTransitions == nil || len(s.runeTransitions) > maxStateCount {
			s.runeTransitions = map[rune]*state{}
		}
		nextState = d.computeTransition(s, r)
		s.runeTransitions[r] = nextState
	}
	return nextState
}

func (d *dfa) computeTransition(s *state, r rune) *state {
	emptyOpContext := syntax.EmptyOpContext(s.previousKind, r)
	var nextPCs []uint32
	clear(d.isVisited)
	for stack := slices.Clone(s.pcs); len(stack) > 0; {
		pc := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		if d.isVisited[pc] {
			continue
		}
		d.isVisited[pc] = true
		switch inst := &d.prog.Inst[pc]; inst.Op {
		case syntax.InstMatch:
			return d.acceptState
		case syntax.InstAlt, syntax.InstAltMatch:
			stack = append(stack, inst.Out, inst.Arg)
		case syntax.InstCapture, syntax.InstNop:
			stack = append(stack, inst.Out)
		case syntax.InstEmptyWidth:
			if syntax.EmptyOp(inst.Arg)&^emptyOpContext == 0 {
				stack = append(stack, inst.Out)
			}
		case syntax.InstRune, syntax.InstRune1, syntax.InstRuneAny, syntax.InstRuneAnyNotNL:
			if inst.MatchRune(r) {
				nextPCs = append(nextPCs, inst.Out)
			}
		}
	}
	if !d.isAnchored {
		nextPCs = append(nextPCs, uint32(d.prog.Start))
	}
	if r == lineBoundary || len(nextPCs) == 0 {
		return d.deadState
	}
	slices.Sort(nextPCs)
	if syntax.IsWordChar(r) {
		return d.internState(slices.Compact(nextPCs), wordChar)
	}
	return d.internState(slices.Compact(nextPCs), nonWordChar)
}

func (d *dfa) internState(pcs []uint32, previousKind rune) *state {
	key, _ := binary.Append([]byte{byte(previousKind)}, binary.LittleEndian, pcs)
	s := d.statesByKey[string(key)]
	if s == nil {
		if len(d.statesByKey) == maxStateCount {
			d.resetStates()
		}
		s = &state{pcs: pcs, previousKind: previousKind}
		d.statesByKey[string(key)] = s
	}
	return s
}

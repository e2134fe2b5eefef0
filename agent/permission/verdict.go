package permission

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"gantry/agent/permission/shellanalysis"
	"gantry/config"
	"gantry/tools/toolcall"
)

func (e *evaluator) computeVerdict() Verdict {
	if e.Mode == config.ModePlan {
		if i := slices.IndexFunc(e.requirements, func(req requirement) bool { return req.level >= levelEditProject }); i >= 0 {
			e.denyCall(e.requirements[i].Span, planModeReason+e.describePlanViolation(e.requirements[i]))
		}
	}
	if e.denialReason != "" {
		return Verdict{Decision: Denied, Reason: e.denialReason, ApprovalSpans: mergeSpans([]shellanalysis.Span{e.denialSpan})}
	}
	if e.Mode == config.ModeAuto && e.intent.Effect == toolcall.EffectCommand {
		return e.computeAutoVerdict()
	}
	return e.buildVerdict(e.listUnmetRequirements(false))
}

func (e *evaluator) describePlanViolation(req requirement) string {
	if e.intent.Effect != toolcall.EffectCommand {
		return " Describe the change instead."
	}
	return fmt.Sprintf(" `%s` is not a read-only command.", abbreviateText(e.intent.Command[req.Span[0]:req.Span[1]]))
}

// computeAutoVerdict returns auto mode's verdict on a command. It is sandboxed
// unless it only edits the project, or is approved to run outside the sandbox.
func (e *evaluator) computeAutoVerdict() Verdict {
	if !slices.ContainsFunc(e.requirements, func(req requirement) bool {
		return req.level != levelEditProject || req.alwaysAsk || req.mayEvadeDenyRule
	}) {
		return Verdict{Decision: Allowed}
	}
	unmetUnsandboxedRequirements := e.listUnmetRequirements(false)
	if e.intent.IsUnsandboxed {
		return e.buildVerdict(unmetUnsandboxedRequirements).withUnsandboxedReason("The model asks to run it outside the sandbox.")
	}
	unmetSandboxedRequirements := e.listUnmetRequirements(true)
	if slices.ContainsFunc(e.requirements, func(req requirement) bool {
		return req.needsHostAccess && (len(unmetSandboxedRequirements) > 0 || e.isCoveredByRules(e.AllowRules, &req, true))
	}) {
		return e.buildVerdict(unmetUnsandboxedRequirements).withUnsandboxedReason("It cannot work in the sandbox, so it runs unsandboxed.")
	}
	if e.CheckSandbox == nil || e.CheckSandbox() != nil {
		return e.buildVerdict(unmetUnsandboxedRequirements).withPromptDetail("There is no working sandbox, so auto mode behaves like edit mode.")
	}
	verdict := e.buildVerdict(unmetSandboxedRequirements)
	verdict.IsSandboxed = true
	return verdict.withPromptDetail("It runs in the sandbox.")
}

// withPromptDetail appends sentence to the reason if v needs approval.
func (v Verdict) withPromptDetail(sentence string) Verdict {
	if v.Decision == NeedsApproval {
		v.Reason += " " + sentence
	}
	return v
}

// withUnsandboxedReason returns v with the reason that it is not sandboxed.
func (v Verdict) withUnsandboxedReason(reason string) Verdict {
	if v.Decision == Allowed {
		v.Reason = "A rule allows it to run outside the sandbox."
	}
	return v.withPromptDetail(reason)
}

// listUnmetRequirements returns the requirements that neither the mode nor a
// rule grants, starting with those that always need approval.
func (e *evaluator) listUnmetRequirements(isSandboxed bool) []*requirement {
	var mandatoryRequirements, ordinaryRequirements []*requirement
	for i := range e.requirements {
		switch req := &e.requirements[i]; {
		case e.isGrantedByMode(req, isSandboxed) || e.isCoveredByRules(e.AllowRules, req, false):
		case req.alwaysAsk || req.mayEvadeDenyRule:
			mandatoryRequirements = append(mandatoryRequirements, req)
		default:
			ordinaryRequirements = append(ordinaryRequirements, req)
		}
	}
	return append(mandatoryRequirements, ordinaryRequirements...)
}

func (e *evaluator) isGrantedByMode(req *requirement, isSandboxed bool) bool {
	switch {
	case req.mayEvadeDenyRule:
		return false
	case e.Mode == config.ModeYolo:
		return true
	case req.alwaysAsk:
		return isSandboxed && req.isSandboxSafe
	case req.level == levelEditProject:
		return e.Mode == config.ModeEdit || e.Mode == config.ModeAuto
	}
	return isSandboxed && req.level != levelWriteOutside
}

// isCoveredByRules reports whether one of rules covers req. If requiresPattern
// is set, it ignores rules that cover an entire tool.
func (e *evaluator) isCoveredByRules(rules []Rule, req *requirement, requiresPattern bool) bool {
	for i := range rules {
		switch rule := &rules[i]; {
		case requiresPattern && rule.coversEverything():
		case e.appliesToCommand(rule):
			if e.coversCommand(rule, req) {
				return true
			}
		case req.realPath != "" && e.appliesToAccess(rule, req.access) && e.coversFile(rule, req):
			return true
		}
	}
	return false
}

func (e *evaluator) buildVerdict(unmetRequirements []*requirement) Verdict {
	if len(unmetRequirements) == 0 {
		return Verdict{Decision: Allowed}
	}
	var reasons []string
	spans := make([]shellanalysis.Span, len(unmetRequirements))
	for i, req := range unmetRequirements {
		spans[i] = req.Span
		// Skip a reason similar to the first; ApprovalSpans still marks its span.
		hasNewReason := i == 0 || req.Span != unmetRequirements[0].Span && (unmetRequirements[0].alwaysAsk || req.level != unmetRequirements[0].level)
		if hasNewReason && len(reasons) < 2 && !slices.Contains(reasons, req.reason) {
			reasons = append(reasons, req.reason)
		}
	}
	return Verdict{Reason: strings.Join(reasons, " "), ApprovalSpans: mergeSpans(spans), SuggestedRules: e.suggestRules(unmetRequirements)}
}

// mergeSpans sorts spans, drops empty ones, and joins those that touch.
func mergeSpans(spans []shellanalysis.Span) []shellanalysis.Span {
	slices.SortFunc(spans, func(a, b shellanalysis.Span) int { return cmp.Compare(a[0], b[0]) })
	var mergedSpans []shellanalysis.Span
	for _, span := range spans {
		switch lastIndex := len(mergedSpans) - 1; {
		case span[0] >= span[1]:
		case lastIndex >= 0 && span[0] <= mergedSpans[lastIndex][1]:
			mergedSpans[lastIndex][1] = max(mergedSpans[lastIndex][1], span[1])
		default:
			mergedSpans = append(mergedSpans, span)
		}
	}
	return mergedSpans
}

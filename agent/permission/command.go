package permission

import (
	"cmp"
	"fmt"
	"strings"

	"gantry/agent/permission/shellanalysis"
	"gantry/config"
	"gantry/tools/fspath"
)

func (e *evaluator) addCommandRequirements() {
	script, dir := e.intent.Command, cmp.Or(e.intent.Dir, e.Root)
	if len(script) > shellanalysis.MaxScriptBytes {
		e.denyCall(shellanalysis.Span{}, fmt.Sprintf("The command is longer than %d KiB. Write long text with write_file.", shellanalysis.MaxScriptBytes>>10))
		return
	}
	e.applyTextDenyRules(script)
	if !fspath.IsWithin(dir, e.Root) {
		e.addAccessRequirement(shellanalysis.ResolvedPath{LexicalPath: dir, RealPath: e.ResolveSymlinks(dir)}, shellanalysis.AccessList, requirement{Span: shellanalysis.Span{0, len(script)}})
	}
	isYolo := e.Mode == config.ModeYolo
	for origin, effect := range shellanalysis.Analyze(script, shellanalysis.Config{
		FileSystem: e.FileSystem, Dir: dir, RepositoryRoot: e.Root, Home: e.Home,
		// Skip the analysis, and its file system access, that cannot change the verdict.
		SkipInvocations:   !e.hasCommandDenyRule(),
		SkipIndirectReads: isYolo && !e.hasFileDenyRule(shellanalysis.AccessRead),
		SkipPaths:         isYolo && len(e.DenyRules) == 0,
	}) {
		e.addEffectRequirements(effect, requirement{EffectOrigin: origin})
		if e.denialReason != "" {
			return
		}
	}
}

// addEffectRequirements adds effect's requirements, using req as a template.
func (e *evaluator) addEffectRequirements(effect shellanalysis.Effect, req requirement) {
	switch effect := effect.(type) {
	case shellanalysis.Invocation:
		e.applyCommandDenyRules(e.expandInvocation(effect), req)
	case shellanalysis.ReadOnlyCall:
		req.reason = strictModeReason
		e.addRequirement(req)
	case shellanalysis.ProgramCall:
		e.addProgramRequirements(effect, req)
	case shellanalysis.FileAccess:
		if len(effect.Paths) == 0 {
			e.addUnknownPathRequirement(effect.Access, req)
		}
		req.keywords = effect.PathWords
		for _, path := range effect.Paths {
			e.addAccessRequirement(path, effect.Access, req)
		}
	case shellanalysis.TreeRead:
		e.addTreeRequirements(effect, req)
	case shellanalysis.GitRead:
		e.addGitRequirements(effect, req)
	case shellanalysis.ShellOperation:
		req.level, req.reason = levelRunProgram, effect.Description
		req.alwaysAsk, req.dependsOnInput = effect.IsOpaque, effect.IsOpaque
		req.mayEvadeDenyRule = effect.IsOpaque && e.hasCommandDenyRule()
		e.addRequirement(req)
	case shellanalysis.CriticalErasure:
		e.denyCall(req.Span, describeCriticalErasure(effect))
	default: // LimitExceeded, or an unhandled effect type, which must be denied too
		e.denyCall(req.Span, "The command is too long or too deeply nested to analyze. Split it, or put it in a script.")
	}
}

func describeCriticalErasure(erasure shellanalysis.CriticalErasure) string {
	switch {
	case erasure.IsDisk:
		return "Overwriting a disk is denied in every mode."
	case erasure.IsConditional:
		return "With an empty variable this would delete / or the home directory. Write ${NAME:?}, or give the path."
	}
	return "Deleting / or the home directory is denied in every mode."
}

// addProgramRequirements adds the requirement to run call, and one for each
// secret, protected or denied file in its arguments.
func (e *evaluator) addProgramRequirements(call shellanalysis.ProgramCall, req requirement) {
	needsHostAccess := call.NeedsHostAccess
	for _, target := range call.Targets {
		needsHostAccess = e.addTargetRequirements(target, call.BaseName == "rm", req) || needsHostAccess
	}
	for _, operand := range call.Operands {
		for _, path := range operand.Paths {
			isSecret := e.isSecretTarget(path)
			if isSecret && operand.LooksLikePath || (isSecret || e.findDenyRule(path, shellanalysis.AccessRead) != nil) && e.Exists(path.RealPath) {
				e.addAccessRequirement(path, shellanalysis.AccessRead, requirement{EffectOrigin: req.EffectOrigin, keywords: []string{operand.Text}})
			}
		}
	}
	req.level, req.reason = levelRunProgram, describeProgramCall(call, req.Forms[0].Words)
	req.alwaysAsk, req.keywords = call.Hazard.PathWords != nil, call.Hazard.PathWords
	req.isSandboxSafe = call.Hazard.IsSuspected
	req.needsHostAccess, req.dependsOnInput = needsHostAccess, call.DependsOnInput
	e.addRequirement(req)
}

// addTargetRequirements adds a write requirement if target is secret, protected
// or denied. It reports whether target is outside both the project and /tmp.
func (e *evaluator) addTargetRequirements(target shellanalysis.Operand, isRemoval bool, req requirement) (needsHostAccess bool) {
	if len(target.Paths) == 0 && e.hasFileDenyRule(shellanalysis.AccessWrite) {
		e.addUnknownPathRequirement(shellanalysis.AccessWrite, req)
	}
	req.keywords = []string{target.Text}
	for _, path := range target.Paths {
		if isRemoval {
			e.denyAncestorRemoval(path.RealPath, req.Span)
		}
		if e.findDenyRule(path, shellanalysis.AccessWrite) != nil || e.isProtectedPath(path.LexicalPath) || e.isProtectedPath(path.RealPath) || e.isSecretTarget(path) {
			e.addAccessRequirement(path, shellanalysis.AccessWrite, req)
		}
		needsHostAccess = needsHostAccess || !fspath.IsWithin(path.RealPath, e.Root) && !isTemporaryPath(path.RealPath)
	}
	return needsHostAccess
}

func describeProgramCall(call shellanalysis.ProgramCall, words []shellanalysis.Word) string {
	if call.Hazard.PathWords != nil {
		subject := abbreviateText(strings.Join(call.Hazard.PathWords, " "))
		if call.BaseName == "git" {
			subject = "git " + subject
		}
		return fmt.Sprintf("%s %s, so it always requires approval.", subject, call.Hazard.Description)
	}
	if call.IsUsuallyReadOnly {
		return fmt.Sprintf("With these arguments, %s may do more than read.", call.Name)
	}
	subject := "this " + abbreviateText(words[0].Text) + " command"
	if prefixWordCount := shellanalysis.CountPrefixWords(words); prefixWordCount > 0 {
		subject = abbreviateText(shellanalysis.JoinWords(words[:prefixWordCount]).Text)
	}
	return "No rule covers " + subject + ", which would run unsandboxed."
}

// Package permission decides whether a tool call is allowed, needs approval or
// is denied.
//
// A call is converted to requirements: one for each program that it starts and
// each path that it accesses, which package shellanalysis reports for a
// command. It is allowed only if the mode or a rule grants all of them. The
// call is never executed; system state is read through Policy's functions.
package permission

import (
	"cmp"
	"fmt"
	"io/fs"
	"net/url"
	"slices"
	"strings"

	"gantry/agent/permission/shellanalysis"
	"gantry/config"
	"gantry/tools"
	"gantry/tools/fspath"
	"gantry/tools/textfmt"
	"gantry/tools/toolcall"
)

// Policy contains all inputs of a decision. Its paths are absolute.
type Policy struct {
	Mode                  config.Mode
	AllowRules, DenyRules []Rule
	// Root is the project root, without symlinks.
	Root, Home string
	// ReadableDirs are outside the project, but are read like project files.
	ReadableDirs []string
	// PrivateDirs contain gantry's API keys and state. Reads outside ReadableDirs and
	// all writes need approval. A project inside one of them is exempt.
	PrivateDirs []string

	// CheckSandbox returns nil if the sandbox works. It is called only in auto
	// mode, for a command that needs it. If it is nil, there is no sandbox.
	CheckSandbox func() error
	// IsGitConfigSafe reports whether the repository at dir is trusted or
	// configures no program. If it is nil, no git command is read-only.
	IsGitConfigSafe func(dir string) bool
	// RunGit runs git, with a timeout, at the root of dir's repository, to list the
	// files that a command like `git diff` prints. An error must include git's
	// message. If RunGit is nil, such a command is not read-only.
	RunGit func(dir string, args ...string) (string, error)

	// IsGitControl reports whether path, such as a hook, determines what git runs.
	// Writing such a path always needs approval. If it is nil, only .git counts.
	IsGitControl func(path string) bool

	shellanalysis.FileSystem
	// WalkDir traverses a tree, for `grep -r`. It defaults to filepath.WalkDir.
	WalkDir func(root string, visit fs.WalkDirFunc) error
}

// Decision is the outcome of evaluating a call. The zero value needs approval.
type Decision int

const (
	NeedsApproval Decision = iota
	Allowed
	Denied
)

func (d Decision) String() string { return [...]string{"ask", "allow", "deny"}[d] }

// Verdict is a decision with its explanation for the user and the model.
type Verdict struct {
	Decision Decision
	// Reason is one or two sentences. An allowed call has one only if a rule makes
	// it run unsandboxed, which must be shown to the user.
	Reason string
	// ApprovalSpans are sorted, disjoint byte ranges of Intent.Command.
	ApprovalSpans [][2]int
	// SuggestedRules are the narrowest useful rules that together allow the call.
	SuggestedRules []string
	// IsSandboxed requires the command to run in the sandbox, even after approval.
	IsSandboxed bool
}

// privilegeLevel classifies a requirement, and determines which modes grant it.
type privilegeLevel int

const (
	levelReadProject privilegeLevel = iota
	levelReadOutside
	levelEditProject
	levelRunProgram
	levelWriteOutside
)

// requirement is one operation of a call that needs permission. A command rule
// can cover it by its Forms, and a file rule by its realPath.
type requirement struct {
	shellanalysis.EffectOrigin
	level    privilegeLevel
	reason   string
	realPath string
	access   shellanalysis.Access

	// alwaysAsk limits coverage to exact rules and rules that contain all keywords.
	alwaysAsk        bool
	keywords         []string
	isSandboxSafe    bool // if true, alwaysAsk does not apply to a sandboxed command
	mayEvadeDenyRule bool // a deny rule might match at run time, so every mode requires approval
	needsHostAccess  bool // the operation cannot work in the sandbox
	dependsOnInput   bool // the words do not determine the effect, so a suggested rule is the entire script
}

// evaluator collects the requirements of one call and computes its verdict.
type evaluator struct {
	Policy
	intent       toolcall.Intent
	tool         toolcall.Metadata
	requirements []requirement

	denialReason string // empty unless the call is denied
	denialSpan   shellanalysis.Span

	scannedEntryCount int             // directory entries that scanTree has visited
	exactPattern      string          // cached result of getExactCommandPattern
	isGitSafeByDir    map[string]bool // cached results of isGitSafe, by directory
}

// Decide evaluates intent against policy.
func Decide(intent toolcall.Intent, policy Policy) Verdict {
	for _, rule := range policy.DenyRules {
		if rule.pattern == "" && rule.matchesTool(intent.Tool) {
			return Verdict{Decision: Denied, Reason: formatDenial(rule)}
		}
	}
	e := &evaluator{Policy: policy, intent: intent, isGitSafeByDir: map[string]bool{}}
	e.tool, _ = tools.LookupMetadata(intent.Tool)
	switch intent.Effect {
	case toolcall.EffectNone:
		return Verdict{Decision: Allowed}
	case toolcall.EffectRead, toolcall.EffectWrite:
		e.addFileRequirements()
	case toolcall.EffectCommand:
		e.addCommandRequirements()
	case toolcall.EffectWeb:
		return e.decideWebRequest()
	default:
		return e.decideExternalTool()
	}
	return e.computeVerdict()
}

func formatDenial(rule Rule) string {
	return fmt.Sprintf("The rule %s denies this.", abbreviateText(rule.String()))
}

const planModeReason = "Plan mode is read-only."

func (e *evaluator) addFileRequirements() {
	access := shellanalysis.AccessRead
	switch {
	case e.intent.Effect == toolcall.EffectWrite:
		access = shellanalysis.AccessWrite
	case e.intent.Tool == listToolName:
		access = shellanalysis.AccessList
	}
	paths := e.intent.Paths
	if len(paths) == 0 {
		paths = []string{e.Root}
	}
	for _, path := range paths {
		resolvedPath := shellanalysis.ResolvedPath{LexicalPath: cmp.Or(e.intent.UnresolvedPath, path), RealPath: e.ResolveSymlinks(path)}
		e.addAccessRequirement(resolvedPath, access, requirement{})
	}
}

func (e *evaluator) decideWebRequest() Verdict {
	verdict := Verdict{Reason: "No rule covers searches, which send the query to a remote server.", SuggestedRules: []string{e.intent.Tool}}
	var host, port string
	if e.tool.RuleFamily == toolcall.FamilyWeb {
		parsedURL, err := url.Parse(e.intent.URL)
		if err != nil || parsedURL.Hostname() == "" {
			return Verdict{Decision: Denied, Reason: "The URL has no host. Use an absolute URL that starts with https://."}
		}
		host, port = strings.TrimSuffix(strings.ToLower(parsedURL.Hostname()), "."), parsedURL.Port()
		verdict.Reason = fmt.Sprintf("No rule covers %s, and a URL can send data to it.", abbreviateText(host))
		verdict.SuggestedRules = []string{Rule{tool: e.intent.Tool, pattern: fspath.EscapeGlob(host)}.String()}
	}
	matchesRule := func(rule Rule) bool {
		return rule.tool == e.intent.Tool && (rule.pattern == "" || rule.matchesHost(host, port))
	}
	matchesDenyRule := func(rule Rule) bool {
		return matchesRule(rule) || rule.tool == e.intent.Tool && rule.matchesHost(strings.TrimPrefix(host, "www."), port)
	}
	if i := slices.IndexFunc(e.DenyRules, matchesDenyRule); i >= 0 {
		return Verdict{Decision: Denied, Reason: formatDenial(e.DenyRules[i])}
	}
	if e.Mode == config.ModeYolo || slices.ContainsFunc(e.AllowRules, matchesRule) {
		return Verdict{Decision: Allowed}
	}
	return verdict
}

func (e *evaluator) decideExternalTool() Verdict {
	switch {
	case e.Mode == config.ModePlan && !e.intent.IsReadOnly:
		return Verdict{Decision: Denied, Reason: planModeReason + " This tool is not declared read-only."}
	case e.Mode == config.ModeYolo, slices.ContainsFunc(e.AllowRules, func(rule Rule) bool { return rule.matchesTool(e.intent.Tool) }):
		return Verdict{Decision: Allowed}
	}
	return Verdict{Reason: "No rule covers this tool, and its server runs outside the sandbox.", SuggestedRules: []string{e.intent.Tool}}
}

func (e *evaluator) addRequirement(req requirement) {
	// A rule for a launcher also covers the ordinary programs that it starts.
	isCoveredByLauncher := req.InLauncher && !req.IsRedirect
	if req.alwaysAsk || req.mayEvadeDenyRule || !isCoveredByLauncher && (req.level > levelReadProject || e.Mode == config.ModeStrict) {
		e.requirements = append(e.requirements, req)
	}
}

// denyCall denies the call. Only the first reason is kept.
func (e *evaluator) denyCall(span shellanalysis.Span, reason string) {
	if e.denialReason == "" {
		e.denialReason, e.denialSpan = reason, span
	}
}

func abbreviateText(text string) string { return textfmt.TruncateToFirstLine(text, 80) }

func isOneOf(text string, choices ...string) bool { return slices.Contains(choices, text) }

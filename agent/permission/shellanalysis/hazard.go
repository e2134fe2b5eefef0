package shellanalysis

import (
	"path/filepath"
	"slices"
	"strings"

	"gantry/tools/fspath"
)

// Hazard describes a destructive or irreversible effect. It is zero for none.
type Hazard struct {
	// PathWords are the words that select the effect, such as rm or --force.
	PathWords   []string
	Description string
	// IsSuspected marks a hazard inferred from an unknown word or a possible alias.
	IsSuspected bool
}

const (
	dataLossHazard        = "destroys data"
	remoteEffectHazard    = "modifies remote state"
	unknownArgumentHazard = "has an argument that is not known before execution"
)

func findHazard(call simpleCommand) Hazard {
	name, args := call.getProgramName(), call.args[1:]
	newHazard := func(description string, extraKeywords ...string) Hazard {
		return Hazard{PathWords: append([]string{name}, extraKeywords...), Description: description}
	}
	switch baseName := call.getBaseName(); {
	case isOneOf(baseName, "rm", "del", "erase", "rd", "unlink", "rimraf", "shred", "srm", "dd", "truncate", "dropdb"), isDiskTool(baseName):
		return newHazard(dataLossHazard)
	case isOneOf(baseName, "sudo", "doas", "su", "pkexec"):
		return newHazard("runs as another user")
	case isOneOf(baseName, "pkill", "killall", "shutdown", "reboot", "halt", "poweroff"):
		return newHazard("terminates other processes")
	case baseName == "crontab" && FindFlag(args, "-l") == "":
		return newHazard("replaces scheduled jobs")
	case baseName == "find" && slices.Contains(args, NewLiteral("-delete")):
		return newHazard(dataLossHazard, "-delete")
	case baseName == "find" && hasUnknownWord(args):
		return Hazard{PathWords: []string{name, unknownMarker}, Description: unknownArgumentHazard, IsSuspected: true}
	case isOneOf(baseName, "chmod", "chown", "chgrp") && FindFlag(args, "-R", "--recursive") != "":
		return newHazard("changes files recursively", FindFlag(args, "-R", "--recursive"))
	case isOneOf(baseName, "fd", "fdfind") && FindFlag(args, "-x", "-X", "--exec", "--exec-batch") != "":
		return newHazard("runs a command for each file", FindFlag(args, "-x", "-X", "--exec", "--exec-batch"))
	case baseName == "parallel":
		return newHazard("runs commands that cannot be analyzed")
	case baseName == "rsync":
		isDeletionFlag := func(word Word) bool {
			return strings.HasPrefix(word.Text, "--del") || word.Text == "--remove-source-files"
		}
		if i := slices.IndexFunc(args, isDeletionFlag); i >= 0 {
			return newHazard(dataLossHazard, args[i].Text)
		}
	case baseName == "gh" && getFirstText(args) == "api":
		if flag := FindFlag(args, "-X", "-f", "-F", "--method", "--field", "--raw-field", "--input"); flag != "" {
			return newHazard(remoteEffectHazard, "api", flag)
		}
	case isOneOf(baseName, "docker", "podman", "docker-compose") && slices.Contains(args, NewLiteral("down")) && FindFlag(args, "-v", "--volumes") != "":
		return newHazard(dataLossHazard, "down", FindFlag(args, "-v", "--volumes"))
	}
	subcommands := listHazardousSubcommands(call.getBaseName())
	if subcommands == nil {
		return Hazard{}
	}
	operands := RemoveFlags(args)
	if len(operands) > 0 && !operands[0].IsKnown {
		return Hazard{PathWords: []string{name, unknownMarker}, Description: unknownArgumentHazard, IsSuspected: true}
	}
	// The subcommand may follow a resource name or option values.
	for _, operand := range operands[:min(4, len(operands))] {
		if slices.Contains(subcommands, operand.Text) {
			return newHazard("publishes or destroys", operand.Text)
		}
	}
	return Hazard{}
}

func listHazardousSubcommands(program string) []string {
	switch program {
	case "npm", "pnpm", "yarn", "bun", "deno", "cargo", "poetry", "uv", "hatch", "flit", "pdm", "twine", "gem", "dotnet", "gradle", "gradlew", "mvn", "mvnw":
		return []string{"publish", "unpublish", "deprecate", "yank", "upload", "push", "deploy"}
	case "docker", "podman", "docker-compose":
		return []string{"push", "rm", "rmi", "prune"}
	case "gh", "glab":
		return []string{"create", "merge", "close", "delete", "edit", "comment", "review", "upload", "archive", "rename", "set", "token"}
	case "kubectl", "helm":
		return []string{"apply", "create", "delete", "drain", "patch", "replace", "scale", "install", "uninstall", "upgrade", "rollback"}
	case "terraform", "tofu", "pulumi", "cdk":
		return []string{"apply", "destroy", "up", "deploy", "rm"}
	case "aws", "gcloud", "gsutil", "az", "fly", "flyctl", "vercel", "netlify", "firebase", "wrangler", "heroku":
		return []string{"rm", "rb", "sync", "delete", "destroy", "deploy", "publish", "terminate-instances", "delete-stack", "delete-bucket"}
	case "redis-cli":
		return []string{"flushall", "flushdb", "FLUSHALL", "FLUSHDB"}
	case "hg", "svn", "jj":
		return []string{"commit", "push", "revert", "purge", "restore", "abandon"}
	}
	return nil
}

// needsHostAccess reports whether call uses the network, host sockets or PIDs.
func needsHostAccess(call simpleCommand) bool {
	baseName := call.getBaseName()
	if isOneOf(baseName, "curl", "wget", "ssh", "scp", "sftp", "rsync", "nc", "ping", "dig", "gh", "glab", "docker", "docker-compose", "podman",
		"kubectl", "helm", "terraform", "tofu", "pulumi", "cdk", "aws", "gcloud", "gsutil", "az", "fly", "flyctl", "vercel", "netlify",
		"firebase", "wrangler", "heroku", "psql", "mysql", "redis-cli", "dropdb", "sudo", "doas", "su", "pkexec", "kill", "pkill", "killall",
		"systemctl", "crontab", "shutdown", "reboot", "halt", "poweroff", "apt", "apt-get", "brew", "uvx", "hg", "svn", "jj") {
		return true
	}
	subcommands := listHazardousSubcommands(baseName)
	if subcommands == nil && !isOneOf(baseName, "go", "pip", "pip3", "pipx", "bundle", "composer", "conda", "rustup") {
		return false
	}
	operands := RemoveFlags(call.args[1:])
	return slices.ContainsFunc(operands[:min(2, len(operands))], func(word Word) bool {
		return slices.Contains(subcommands, word.Text) ||
			isOneOf(word.Text, "install", "i", "ci", "add", "get", "update", "upgrade", "fetch", "download", "tidy", "sync", "lock", "require", "restore", "audit", "outdated", "view")
	})
}

func isDiskTool(name string) bool {
	return hasAnyPrefix(name, "mkfs", "newfs") ||
		isOneOf(name, "mke2fs", "mkswap", "wipefs", "blkdiscard", "fdisk", "sfdisk", "sgdisk", "parted", "diskutil")
}

// detectCriticalErasure reports a call that would erase /, the home directory or a disk.
func (a *analyzer) detectCriticalErasure(call simpleCommand) {
	args := call.args[1:]
	switch baseName := call.getBaseName(); {
	case baseName == "rm" && FindFlag(args, "-r", "-R", "--recursive") != "", baseName == "rimraf":
		a.detectRootDeletion(RemoveFlags(args), call.scope)
	case baseName == "find":
		findCall := parseFind(args)
		isRemoval := func(command []Word) bool {
			return isOneOf(filepath.Base(getFirstText(command)), "rm", "shred", "unlink")
		}
		if !findCall.hasFilter && (slices.ContainsFunc(findCall.commands, isRemoval) || slices.Contains(args, NewLiteral("-delete"))) {
			a.detectRootDeletion(findCall.roots, call.scope)
		}
	case baseName == "diskutil":
		if isOneOf(strings.ToLower(getFirstText(args)), "erasedisk", "zerodisk", "randomdisk", "secureerase", "partitiondisk") {
			a.reportEffect(EffectOrigin{Span: call.span}, CriticalErasure{IsDisk: true})
		}
	case isOneOf(baseName, "fdisk", "sfdisk", "sgdisk", "parted") && FindFlag(args, "-Z", "-z", "--zap-all", "--delete") == "" && !slices.Contains(args, NewLiteral("mklabel")):
	case baseName == "shred", isDiskTool(baseName):
		a.detectDiskOverwrite(args, call.scope)
	default:
		a.detectDiskOverwrite(listWriteTargets(call), call.scope)
	}
}

func (a *analyzer) detectRootDeletion(roots []Word, scope scope) {
	realHome := a.ResolveSymlinks(a.Home)
	containsHome := func(path string) bool {
		return path == "/" || fspath.IsWithinFold(a.Home, path) || fspath.IsWithinFold(realHome, path)
	}
	for _, root := range RestoreGlobs(roots) {
		text := root.Text
		if dir, name := filepath.Split(text); isOneOf(name, "*", "**", ".*") {
			text = dir + "."
		}
		if text == "" || !root.IsKnown && !filepath.IsAbs(text) {
			continue
		}
		for _, resolvedPath := range a.resolvePaths(NewLiteral(text), scope) {
			// Without a trailing slash, a symlink is removed instead of followed.
			followsLink := strings.HasSuffix(text, "/") || strings.HasSuffix(text, ".")
			if containsHome(resolvedPath.LexicalPath) || followsLink && containsHome(resolvedPath.RealPath) {
				a.reportEffect(EffectOrigin{Span: scope.span}, CriticalErasure{IsConditional: !root.IsKnown})
			}
		}
	}
}

func (a *analyzer) detectDiskOverwrite(targets []Word, scope scope) {
	isDisk := func(path ResolvedPath) bool { return isDiskDevice(path.LexicalPath) || isDiskDevice(path.RealPath) }
	for _, target := range targets {
		if !isStreamDevice(target.Text) && slices.ContainsFunc(a.resolvePaths(target, scope), isDisk) {
			a.reportEffect(EffectOrigin{Span: scope.span}, CriticalErasure{IsDisk: true})
		}
	}
}

func isDiskDevice(path string) bool {
	device, ok := strings.CutPrefix(path, "/dev/")
	return ok && hasAnyPrefix(device, "sd", "hd", "vd", "xvd", "nvme", "mmcblk", "md", "dm-", "mapper/", "disk", "rdisk", "root")
}

package sandbox

import (
	"fmt"
	"path/filepath"
	"strings"
)

// This file has no build constraint, so that the macOS profile is tested on Linux.

// seatbeltBase allows execution and path resolution. It allows no socket, since
// the loopback interface is the host's, and no service but the lookups of user
// names and per-user directories. Java reads kern.grade_cputype with a call that
// Seatbelt classifies as a write.
const seatbeltBase = `(version 1)
(deny default)
(allow process-exec process-fork sysctl-read file-read-metadata file-map-executable ipc-posix-sem ipc-posix-shm pseudo-tty)
(allow signal (target same-sandbox))
(allow process-info* (target same-sandbox))
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
(allow sysctl-write (sysctl-name "kern.grade_cputype"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo") (global-name "com.apple.bsd.dirhelper"))
(allow file-read-data (literal "/"))
`

// seatbeltDevices must come after the path rules, which make /dev read-only. Only a
// terminal that the command created has the com.apple.sandbox.pty extension, so the
// user's terminals remain inaccessible.
// file-read-data is repeated because a rule for it takes precedence over one for file-read*.
const seatbeltDevices = `(allow file-write-data (literal "/dev/null") (literal "/dev/zero") (subpath "/dev/fd"))
(deny file-read* file-read-data (regex #"^/dev/ttys"))
(allow file-read* file-read-data file-write* file-ioctl (literal "/dev/ptmx"))
(allow file-read* file-read-data file-write* file-ioctl (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))
`

// seatbeltNetwork adds connections by IP, and the services that resolve names and verify certificates.
const seatbeltNetwork = `(allow system-socket)
(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow mach-lookup (global-name "com.apple.trustd.agent") (global-name "com.apple.networkd")
  (global-name "com.apple.SystemConfiguration.configd") (global-name "com.apple.SystemConfiguration.DNSConfiguration"))
`

// seatbeltCommand contains what sandbox-exec needs to run one command.
type seatbeltCommand struct {
	profile    string   // Seatbelt source text, in which the last matching rule applies
	parameters []string // -D arguments, which define the profile's paths without quoting
	env        []string // variables to append to the result of policy.buildEnv
}

// getUserDirSuffix returns the name of the sandbox's own directory inside each of
// macOS's per-user directories, which Java and the xcrun shims of git, make and cc
// use instead of $TMPDIR. The per-user directories remain inaccessible: they contain other programs'
// files, and the cache from which an unsandboxed xcrun reads the path to execute.
func (p *policy) getUserDirSuffix() string { return filepath.Base(p.privateDir) }

// buildSeatbeltCommand translates rules into a Seatbelt profile. userDirs are the real
// paths of the per-user temporary and cache directories.
func (p *policy) buildSeatbeltCommand(rules ruleSet, userDirs []string, hasNetwork bool) seatbeltCommand {
	effectiveRules := append(rules.listEffectiveRules(), rule{path: p.tmpDir, access: accessWritable})
	for _, dir := range userDirs {
		effectiveRules = append(effectiveRules, rule{path: filepath.Join(dir, p.getUserDirSuffix()), access: accessWritable})
	}
	var parameters []string
	var profile strings.Builder
	profile.WriteString(seatbeltBase)
	if hasNetwork {
		profile.WriteString(seatbeltNetwork)
	}
	for i, r := range effectiveRules {
		parameters = append(parameters, fmt.Sprintf("-DPATH%d=%s", i, r.path))
		pathFilter := fmt.Sprintf(`(subpath (param "PATH%d"))`, i)
		switch r.access {
		case accessSymlink: // following a link needs only its metadata
		case accessWritable:
			fmt.Fprintf(&profile, "(allow file-read-data file-read-xattr file-write* %s)\n", pathFilter)
		case accessReadOnly, accessFiltered: // a profile cannot substitute content
			fmt.Fprintf(&profile, "(allow file-read-data file-read-xattr %s)\n(deny file-write* %[1]s)\n", pathFilter)
		case accessAbsent, accessHidden:
			fmt.Fprintf(&profile, "(deny file-read-data file-read-xattr file-write* %s)\n", pathFilter)
		}
		// Rules match by path, so deny renaming an ancestor, which would bypass r.
		if r.access != accessWritable && p.isInProject(r.path) {
			fmt.Fprintf(&profile, "(deny file-write-unlink (path-ancestors (param \"PATH%d\")))\n", i)
		}
	}
	profile.WriteString(seatbeltDevices)
	env := []string{"TMPDIR=" + p.tmpDir, "DIRHELPER_USER_DIR_SUFFIX=" + p.getUserDirSuffix(), "xcrun_db=" + filepath.Join(p.tmpDir, "xcrun_db")}
	return seatbeltCommand{profile: profile.String(), parameters: parameters, env: env}
}

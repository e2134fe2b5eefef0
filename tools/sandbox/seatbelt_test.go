package sandbox

import (
	"slices"
	"strconv"
	"strings"
	"testing"
)

const testUserDir = "/private/var/folders/ab/cd/T"

// buildTestProfile returns the profile's lines, with the parameters substituted.
func buildTestProfile(t *testing.T, hasNetwork bool) (lines, env []string) {
	p := &policy{root: "/Users/me/app", privateDir: "/private/tmp/gantry-sandbox-1", tmpDir: "/private/tmp/gantry-sandbox-1/tmp"}
	rules := ruleSet{}
	rules.addRules(rule{path: "/dev", access: accessReadOnly}, rule{path: p.root, access: accessWritable}, rule{path: p.root + `/a").env`, access: accessHidden})
	command := p.buildSeatbeltCommand(rules, []string{testUserDir}, hasNetwork)
	profile := command.profile
	if strings.Contains(profile, p.root) || strings.Count(profile, "(") != strings.Count(profile, ")") {
		t.Fatalf("the profile contains an unquoted path or unbalanced parentheses:\n%s", profile)
	}
	for _, parameter := range command.parameters {
		name, path, _ := strings.Cut(strings.TrimPrefix(parameter, "-D"), "=")
		profile = strings.ReplaceAll(profile, `(param "`+name+`")`, strconv.Quote(path))
	}
	return strings.Split(profile, "\n"), command.env
}

func assertMatchingLines(t *testing.T, lines []string, fragment string, expected ...string) {
	t.Helper()
	actual := slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return !strings.Contains(line, fragment) })
	if !slices.Equal(actual, expected) {
		t.Errorf("the rules that contain %q are %q, expected %q", fragment, actual, expected)
	}
}

func TestSeatbeltAllowsOnlyPrivatePartOfUserTempDir(t *testing.T) {
	lines, env := buildTestProfile(t, false)
	assertMatchingLines(t, lines, "/var/folders", `(allow file-read-data file-read-xattr file-write* (subpath "`+testUserDir+`/gantry-sandbox-1"))`)
	for _, entry := range []string{"DIRHELPER_USER_DIR_SUFFIX=gantry-sandbox-1", "xcrun_db=/private/tmp/gantry-sandbox-1/tmp/xcrun_db"} {
		if !slices.Contains(env, entry) {
			t.Errorf("the environment %q lacks %s", env, entry)
		}
	}
}

func TestSeatbeltAllowsOnlyRequiredServices(t *testing.T) {
	lines, _ := buildTestProfile(t, false)
	assertMatchingLines(t, lines, "mach-lookup", `(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo") (global-name "com.apple.bsd.dirhelper"))`)
	assertMatchingLines(t, lines, "sysctl-write", `(allow sysctl-write (sysctl-name "kern.grade_cputype"))`)
	assertMatchingLines(t, lines, "network")
	lines, _ = buildTestProfile(t, true)
	assertMatchingLines(t, lines, "network-", `(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))`)
}

// The order matters, because the last matching rule applies.
func TestSeatbeltAllowsNewTerminalsButNotExistingOnes(t *testing.T) {
	lines, _ := buildTestProfile(t, false)
	assertMatchingLines(t, lines, "/dev",
		`(allow file-read-data file-read-xattr (subpath "/dev"))`,
		`(deny file-write* (subpath "/dev"))`,
		`(allow file-write-data (literal "/dev/null") (literal "/dev/zero") (subpath "/dev/fd"))`,
		`(deny file-read* file-read-data (regex #"^/dev/ttys"))`,
		`(allow file-read* file-read-data file-write* file-ioctl (literal "/dev/ptmx"))`,
		`(allow file-read* file-read-data file-write* file-ioctl (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))`)
}

func TestSeatbeltHidesSecretInsideProject(t *testing.T) {
	lines, _ := buildTestProfile(t, false)
	assertMatchingLines(t, lines, "/Users/me",
		`(allow file-read-data file-read-xattr file-write* (subpath "/Users/me/app"))`,
		`(deny file-read-data file-read-xattr file-write* (subpath "/Users/me/app/a\").env"))`,
		`(deny file-write-unlink (path-ancestors "/Users/me/app/a\").env"))`)
}

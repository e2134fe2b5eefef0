//go:build unix

package snapshot

import (
	"os"
	"syscall"
	"testing"
)

// dropPrivileges switches from root to the user nobody until t ends, so that
// permission bits are enforced. t must not be parallel.
func dropPrivileges(t *testing.T) {
	const nobodyUID = 65534
	if os.Geteuid() != 0 {
		return
	}
	if err := syscall.Seteuid(nobodyUID); err != nil {
		t.Skipf("cannot change the user ID: %v", err)
	}
	t.Cleanup(func() {
		if err := syscall.Seteuid(0); err != nil {
			t.Fatal(err)
		}
	})
}

func TestUnreadableDirectoryIsReported(t *testing.T) {
	dropPrivileges(t)
	for name, testCase := range map[string]struct {
		initialMode     os.FileMode
		applyChange     func(p *projectFixture)
		expectedContent string
	}{
		"becomes readable": {0, func(p *projectFixture) { p.assertNoError(os.Chmod(p.resolvePath("data"), 0o755)) }, "old"},
		"is deleted": {0, func(p *projectFixture) {
			p.assertNoError(os.Chmod(p.resolvePath("data"), 0o755))
			p.assertNoError(os.RemoveAll(p.resolvePath("data")))
		}, ""},
		"becomes unreadable": {0o755, func(p *projectFixture) {
			p.writeFiles("data/a", "new")
			p.assertNoError(os.Chmod(p.resolvePath("data"), 0o600))
		}, "new"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, "data/a", "old")
			p.assertNoError(os.Symlink("a", p.resolvePath("data/link")))
			p.assertNoError(os.Chmod(p.resolvePath("data"), testCase.initialMode))
			if warning := p.mustRecordCommand(func() { p.writeFiles("other", "1") }); warning != "" {
				t.Errorf("unexpected warning %q", warning)
			}
			assertContainsAll(t, p.mustRecordCommand(func() { testCase.applyChange(p) }), "cannot be read: data")
			if report := p.mustUndo(); !report.IsIncomplete || len(report.RemainingPaths) > 0 {
				t.Errorf("report: %+v", report)
			}
			p.assertFileContents("other", "", "data/a", testCase.expectedContent, "data/link", testCase.expectedContent)
		})
	}
}

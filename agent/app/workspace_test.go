package app

import "testing"

func TestRepeatedCloseReleasesServicesOnce(t *testing.T) {
	home := t.TempDir()
	workspace, err := Open(Options{Dir: t.TempDir(), Getenv: func(name string) string { return map[string]string{"HOME": home}[name] }})
	if err != nil {
		t.Fatal(err)
	}
	var sessions [2]*Session
	for i := range sessions {
		sessions[i], err = workspace.NewSession(t.Context(), SessionOptions{ShouldDeferModel: true})
		if err != nil {
			t.Fatal(err)
		}
		defer sessions[i].Close()
	}
	for range 2 {
		sessions[0].Close()
		workspace.Close()
	}
	if referenceCount := sessions[1].services.referenceCount.Load(); referenceCount != 1 {
		t.Errorf("reference count is %d with one open session, expected 1", referenceCount)
	}
}

package sandbox

import "testing"

func FuzzRemoveCredentials(f *testing.F) {
	f.Add("[a]\n\turl = https://me:pw@host/x\npassword = x\nindex-url=http://a@b\n")
	f.Fuzz(func(t *testing.T, text string) {
		filteredText := removeCredentials(text+"\npassword = private-content\n", false)
		if len(filteredText) > len(text)+1 {
			t.Errorf("removeCredentials(%q) kept the password: %q", text, filteredText)
		}
	})
}

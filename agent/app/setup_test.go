//go:build unix

package app

import (
	"maps"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"gantry/config"
)

func TestDotenvSyntaxVariants(t *testing.T) {
	for text, expected := range map[string]string{
		"KEY=a":                             "a",
		"export KEY = \"a\" # costs $5\r\n": "a",
		"KEY='a'\nKEY=b\n":                  "b",
		"broken-line \"\nKEY=a\n":           "a",
		"\xff\xfeK\x00E\x00Y\x00=\x00a\x00": "a",
		"# KEY=a\nMY_KEY=b\nX=KEY\n":        "",
		"KEY= # yours here\n":               "",
		"KEY=${OTHER:-}\n":                  "",
	} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, ".env"), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if actual := loadDotenvKeys(config.Project{Root: dir, Dir: dir}, []string{"KEY"}); actual["KEY"] != expected || len(actual) > 1 {
			t.Errorf("%q parsed to %v, expected %q", text, actual, expected)
		}
	}
}

func TestNonRegularDotenvIsIgnored(t *testing.T) {
	fifoRoot, directoryRoot := t.TempDir(), t.TempDir()
	if syscall.Mkfifo(filepath.Join(fifoRoot, ".env"), 0o600) != nil || os.Mkdir(filepath.Join(directoryRoot, ".env"), 0o700) != nil {
		t.Fatal("cannot create the FIFO and the directory")
	}
	if actual := loadDotenvKeys(config.Project{Root: fifoRoot, Dir: directoryRoot}, []string{"KEY"}); len(actual) > 0 {
		t.Error(actual)
	}
}

func FuzzParseDotenvKeys(f *testing.F) {
	f.Add("export KEY=\"a\\\"\" # b\nKEY: '\n")
	f.Fuzz(func(t *testing.T, text string) {
		keysByVariable := map[string]string{}
		parseDotenvKeys(text+"\nKEY=last\n", []string{"KEY"}, keysByVariable)
		if !maps.Equal(keysByVariable, map[string]string{"KEY": "last"}) {
			t.Error(keysByVariable)
		}
	})
}

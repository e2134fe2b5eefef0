package tools

import (
	"fmt"
	"strings"
	"testing"
)

func TestListSelectsByPathAndGlob(t *testing.T) {
	fixture := newToolFixture(t, ".gitignore", "out/\n*.log\n", "a.go", "", "src/b.go", "", "src/x/c.ts", "", "src/d.log", "", "out/e.go", "", "new\nline", "")
	for params, expected := range map[listParams]string{
		{}:                               ".gitignore\na.go\n\"new\\nline\"\nsrc/b.go\nsrc/x/c.ts\n",
		{Glob: "*.go"}:                   "a.go\nsrc/b.go\n",
		{Glob: "./src/**/*.{go,ts}"}:     "src/b.go\nsrc/x/c.ts\n",
		{Path: "src", Glob: "x/*"}:       "src/x/c.ts\n",
		{Path: "src", Glob: "src/x/*"}:   "src/x/c.ts\n",
		{Path: "src", Glob: "!*.ts"}:     "src/b.go\n",
		{Path: "out"}:                    "out/e.go\n",
		{Path: "src", Glob: "*.nothing"}: "No files.\n",
	} {
		names, _, _ := strings.Cut(fixture.mustCall(NewListFilesTool(), params).Text, "[Ignored")
		fixture.assertEqual(names, expected)
	}
	fixture.assertContains(fixture.mustCall(NewListFilesTool(), listParams{}).Text, "given as path: out, src/d.log]")
	fixture.assertCallFails(NewListFilesTool(), listParams{Glob: "[a"}, "malformed")
	fixture.assertCallFails(NewListFilesTool(), listParams{Path: "srcs"}, "Did you mean src?")
}

func TestLargeTreeIsSummarizedByDirectory(t *testing.T) {
	fixture := newToolFixture(t, "a/few/one", "", "a/few/two", "", "a/many.go", "", "z", "")
	for i := range 200 {
		fixture.writeFiles(fmt.Sprint("a/many/", i), "")
	}
	fixture.env.MaxResultBytes = 1000
	fixture.assertContains(fixture.mustCall(NewListFilesTool(), listParams{}).Text, "a/few/ (2 files)\na/many.go\na/many/ (200 files)\nz\n[204 files")
	fixture.assertContains(fixture.mustCall(NewListFilesTool(), listParams{Path: "a/many"}).Text, "a/many/0\na/many/1\n", "[200 files")
}

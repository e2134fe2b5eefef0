package tools

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"gantry/tools/toolcall"
)

func (f toolFixture) startPageServer(contentType, body string) downloadParams {
	return downloadParams{f.startServer(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		_, _ = io.WriteString(w, body)
	})}
}

func TestDownloadConvertsToText(t *testing.T) {
	fixture := newToolFixture(t)
	lateNonASCIIText := strings.Repeat("a", 2000) + "é"
	for _, testCase := range [][3]string{
		{"text/html", `<h1>Hi</h1><script>x()</script><img src="data:image/png;base64,AA"><pre>a < b</pre>`, "# Hi\n\n```\na < b\n```"},
		{"text/html", "<table><tr><th>a</th></tr><tr><td>1</td></tr></table>", "| a |\n|---|\n| 1 |"},
		{"text/html", "<meta charset=koi8-r><p>\xc4\xc1", "да"},
		{"text/plain; charset=iso-8859-1", "caf\xe9 <b>", "café <b>"},
		{"text/plain", "\xff\xfea\x00", "a"},
		{"application/json", lateNonASCIIText, lateNonASCIIText},
	} {
		fixture.assertEqual(fixture.mustCall(NewDownloadURLTool(), fixture.startPageServer(testCase[0], testCase[1])).Text, testCase[2])
	}
	pageParams := fixture.startPageServer("text/html", `<a href="next">on</a>`)
	fixture.assertEqual(fixture.mustCall(NewDownloadURLTool(), downloadParams{pageParams.URL + "/docs/first"}).Text, "[on]("+pageParams.URL+"/docs/next)")
	fixture.assertEqual(fixture.mustCall(NewDownloadURLTool(), fixture.startPageServer("image/png", pngHeader)).Images[0].MediaType, "image/png")
}

func TestDownloadErrors(t *testing.T) {
	fixture := newToolFixture(t, "f", "")
	fixture.assertCallFails(NewDownloadURLTool(), downloadParams{"file://" + fixture.resolvePath("f")}, "http://")
	fixture.assertCallFails(NewDownloadURLTool(), fixture.startPageServer("application/zip", "PK\x03\x04\x00"), "binary")
	fixture.assertCallFails(NewDownloadURLTool(), fixture.startPageServer("text/plain", strings.Repeat("a", 11<<20)), "exceeds 10 MB")
	fixture.assertCallFails(NewDownloadURLTool(), fixture.startPageServer("text/html", strings.Repeat("<div>", 10_000)), "cannot download")
	if result := fixture.mustCall(NewDownloadURLTool(), downloadParams{fixture.startServer(http.NotFound)}); !result.IsFailure || result.Summary != "404 Not Found" {
		t.Errorf("expected a failed result with status 404, got %+v", result)
	}
}

func TestOnlySameHostRedirectsAreFollowed(t *testing.T) {
	fixture := newToolFixture(t)
	otherURL := fixture.startServer(func(http.ResponseWriter, *http.Request) { t.Error("a cross-host redirect was followed") })
	serverURL := fixture.startServer(func(w http.ResponseWriter, r *http.Request) {
		if location, ok := map[string]string{"/near": "/here", "/far": otherURL + "/there", "/loop": "/loop"}[r.URL.Path]; ok {
			http.Redirect(w, r, location, http.StatusTemporaryRedirect)
		} else {
			fmt.Fprint(w, "arrived")
		}
	})
	fixture.assertEqual(fixture.mustCall(NewDownloadURLTool(), downloadParams{serverURL + "/near"}).Text, "arrived")
	fixture.assertContains(fixture.mustCall(NewDownloadURLTool(), downloadParams{serverURL + "/far"}).Text, otherURL+"/there")
	fixture.assertCallFails(NewDownloadURLTool(), downloadParams{serverURL + "/loop"}, "exceeded 10 redirects")
	fixture.assertCallFails(NewWebSearchTool("key", serverURL+"/far"), webSearchParams{"q"}, "another host")
}

func TestTruncatedPageIsReadableFromSavedFile(t *testing.T) {
	fixture := newToolFixture(t)
	fixture.env.MaxResultBytes = 2000
	text := fixture.mustCall(NewDownloadURLTool(), fixture.startPageServer("text/plain", generateNumberedLines(1000)+strings.Repeat("x", 5000)+"\nend")).Text
	match := regexp.MustCompile(`^line 1\n(?s:.*)line (\d+)\n\[.* is in (.+);.*startLine=(\d+).\]\n(?s:.*)\nend$`).FindStringSubmatch(text)
	if match == nil || len(text) > 2000 {
		t.Fatalf("%d bytes: %s", len(text), text)
	}
	params := readParams{Path: match[2]}
	_, _ = fmt.Sscan(match[3], &params.StartLine)
	fixture.assertEqual(match[1], fmt.Sprint(params.StartLine-1))
	action := fixture.mustPrepare(NewReadFileTool(), params)
	fixture.assertEqual(string(action.Intent.Effect), string(toolcall.EffectNone))
	fixture.assertContains(fixture.mustRun(action).Text, match[3]+"\tline "+match[3])
	fixture.assertEqual(string(fixture.mustPrepare(NewWriteFileTool(), writeParams{fixture.env.OutputDir + "/new", ""}).Intent.Effect), string(toolcall.EffectWrite))
}

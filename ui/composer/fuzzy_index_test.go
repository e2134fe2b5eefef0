package composer

import (
	"context"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func generatePaths(n int) []string {
	words := strings.Fields("src internal pkg vendor server client test util model view parser reader config main http store cache index")
	rng := rand.New(rand.NewPCG(1, 2))
	pickRandomWord := func() string { return words[rng.IntN(len(words))] }
	paths := make([]string, n)
	for i := range paths {
		for range 2 + rng.IntN(6) {
			paths[i] += pickRandomWord() + "/"
		}
		paths[i] += fmt.Sprintf("%s_%s%d.go", pickRandomWord(), pickRandomWord(), i%100)
	}
	return paths
}

func TestFuzzyIndexReturnsBestMatches(t *testing.T) {
	index := newFuzzyIndex(generatePaths(3000))
	for _, query := range []string{"", "s", "view", "r/main", "mdlvw7", "srctestgo", "zzz"} {
		getTier := func(i int) int { return index.entries[i].computeTier(query, tierNoMatch) }
		var expected []int
		for i := range index.names {
			if getTier(i) != tierNoMatch {
				expected = append(expected, i)
			}
		}
		slices.SortStableFunc(expected, func(a, b int) int { return 1000*(getTier(a)-getTier(b)) + len(index.names[a]) - len(index.names[b]) })
		if actual := index.findMatches(query); !slices.Equal(actual, expected[:min(len(expected), maxMatches)]) {
			t.Errorf("%q: got %v", query, actual)
		}
	}
}

// BenchmarkFileCompletion measures one insertion or deletion at the end of a
// mention.
func BenchmarkFileCompletion(b *testing.B) {
	for _, n := range []int{10_000, 100_000} {
		paths := listRealPaths(b, n)
		for _, query := range []string{"s", "parser", "net/httpserver", "tesserinterreader"} {
			b.Run(fmt.Sprint(n, "/", query), func(b *testing.B) {
				m := newTestComposer()
				m.options.ListFiles = func(context.Context) []string { return paths }
				m.playScript("@" + query)
				script := parseKeyScript("e<backspace>")
				for i := 0; b.Loop(); i++ {
					m.Update(script[i%2])
					m.View()
				}
			})
		}
	}
}

// listRealPaths returns n paths from GOROOT and the module cache, duplicated
// under copy/ if there are fewer.
func listRealPaths(b *testing.B, n int) (paths []string) {
	out, err := exec.Command("go", "env", "GOROOT", "GOMODCACHE").Output()
	if err != nil {
		b.Skip(err)
	}
	for root := range strings.Lines(string(out)) {
		_ = fs.WalkDir(os.DirFS(strings.TrimSpace(root)), ".", func(path string, d fs.DirEntry, err error) error {
			if err == nil && !d.IsDir() {
				paths = append(paths, path)
			}
			return nil
		})
	}
	for i := 0; len(paths) < n; i++ {
		paths = append(paths, "copy/"+paths[i])
	}
	return paths[:n]
}

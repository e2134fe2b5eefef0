package notebook

import (
	"slices"
	"strings"
	"testing"
)

const sampleNotebook = `{
 "cells": [
  {
   "cell_type": "code",
   "execution_count": 1,
   "metadata": {},
   "outputs": [
    {"output_type": "stream", "text": ["one\n", "two"]},
    {"data": {"image/png": "AAAA", "text/plain": "<Figure>"}},
    {"ename": "E", "evalue": "bad", "traceback": ["\u001b[31mat 1\u001b[0m"]}
   ],
   "source": [
    "print(\"é\")\n",
    "x"
   ]
  }
 ],
 "metadata": { "k": 1.0 },
 "nbformat_minor": 4
}
`

func mustParse(t *testing.T, text string) *Notebook {
	t.Helper()
	parsedNotebook, err := Parse(text)
	if err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	return parsedNotebook
}

func TestRenderShowsSourcesAndTextOutputs(t *testing.T) {
	const expected = "--- cell 1: code ---\nprint(\"é\")\nx\n--- output ---\none\ntwo\n[image/png, 6 bytes, not shown]\n<Figure>\nE: bad\nat 1\n--- metadata ---\n{\"k\":1.0}\n"
	if view := mustParse(t, sampleNotebook).RenderView(strings.Clone); view.Text != expected || view.IsLossless {
		t.Errorf("got %+v, expected a lossy view with Text %q", view, expected)
	}
}

func TestWithSourcesPreservesLayoutAndAddsCells(t *testing.T) {
	expected := strings.Replace(sampleNotebook, "\"x\"\n   ]\n  }", `"y"
   ]
  },
  {
   "cell_type": "markdown",
   "metadata": {},
   "source": [
    "# Title"
   ]
  }`, 1)
	for _, lineEnding := range []string{"\n", "\r\n"} {
		parsedNotebook := mustParse(t, strings.ReplaceAll(sampleNotebook, "\n", lineEnding))
		actual := parsedNotebook.WithSources([]string{"print(\"é\")\ny\n--- cell: markdown ---\n# Title"})
		if actual != strings.ReplaceAll(expected, "\n", lineEnding) {
			t.Errorf("got %s, expected %s", actual, expected)
		}
	}
}

func FuzzWithSources(f *testing.F) {
	f.Add(sampleNotebook, "a\n\"b")
	f.Add(`{"cells":[{"source":"a"},{"source":null}],"nbformat_minor":5}`, "--- cell: code ---")
	f.Fuzz(func(t *testing.T, text, source string) {
		parsedNotebook, err := Parse(text)
		if err != nil {
			return
		}
		parsedNotebook.RenderView(strings.Clone)
		if parsedNotebook.WithSources(parsedNotebook.Sources()) != text {
			t.Fatal("unchanged sources changed the JSON")
		}
		source = strings.ToValidUTF8(source, "")
		expected := slices.Repeat([]string{source}, len(parsedNotebook.root.Cells))
		actual := mustParse(t, parsedNotebook.WithSources(expected)).Sources()
		if !strings.Contains(source, "--- cell") && !slices.Equal(actual, expected) {
			t.Errorf("got %q, expected %q", actual, expected)
		}
	})
}

package main

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestGenerateReadsFileOrURL(t *testing.T) {
	directory := t.TempDir()
	sourcePath := filepath.Join(directory, "api.json")
	const document = `{"xai":{"models":{"m":{"tool_call":true,"limit":{"context":8000,"output":100},"cost":{"input":1,"output":2}}}}}`
	if err := os.WriteFile(sourcePath, []byte(document), 0o600); err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(http.FileServer(http.Dir(directory)))
	defer server.Close()
	for _, source := range []string{sourcePath, server.URL + "/api.json"} {
		outputPath := filepath.Join(t.TempDir(), "snapshot.tsv")
		if err := generateSnapshot(t.Context(), source, outputPath); err != nil {
			t.Fatal(err)
		}
		if snapshot, _ := os.ReadFile(outputPath); !strings.HasSuffix(string(snapshot), "\nxai/m\t8000\t100\timages\tdefault\tactive\t0/1/2/1/1\n") {
			t.Errorf("the snapshot from %s is %q", source, snapshot)
		}
	}
}

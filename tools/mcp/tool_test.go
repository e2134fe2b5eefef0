package mcp

import (
	"regexp"
	"strings"
	"testing"
)

func TestNamesAreValidAndUnique(t *testing.T) {
	longName := strings.Repeat("x", 70)
	names := []string{"a_b", "a.b", "a__b", "_", "", "日本", "中国", longName, longName + "y", "my server"}
	validPattern, usedNames := regexp.MustCompile(`^[\w-]{1,64}$`), map[string]bool{}
	for _, prefix := range buildServerPrefixes(names) {
		if strings.Count(prefix, "__") != 2 || strings.Contains(prefix, "___") {
			t.Errorf("prefix %q", prefix)
		}
		for _, name := range buildToolNames(prefix, names) {
			if !validPattern.MatchString(name) || usedNames[name] {
				t.Errorf("name %q", name)
			}
			usedNames[name] = true
		}
	}
	if !usedNames["mcp__a_b__a_b"] || !usedNames["mcp__my_server__my_server"] {
		t.Error("a valid name was modified")
	}
}

package config

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/adrg/frontmatter"
)

// trustRecord identifies the project configuration that the user trusts.
type trustRecord struct {
	// Digest hashes the settings that require trust and the agents' frontmatter.
	Digest string `json:"digest"`
	// Deny lists the project's deny rules. Removing one invalidates the trust.
	Deny []string `json:"deny,omitempty"`
}

func (d Dirs) getTrustPath(root string) string {
	return filepath.Join(d.ProjectStateDir(root), "trust.json")
}

// GrantTrust trusts the project configuration captured in loadedSettings, ignoring
// later changes on disk. Call Load again to apply the settings.
func GrantTrust(d Dirs, p Project, loadedSettings *LoadedSettings) error {
	return updateVersionedFile(d, d.getTrustPath(p.Root), func(trustRecord) trustRecord { return loadedSettings.trustRecord })
}

// RevokeTrust deletes the project's trust record, if it has one.
func RevokeTrust(d Dirs, p Project) error {
	if err := os.Remove(d.getTrustPath(p.Root)); !isNotExist(err) {
		return err
	}
	return nil
}

func (l *LoadedSettings) evaluateTrust(d Dirs, p Project, projectSettings Settings) {
	// Clear the fields that need no trust, so that a newly added setting requires
	// trust by default.
	restrictedSettings := projectSettings
	restrictedSettings.Deny, restrictedSettings.Theme = nil, ""
	hasher := sha256.New()
	fmt.Fprintf(hasher, "%q", describeSettings("", reflect.ValueOf(restrictedSettings)))
	lines := describeSettings("", reflect.ValueOf(redactSecrets(restrictedSettings)))
	agentsDir := filepath.Join(p.Root, ".gantry", "agents")
	dirEntries, _ := os.ReadDir(agentsDir)
	for _, dirEntry := range dirEntries {
		if name := dirEntry.Name(); strings.EqualFold(filepath.Ext(name), ".md") && !strings.HasPrefix(name, ".") {
			metadata := readAgentFrontmatter(filepath.Join(agentsDir, name))
			fmt.Fprintf(hasher, "%q%q", name, metadata)
			lines = append(lines, describeAgent(name, metadata))
		}
	}
	l.trustRecord = trustRecord{Digest: fmt.Sprintf("%x", hasher.Sum(nil))}
	if len(lines) > 0 {
		l.trustRecord.Deny = projectSettings.Deny
	}

	storedRecord, err := readVersionedFile[trustRecord](d.getTrustPath(p.Root))
	if err != nil {
		l.Warnings = append(l.Warnings, err.Error())
	}
	currentDenyRules := appendUniqueItems(nil, projectSettings.Deny)
	removedDenyRules := appendUniqueItems(currentDenyRules, storedRecord.Deny)[len(currentDenyRules):]
	l.IsTrusted = storedRecord.Digest == l.trustRecord.Digest && len(removedDenyRules) == 0
	if l.IsTrusted || len(lines) == 0 {
		return
	}
	for _, rule := range removedDenyRules {
		lines = append(lines, fmt.Sprintf("no longer denies %q", rule))
	}
	l.PendingTrustLines = lines
}

// describeSettings returns a line for each nonzero value in setting, with
// control characters escaped. The trust digest hashes these lines, so changing
// their text or order invalidates all trust records.
func describeSettings(key string, setting reflect.Value) (lines []string) {
	switch {
	case setting.IsZero():
	case setting.Kind() == reflect.Struct:
		for field, value := range setting.Fields() {
			lines = append(lines, describeSettings(joinKey(key, field.Tag.Get("toml")), value)...)
		}
	case setting.Kind() == reflect.Map:
		valuesByKey := map[string]reflect.Value{}
		for name, value := range setting.Seq2() {
			valuesByKey[joinKey(key, name.String())] = value
		}
		for _, name := range slices.Sorted(maps.Keys(valuesByKey)) {
			entryLines := describeSettings(name, valuesByKey[name])
			if entryLines == nil { // an empty entry still overrides the user's entry
				entryLines = []string{name + " is emptied"}
			}
			lines = append(lines, entryLines...)
		}
	case setting.Kind() == reflect.Slice:
		var items []string
		for _, item := range setting.Seq2() {
			items = append(items, fmt.Sprintf("%q", item))
		}
		if items != nil {
			lines = []string{key + " = [" + strings.Join(items, ", ") + "]"}
		}
	default:
		lines = []string{fmt.Sprintf("%s = %#v", key, reflect.Indirect(setting))}
	}
	return lines
}

// descriptionPattern matches the description entry of an agent's frontmatter.
// Package prompts removes that entry before parsing the YAML, so it cannot
// grant a permission.
var descriptionPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?m)^description:.*\n(?:(?:[ \t].*)?\n)*`) })

// readAgentFrontmatter returns the frontmatter at path, without the description.
func readAgentFrontmatter(path string) (metadata string) {
	data, err := readUTF8File(path)
	if err != nil {
		return "(unreadable)"
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data))
	captureFormat := frontmatter.NewFormat("---", "---", func(yaml []byte, _ any) error {
		metadata = string(descriptionPattern().ReplaceAll(yaml, nil))
		return nil
	})
	_, _ = frontmatter.Parse(strings.NewReader(text), nil, captureFormat) // captureFormat cannot fail
	return metadata
}

func describeAgent(name, metadata string) string {
	line := "agent .gantry/agents/" + name
	if words := strings.Fields(metadata); len(words) > 0 {
		line += " with " + strings.Join(words, " ")
	}
	quotedText := fmt.Sprintf("%q", line)
	return strings.ReplaceAll(quotedText[1:len(quotedText)-1], `\"`, `"`)
}

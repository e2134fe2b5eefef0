package config

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

func (d Dirs) getRulesPath(root string) string {
	return filepath.Join(d.ProjectStateDir(root), "rules.json")
}

// LoadSavedRules returns the allow rules saved for the project at root, oldest
// first. Load does not add them to Settings.Allow.
func LoadSavedRules(d Dirs, root string) ([]string, error) {
	return readVersionedFile[[]string](d.getRulesPath(root))
}

// SaveRules stores allow rules for the project at root, in its state directory.
func SaveRules(d Dirs, root string, rules ...string) error {
	return updateVersionedFile(d, d.getRulesPath(root), func(savedRules []string) []string { return appendUniqueItems(savedRules, rules) })
}

// RemoveRule deletes a saved rule of the project at root.
func RemoveRule(d Dirs, root, rule string) error {
	return updateVersionedFile(d, d.getRulesPath(root), func(savedRules []string) []string {
		return slices.DeleteFunc(savedRules, func(savedRule string) bool { return savedRule == rule })
	})
}

// SaveAPIKey stores key for provider with mode 0600. An empty key deletes it.
func SaveAPIKey(d Dirs, provider, key string) error {
	return updateVersionedFile(d, d.CredentialsFile(), func(keysByProvider map[string]string) map[string]string {
		keysByProvider = mergeMaps(keysByProvider, map[string]string{provider: strings.TrimSpace(key)})
		if keysByProvider[provider] == "" {
			delete(keysByProvider, provider)
		}
		return keysByProvider
	})
}

// SaveSetting sets a top-level string in the user's config.toml. It preserves
// the remaining content, and a symlink to the file.
func SaveSetting(d Dirs, key, value string) error {
	return d.editSettings(key, func(data []byte) []byte { return setKey(data, "", key, formatAssignment(key, value)) })
}

// AddProvider appends a [providers.NAME] table with baseURL to the user's
// config.toml.
func AddProvider(d Dirs, name, baseURL string) error {
	tableKey := joinKey("providers", name)
	return d.editSettings(tableKey, func(data []byte) []byte { return appendTable(data, tableKey, formatAssignment("base_url", baseURL)) })
}

// SaveProviderSetting sets key in the user's [providers.NAME] table, which it adds if necessary.
func SaveProviderSetting[V string | []string](d Dirs, name, key string, value V) error {
	tableKey := joinKey("providers", name)
	return d.editSettings(joinKey(tableKey, key), func(data []byte) []byte { return setKey(data, tableKey, key, formatAssignment(key, value)) })
}

func formatAssignment[V string | []string](key string, value V) string {
	quotedText, _ := json.Marshal(value) // JSON strings and their arrays are valid TOML
	return key + " = " + string(quotedText)
}

func appendTable(data []byte, tableKey, line string) []byte {
	return fmt.Appendf(data, "%[1]s[%[2]s]%[1]s%[3]s%[1]s", detectNewline(data), tableKey, line)
}

// editSettings applies applyEdit to the user's config.toml if the result is valid.
// key names the setting in the error.
func (d Dirs) editSettings(key string, applyEdit func([]byte) []byte) error {
	return d.withLock(func() error {
		path, mode := d.SettingsFile(), fs.FileMode(0o600)
		if info, err := os.Stat(path); err == nil {
			mode = info.Mode().Perm()
			if path, err = filepath.EvalSymlinks(path); err != nil {
				return err
			}
		}
		data, err := readUTF8File(path)
		if err != nil {
			return err
		}
		data = applyEdit(data)
		if _, err := parseSettings(path, data); err != nil {
			return fmt.Errorf("%s was not saved: %w", key, err)
		}
		return WriteFileAtomic(path, data, mode)
	})
}

// setKey replaces key's assignment with line, or adds line after the last key of
// the table tableKey. An empty tableKey selects the top level.
func setKey(data []byte, tableKey, key, line string) []byte {
	insertOffset, currentTableKey := 0, ""
	for entry := range iterateEntries(data) {
		if entry.isTable {
			currentTableKey = entry.key
		}
		if !strings.EqualFold(currentTableKey, tableKey) {
			continue
		}
		if strings.EqualFold(entry.key, joinKey(tableKey, key)) {
			return slices.Concat(data[:entry.startOffset], []byte(line), data[entry.endOffset:])
		}
		insertOffset = len(data)
		if newlineIndex := bytes.IndexByte(data[entry.endOffset:], '\n'); newlineIndex >= 0 {
			insertOffset = entry.endOffset + newlineIndex + 1
		}
	}
	if insertOffset == 0 && tableKey != "" {
		return appendTable(data, tableKey, line)
	}
	newline := detectNewline(data)
	if insertOffset > 0 && data[insertOffset-1] != '\n' {
		line = newline + line
	}
	return slices.Concat(data[:insertOffset], []byte(line+newline), data[insertOffset:])
}

func detectNewline(data []byte) string {
	if bytes.Contains(data, []byte("\r\n")) {
		return "\r\n"
	}
	return "\n"
}

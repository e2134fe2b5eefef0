package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"iter"
	"reflect"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

func readSettings(path string) (Settings, error) {
	data, err := readUTF8File(path)
	if err != nil || len(data) == 0 {
		return Settings{}, err
	}
	return parseSettings(path, data)
}

// parseSettings decodes and validates a config.toml. An error gives the line
// number but never the line's text, which may contain a token.
func parseSettings(path string, data []byte) (Settings, error) {
	var settings Settings
	err := toml.NewDecoder(bytes.NewReader(data)).DisallowUnknownFields().Decode(&settings)
	if err == nil {
		err = settings.Validate()
	}
	if err == nil {
		return settings, nil
	}
	line := 1
	if valueErr, ok := errors.AsType[*valueError](err); ok {
		line = findKeyLine(data, valueErr.key)
	} else if decodeError, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ = decodeError.Position()
		if _, isUnknownKey := errors.AsType[*toml.StrictMissingError](err); isUnknownKey {
			err = describeUnknownKey(data, decodeError.Key())
		} else {
			err = describeDecodeError(decodeError)
		}
	}
	return Settings{}, fmt.Errorf("%s:%d: %w", path, line, err)
}

// resolveKeyType returns the type of the longest prefix of path that names a
// setting, and the length of that prefix.
func resolveKeyType(path toml.Key) (reflect.Type, int) {
	currentType := reflect.TypeFor[Settings]()
	for i, part := range path {
		if currentType.Kind() == reflect.Map {
			currentType = currentType.Elem()
		} else if fieldType := collectKeyTypes(currentType)[strings.ToLower(part)]; fieldType != nil {
			currentType = fieldType
		} else {
			return currentType, i
		}
	}
	return currentType, len(path)
}

// describeDecodeError returns decodeError as a user-facing error, which
// describes a type mismatch without Go type names.
func describeDecodeError(decodeError *toml.DecodeError) error {
	message := strings.TrimPrefix(decodeError.Error(), "toml: ")
	isTypeMismatch := strings.HasPrefix(message, "cannot decode") || strings.HasPrefix(message, "cannot store")
	if valueType, resolvedPartCount := resolveKeyType(decodeError.Key()); isTypeMismatch && resolvedPartCount > 0 && resolvedPartCount == len(decodeError.Key()) {
		return fmt.Errorf("%s must be %s", joinKey("", decodeError.Key()...), describeType(valueType))
	}
	return errors.New(message)
}

func describeUnknownKey(data []byte, path toml.Key) error {
	tableType, resolvedCount := resolveKeyType(path)
	for entry := range iterateEntries(data) {
		if resolvedCount < len(path) && entry.key == joinKey("", path...) {
			return fmt.Errorf("unknown key %s: %s", joinKey("", path[:resolvedCount+1]...), suggestKey(path[resolvedCount], collectKeyTypes(tableType)))
		}
	}
	// The decoder omits the parent key of an entry in an inline table.
	tableTypesByKey := collectKeyTypes(reflect.TypeFor[Provider](), reflect.TypeFor[ModelOverride](), reflect.TypeFor[MCPServer]())
	lastPart := path[len(path)-1]
	return fmt.Errorf("unknown key %s: %s", joinKey("", lastPart), suggestKey(lastPart, tableTypesByKey))
}

func collectKeyTypes(types ...reflect.Type) map[string]reflect.Type {
	typesByKey := map[string]reflect.Type{}
	for _, structType := range types {
		if structType.Kind() != reflect.Struct {
			continue
		}
		for field := range structType.Fields() {
			if name := field.Tag.Get("toml"); name != "-" {
				typesByKey[name] = field.Type
			}
		}
	}
	return typesByKey
}

func describeType(valueType reflect.Type) string {
	if valueType.Kind() == reflect.Pointer {
		valueType = valueType.Elem()
	}
	if valueType == reflect.TypeFor[map[string]string]() {
		return `a table of strings, such as { Name = "value" }`
	}
	descriptionsByKind := map[reflect.Kind]string{
		reflect.String:  "a string in quotes",
		reflect.Int:     "an integer",
		reflect.Float64: "a number",
		reflect.Bool:    "true or false",
		reflect.Slice:   `a list of strings, such as ["a", "b"]`,
	}
	return cmp.Or(descriptionsByKind[valueType.Kind()], "a table")
}

func suggestKey(key string, typesByKey map[string]reflect.Type) string {
	key = strings.ToLower(key)
	topLevelTypesByKey := collectKeyTypes(reflect.TypeFor[Settings]())
	switch {
	case topLevelTypesByKey[key] != nil:
		return "move it above the first [table]"
	case key == "api_key":
		return "API keys are not read from this file; name an environment variable with key_env under [providers.NAME]"
	case key == "base_url" && typesByKey["providers"] != nil:
		return "put it under [providers.NAME], or set GANTRY_BASE_URL"
	}
	nearestKey, minDistance := "", 0
	for name := range typesByKey {
		distance := computeEditDistance(key, name)
		if strings.HasPrefix(key, name) {
			distance = min(distance, 2) // prefer a prefix: suggest mcp, not max_steps, for mcp_servers
		}
		if nearestKey == "" || distance < minDistance || distance == minDistance && name < nearestKey {
			nearestKey, minDistance = name, distance
		}
	}
	return "did you mean " + nearestKey + "?"
}

// computeEditDistance returns the Levenshtein distance between a and b.
func computeEditDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonalDistance := row[0]
		row[0] = i + 1
		for j := range len(b) {
			substitutionCost := diagonalDistance
			if a[i] != b[j] {
				substitutionCost++
			}
			diagonalDistance = row[j+1]
			row[j+1] = min(substitutionCost, row[j]+1, diagonalDistance+1)
		}
	}
	return row[len(b)]
}

// joinKey appends parts to a dotted key, quoting them as TOML requires.
func joinKey(key string, parts ...string) string {
	for _, part := range parts {
		if part == "" || strings.Trim(part, identifierCharacters+"-") != "" {
			part = strconv.Quote(part)
		}
		if key != "" {
			key += "."
		}
		key += part
	}
	return key
}

// tomlEntry is a table header or a key/value pair.
type tomlEntry struct {
	key                    string // the dotted key, including its table
	isTable                bool
	startOffset, endOffset int // byte offsets in the document
}

// iterateEntries iterates over the entries of the TOML document data, and stops
// at a syntax error.
func iterateEntries(data []byte) iter.Seq[tomlEntry] {
	return func(yield func(tomlEntry) bool) {
		var parser unstable.Parser
		parser.Reset(data)
		for tableKey := ""; parser.NextExpression(); {
			node := parser.Expression()
			entry := tomlEntry{key: tableKey, isTable: node.Kind != unstable.KeyValue}
			byteRange := node.Raw
			if entry.isTable {
				entry.key, byteRange = "", node.Child().Raw
			}
			for parts := node.Key(); parts.Next(); {
				entry.key = joinKey(entry.key, string(parts.Node().Data))
			}
			if entry.isTable {
				tableKey = entry.key
			}
			entry.startOffset, entry.endOffset = int(byteRange.Offset), int(byteRange.Offset+byteRange.Length)
			if !yield(entry) {
				return
			}
		}
	}
}

// findKeyLine returns the line number of key, or of its nearest parent table.
func findKeyLine(data []byte, key string) int {
	key = strings.ToLower(key) + "."
	offset := 0
	for entry := range iterateEntries(data) {
		name := strings.ToLower(entry.key) + "."
		if strings.HasPrefix(name, key) {
			offset = entry.startOffset
			break
		}
		if strings.HasPrefix(key, name) {
			offset = entry.startOffset
		}
	}
	return 1 + bytes.Count(data[:offset], []byte("\n"))
}

package tools

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"

	"gantry/tools/toolcall"
)

// Define returns a tool whose schema and validation are derived from the struct
// P. A field without omitempty is required, the jsonschema tag is its
// description, and enum:"a b" restricts a top-level field to those values.
func Define[P any](metadata toolcall.Metadata, description string, prepareAction func(context.Context, *Env, P) (*Action, error)) Tool {
	getSchema := sync.OnceValue(buildSchema[P])
	return Tool{
		Metadata:    metadata,
		Description: description,
		Schema: sync.OnceValue(func() json.RawMessage {
			data, _ := json.Marshal(getSchema())
			return data
		}),
		Prepare: func(ctx context.Context, env *Env, args json.RawMessage) (*Action, error) {
			params, err := decodeArguments[P](getSchema(), args)
			if err != nil {
				return nil, fmt.Errorf("invalid arguments: %w", err)
			}
			action, err := prepareAction(ctx, env, params)
			return applyMetadata(metadata, action, err)
		},
	}
}

// decodeArguments validates args against schema and decodes them. Empty args
// are treated as an empty object, and a null member as absent.
func decodeArguments[P any](schema *jsonschema.Schema, args []byte) (params P, err error) {
	var value any
	if len(bytes.TrimSpace(args)) > 0 {
		if err := json.Unmarshal(args, &value); err != nil {
			return params, fmt.Errorf("not valid JSON: %w", err)
		}
	}
	object, ok := value.(map[string]any)
	if !ok && value != nil {
		return params, fmt.Errorf("expected a JSON object, not %s", getJSONType(value))
	}
	if err := validateObject(schema, "", object); err != nil {
		return params, err
	}
	// Re-encoding converts 5.0, a valid JSON Schema integer, to 5.
	args, _ = json.Marshal(object)
	err = json.Unmarshal(args, &params)
	return params, err
}

// applyMetadata sets the tool name and default effect of action and its amendments.
func applyMetadata(metadata toolcall.Metadata, action *Action, err error) (*Action, error) {
	if err != nil {
		return nil, err
	}
	action.Intent.Tool = metadata.Name
	action.Intent.Effect = cmp.Or(action.Intent.Effect, metadata.Effect)
	if amendAction := action.Amend; amendAction != nil {
		action.Amend = func(amendment toolcall.Amendment) (*Action, error) {
			amendedAction, err := amendAction(amendment)
			return applyMetadata(metadata, amendedAction, err)
		}
	}
	return action, nil
}

// buildSchema returns the schema of the parameter struct P, or panics if P has
// none. Properties are in field order, which a model follows in its arguments,
// so that a path is streamed before the file's content.
func buildSchema[P any]() *jsonschema.Schema {
	schema, err := jsonschema.For[P](nil)
	if err != nil {
		panic(err)
	}
	removeUnportableKeywords(schema)
	for field := range reflect.TypeFor[P]().Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		for value := range strings.FieldsSeq(field.Tag.Get("enum")) {
			schema.Properties[name].Enum = append(schema.Properties[name].Enum, value)
		}
	}
	return schema
}

// removeUnportableKeywords reduces schema to the subset that every provider
// accepts: it removes additionalProperties and the "null" of a nullable type.
func removeUnportableKeywords(schema *jsonschema.Schema) {
	schema.AdditionalProperties = nil
	if schema.Types != nil {
		schema.Type, schema.Types = schema.Types[len(schema.Types)-1], nil
	}
	if schema.Items != nil {
		removeUnportableKeywords(schema.Items)
	}
	for _, property := range schema.Properties {
		removeUnportableKeywords(property)
	}
}

// validateValue checks value, found at path in the arguments, against schema.
// Unlike package jsonschema's errors, its errors are short and for a model.
func validateValue(schema *jsonschema.Schema, path string, value any) error {
	if actual := getJSONType(value); actual != schema.Type && (actual != "integer" || schema.Type != "number") {
		return fmt.Errorf("%s must be of type %s, not %s", path, schema.Type, actual)
	}
	switch value := value.(type) {
	case string:
		if schema.Enum != nil && !slices.Contains(schema.Enum, any(value)) {
			allowedValues := strings.Join(strings.Fields(fmt.Sprintln(schema.Enum...)), ", ")
			return fmt.Errorf("%s must be one of %s, not %.40q", path, allowedValues, value)
		}
	case []any:
		for i, item := range value {
			if err := validateValue(schema.Items, fmt.Sprintf("%s[%d]", path, i), item); err != nil {
				return err
			}
		}
	case map[string]any:
		return validateObject(schema, path+".", value)
	}
	return nil
}

func validateObject(schema *jsonschema.Schema, prefix string, object map[string]any) error {
	for _, name := range slices.Sorted(maps.Keys(object)) {
		if schema.Properties[name] == nil {
			return fmt.Errorf("unknown parameter %.40q; the parameters are: %s", prefix+name, strings.Join(schema.PropertyOrder, ", "))
		}
	}
	for _, name := range schema.PropertyOrder {
		if value := object[name]; value != nil {
			if err := validateValue(schema.Properties[name], prefix+name, value); err != nil {
				return err
			}
		} else if slices.Contains(schema.Required, name) {
			return errors.New("missing required parameter " + prefix + name)
		}
	}
	return nil
}

func getJSONType(value any) string {
	switch value := value.(type) {
	case string:
		return "string"
	case bool:
		return "boolean"
	case float64:
		if value == math.Trunc(value) {
			return "integer"
		}
		return "number"
	case []any:
		return "array"
	case map[string]any:
		return "object"
	}
	return "null"
}

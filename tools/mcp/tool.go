package mcp

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"gantry/tools"
	"gantry/tools/textfmt"
	"gantry/tools/toolcall"
)

const (
	maxDescriptionLength = 4000
	maxTargetLength      = 100
)

func (s *server) adaptTool(name string, t *sdk.Tool) tools.Tool {
	schema := normalizeSchema(t.InputSchema)
	getValidator := sync.OnceValue(func() func(json.RawMessage) error { return newValidator(schema) })
	isReadOnly := t.Annotations != nil && t.Annotations.ReadOnlyHint
	return tools.Tool{
		Metadata:    toolcall.Metadata{Name: name, Effect: toolcall.EffectExternal, IsParallel: isReadOnly},
		Description: textfmt.TruncateWithEllipsis(cmp.Or(t.Description, t.Title, t.Name), maxDescriptionLength),
		Schema:      func() json.RawMessage { return schema },
		Prepare: func(_ context.Context, env *tools.Env, rawArgs json.RawMessage) (*tools.Action, error) {
			args, err := normalizeArguments(rawArgs, getValidator())
			if err != nil {
				return nil, fmt.Errorf("invalid arguments: %w", err)
			}
			var indentedArgs bytes.Buffer
			_ = json.Indent(&indentedArgs, args, "", "  ") // args is valid JSON
			return &tools.Action{
				Intent: toolcall.Intent{
					Tool: name, Effect: toolcall.EffectExternal, IsReadOnly: isReadOnly,
					Target: textfmt.TruncateWithEllipsis(string(args[1:len(args)-1]), maxTargetLength), Detail: indentedArgs.String(),
				},
				Run: func(ctx context.Context, _ tools.RunOptions) (toolcall.Result, error) {
					response, err := s.callTool(ctx, t.Name, args)
					if err != nil {
						return toolcall.Result{}, err
					}
					return convertResult(env, response), nil
				},
			}, nil
		},
	}
}

// normalizeSchema adds "type" and "properties", which some providers require,
// and removes "$schema", which some reject.
func normalizeSchema(inputSchema any) json.RawMessage {
	schema := map[string]any{"type": "object", "properties": struct{}{}}
	members, _ := inputSchema.(map[string]any)
	for key, value := range members {
		if key != "$schema" && value != nil {
			schema[key] = value
		}
	}
	return encodeJSON(schema)
}

// newValidator returns a function that validates arguments against the JSON
// schema in data. With an unsupported schema, it accepts any valid JSON.
func newValidator(data json.RawMessage) func(json.RawMessage) error {
	var schema jsonschema.Schema
	var resolvedSchema *jsonschema.Resolved
	if json.Unmarshal(data, &schema) == nil {
		resolvedSchema, _ = schema.Resolve(nil)
	}
	return func(args json.RawMessage) error {
		var value any
		if err := json.Unmarshal(args, &value); err != nil || resolvedSchema == nil {
			return err
		}
		return resolvedSchema.Validate(value)
	}
}

// normalizeArguments returns the JSON object to send, with numbers unrounded.
func normalizeArguments(rawArgs json.RawMessage, validateArgs func(json.RawMessage) error) (json.RawMessage, error) {
	members := map[string]json.RawMessage{}
	if text := string(bytes.TrimSpace(rawArgs)); text != "" && text != "null" {
		if err := json.Unmarshal(rawArgs, &members); err != nil {
			if json.Valid(rawArgs) {
				return nil, errors.New("expected a JSON object")
			}
			return nil, fmt.Errorf("not valid JSON: %w", err)
		}
	}
	if args := encodeJSON(members); validateArgs(args) == nil {
		return args, nil
	}
	// Models send null for arguments that they intend to omit.
	maps.DeleteFunc(members, func(_ string, value json.RawMessage) bool { return string(value) == "null" })
	args := encodeJSON(members)
	if err := validateArgs(args); err != nil {
		return nil, errors.New(textfmt.TruncateWithEllipsis(strings.TrimPrefix(err.Error(), "validating root: "), maxErrorLength))
	}
	return args, nil
}

// encodeJSON encodes value. It cannot fail, since value was decoded from JSON.
func encodeJSON(value any) json.RawMessage {
	var buf bytes.Buffer
	encoder := json.NewEncoder(&buf)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	return bytes.TrimSpace(buf.Bytes())
}

// callTool calls toolName with args. It returns as soon as ctx is done or the
// timeout expires, even if the server has stopped reading its stdin.
func (s *server) callTool(ctx context.Context, toolName string, args json.RawMessage) (*sdk.CallToolResult, error) {
	timeout := cmp.Or(time.Duration(min(s.config.Timeout, 1<<30))*time.Second, defaultCallTimeout)
	callCtx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	defer context.AfterFunc(s.manager.ctx, cancel)()
	var response *sdk.CallToolResult
	errChan := make(chan error, 1)
	go func() {
		conn, err := s.acquireConnection(callCtx)
		if err == nil {
			if response, err = conn.session.CallTool(callCtx, &sdk.CallToolParams{Name: toolName, Arguments: args}); err != nil {
				err = errors.New("failed: " + conn.describeError(err))
			}
		}
		errChan <- err
	}()
	select {
	case err := <-errChan:
		if err == nil {
			return response, nil
		} else if callCtx.Err() == nil {
			return nil, fmt.Errorf("MCP server %s %w", s.name, err)
		}
	case <-callCtx.Done():
	}
	if err := cmp.Or(ctx.Err(), s.manager.ctx.Err()); err != nil {
		return nil, err
	}
	s.manager.reportFailure(s.name, fmt.Sprintf("did not respond within %v: set timeout in its settings to wait longer", timeout))
	return nil, fmt.Errorf("MCP server %s did not respond within %v; the call may or may not have taken effect", s.name, timeout)
}

// Every provider accepts a tool name of up to 64 letters, digits, _ and -.
const (
	maxToolNameLength   = 64
	maxServerNameLength = 40
)

// buildServerPrefixes returns mcp__SERVER__ for each name. SERVER has no double or
// outer underscore, so a rule for one server never matches another.
func buildServerPrefixes(names []string) []string {
	return makeUniqueNames(names, "mcp__%s__", maxServerNameLength, func(name string) string {
		return strings.Join(strings.FieldsFunc(sanitizeName(name), func(r rune) bool { return r == '_' }), "_")
	})
}

func buildToolNames(prefix string, names []string) []string {
	return makeUniqueNames(names, prefix+"%s", maxToolNameLength-len(prefix), sanitizeName)
}

func sanitizeName(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '-' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' {
			return r
		}
		return '_'
	}, name)
}

// makeUniqueNames sanitizes each of names and inserts it into format. A name
// that is then empty, duplicated or longer than maxLength gets a hash suffix.
func makeUniqueNames(names []string, format string, maxLength int, sanitizeText func(string) string) []string {
	sanitizedNames, nameCounts := make([]string, len(names)), map[string]int{}
	for i, name := range names {
		sanitizedNames[i] = sanitizeText(name)
		nameCounts[sanitizedNames[i]]++
	}
	for i, name := range sanitizedNames {
		if name == "" || len(name) > maxLength || nameCounts[name] > 1 && name != names[i] {
			digest := sha256.Sum256([]byte(names[i]))
			name = fmt.Sprintf("%.*s-%x", maxLength-9, name, digest[:4])
		}
		sanitizedNames[i] = fmt.Sprintf(format, name)
	}
	return sanitizedNames
}

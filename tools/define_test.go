package tools

import (
	"context"
	"fmt"
	"testing"

	"gantry/tools/toolcall"
)

func newSampleTool() Tool {
	type params struct {
		Name   string   `json:"name" jsonschema:"who"`
		Action string   `json:"action,omitempty" enum:"output kill"`
		Count  *int     `json:"count,omitempty"`
		Tags   []string `json:"tags,omitempty"`
	}
	return Define(toolcall.Metadata{Name: "sample"}, "", func(_ context.Context, _ *Env, p params) (*Action, error) {
		return &Action{Intent: toolcall.Intent{Target: fmt.Sprint(p.Name, p.Count != nil, p.Tags)}}, nil
	})
}

func TestSchemaUsesOnlyPortableKeywords(t *testing.T) {
	toolFixture{TB: t}.assertEqual(string(newSampleTool().Schema()), `{"type":"object","properties":{"name":{"type":"string","description":"who"},`+
		`"action":{"type":"string","enum":["output","kill"]},"count":{"type":"integer"},`+
		`"tags":{"type":"array","items":{"type":"string"}}},"required":["name"]}`)
}

func TestArgumentsAreValidated(t *testing.T) {
	for args, expected := range map[string]string{
		`{"name":"a","count":null,"tags":null}`: "afalse []",
		`{"name":"a","count":5.0,"tags":["x"]}`: "atrue [x]",
		` `:                                     "missing required parameter name",
		`{"name":null}`:                         "missing required parameter name",
		`{"name":"a"`:                           "not valid JSON: unexpected end",
		`["a"]`:                                 "expected a JSON object, not array",
		`{"name":1}`:                            "name must be of type string, not integer",
		`{"name":"a","count":1.5}`:              "count must be of type integer, not number",
		`{"name":"a","tags":["x",null]}`:        "tags[1] must be of type string, not null",
		`{"name":"a","action":"stop"}`:          `action must be one of output, kill, not "stop"`,
		`{"Name":"a"}`:                          `unknown parameter "Name"; the parameters are: name, action, count, tags`,
	} {
		if action, err := newSampleTool().Prepare(t.Context(), nil, []byte(args)); err != nil {
			toolFixture{TB: t}.assertContains(err.Error(), expected)
		} else {
			toolFixture{TB: t}.assertEqual(action.Intent.Target, expected)
		}
	}
}

func FuzzArguments(f *testing.F) {
	f.Add(`{"name":"a","count":1e30,"tags":[{}]}`)
	f.Fuzz(func(t *testing.T, args string) {
		if action, err := newSampleTool().Prepare(t.Context(), nil, []byte(args)); (action == nil) == (err == nil) {
			t.Errorf("expected either an action or an error, got %v and %v", action, err)
		}
	})
}

func TestDefinitionsFitSizeBudget(t *testing.T) {
	for _, tool := range []Tool{NewReadFileTool(), NewWriteFileTool(), NewReplaceInFileTool(), NewListFilesTool(), NewSearchFilesTool(), NewDownloadURLTool(), NewWebSearchTool("", "")} {
		byteCount := len(tool.Description) + len(tool.Schema())
		if t.Log(tool.Name, byteCount); byteCount > 300 {
			t.Errorf("%s adds %d bytes to every request, expected at most 300", tool.Name, byteCount)
		}
	}
}

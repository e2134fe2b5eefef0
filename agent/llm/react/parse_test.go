package react

import (
	"encoding/json"
	"flag"
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// parseResult is a parsed step and the text passed to the callbacks.
type parseResult struct {
	Step
	streamedThoughts, streamedText string
}

func parseChunks(chunks ...string) parseResult {
	var result parseResult
	p := NewParser(func(s string) { result.streamedThoughts += s }, func(s string) { result.streamedText += s })
	for _, chunk := range chunks {
		p.Write(chunk)
	}
	result.Step = p.Close()
	return result
}

const bashAction = "Action: bash\nAction Input: {\"a\": 1}"

func TestActionFormatsAreParsed(t *testing.T) {
	for name, reply := range map[string]string{
		"plain":                       "Thought: t\n" + bashAction,
		"CRLF":                        strings.ReplaceAll("Thought: t\n"+bashAction+"\n", "\n", "\r\n"),
		"bold labels":                 "**Thought:** t\n**Action:** bash\n**Action Input:** {\"a\": 1}",
		"bold before the colon":       "**Thought**: t\n**Action**: `bash`\n**Action Input**: `{\"a\": 1}`",
		"headings, lower case":        "## thought: t\n## action:\nbash\n## action_input:\n{\"a\": 1}",
		"fenced input":                "Thought: t\nAction: bash\nAction Input:\n```json\n{\"a\": 1}\n```",
		"all in a fence":              "```text\nThought: t\n" + bashAction + "\n```",
		"fenced after a thought":      "Thought: t\n```\n" + bashAction + "\n```",
		"on one line":                 "Thought: t\nAction: bash({\"a\": 1})",
		"model-generated observation": "Thought: t\n" + bashAction + "\nObservation: x\nThought: u\nFinal Answer: y",
		"answer after action":         "Thought: t\n" + bashAction + "\nFinal Answer: y",
		"second action":               "Thought: t\n" + bashAction + "\nAction: other\nAction Input: {}",
	} {
		actual := parseChunks(reply)
		if actual.ToolName != "bash" || actual.Input != `{"a": 1}` || actual.Thought != "t" || actual.ParseError+actual.Text+actual.streamedText != "" {
			t.Errorf("%s: %+v", name, actual)
		}
	}
}

func TestLabelsInsideArgumentsAreText(t *testing.T) {
	input := "{\n  \"content\": \"Observation: a\\nFinal Answer: ``` }\",\n  \"action\": \"x\"\n}"
	if actual := parseChunks("I will write it.\nAction: write_file\nAction Input: " + input); actual.Input != input || actual.Text != "I will write it." {
		t.Errorf("%+v", actual)
	}
}

func TestAnswerFormatsAreParsed(t *testing.T) {
	for reply, expected := range map[string]string{
		"Thought: t\nFinal Answer: a\nb":              "a\nb",
		"**Final Answer:** **a**":                     "**a**",
		"Final Answer: **a**":                         "**a**",
		"Final Answer: Write\n" + bashAction:          "Write\n" + bashAction,
		"Final Answer:\n```\n" + bashAction + "\n```": "```\n" + bashAction + "\n```",
		"```\nFinal Answer: a\n```":                   "a",
		"Thought: t\nAction: None\nFinal Answer: a":   "a",
		"Action: final_answer\nAction Input: a":       "a",
		"Thought: t. Final Answer: a":                 "a",
		"No label.\n- Action: a bullet":               "No label.\n- Action: a bullet",
		"```go\nx := 1\n```\nThat is all.":            "```go\nx := 1\n```\nThat is all.",
		"In YAML:\n```\naction: deploy\n```":          "In YAML:\n```\naction: deploy\n```",
		"```yaml\naction: deploy\n```":                "```yaml\naction: deploy\n```",
	} {
		if actual := parseChunks(reply); actual.Text != expected || actual.ToolName+actual.ParseError != "" {
			t.Errorf("%q: %+v", reply, actual)
		}
	}
}

func TestMalformedRepliesSetParseError(t *testing.T) {
	for reply, expected := range map[string]string{
		"Thought: t":                             "neither",
		"Thought: t\nObservation: invented":      "neither",
		"Action: bash":                           "no Action Input",
		"Action:\nAction Input: {}":              "names no tool",
		"Action Input: {}":                       "names no tool",
		"Action: bash\nAction Input: ls {a}":     "not a JSON object",
		"Action: bash\nAction Input: {'a'}":      "not valid JSON",
		"Action: bash\nAction Input: {\"a\"":     "not valid JSON",
		"Like so:\n```\n" + bashAction + "\n```": "code block",
	} {
		if actual := parseChunks(reply); !strings.Contains(actual.ParseError, expected) || actual.ToolName != "" {
			t.Errorf("%q: %+v", reply, actual)
		}
	}
}

func TestAnswerIsStreamed(t *testing.T) {
	var streamedText string
	p := NewParser(func(string) {}, func(s string) { streamedText += s })
	p.Write("Final Answer: the first line\nand")
	if streamedText != "the first line\nand" {
		t.Errorf("unexpected streamed text: %q", streamedText)
	}
}

func assertParserInvariants(reportFailure func(string, ...any), chunks ...string) {
	reply := strings.Join(chunks, "")
	actual := parseChunks(chunks...)
	if expected := parseChunks(reply); actual != expected {
		reportFailure("chunked result is %+v\nexpected %+v", actual, expected)
	}
	if actual.ToolName != "" && (!json.Valid([]byte(actual.Input)) || actual.ParseError != "") {
		reportFailure("invalid call: %+v", actual)
	}
	if quotedResult := parseChunks("Final Answer: ", reply); quotedResult.ToolName+quotedResult.ParseError != "" {
		reportFailure("quoted answer parsed as %+v", quotedResult)
	}
}

func TestParserIgnoresChunkBoundaries(t *testing.T) {
	tokens := []string{"\n", "\n", "\r\n", "Thought:", "Action", ": ", " Input:", "Final Answer:", "Observation:", "**", "```", "bash", "{}", " ", "a long stretch of prose", bashAction}
	rapid.Check(t, func(t *rapid.T) {
		assertParserInvariants(t.Fatalf, rapid.SliceOfN(rapid.SampledFrom(tokens), 0, 30).Draw(t, "chunks")...)
	})
}

func FuzzParser(f *testing.F) {
	f.Add("```\n**Thought:** t\nAct", "ion: bash\nAction Input: {\"a\": 1}\nObservation: x")
	f.Fuzz(func(t *testing.T, a, b string) {
		assertParserInvariants(t.Fatalf, a, b)
		ContainsUnparsedCall(a+"<tool_call>"+b, []string{"bash"})
	})
}

func TestContainsUnparsedCall(t *testing.T) {
	for text, expected := range map[string]bool{
		`Sure. <tool_call>{"name": "bash", "arguments": {}}</tool_call>`:    true,
		"<tool_call>\n<function=bash>\n<parameter=command>":                 true,
		"<tool_call>bash\n<arg_key>command</arg_key>":                       true,
		`[TOOL_CALLS]bash[ARGS]{}`:                                          true,
		`<|tool_call>call:bash{}`:                                           true,
		"<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>bash":                       true,
		`<｜DSML｜invoke name="bash">`:                                        true,
		"<|tool_calls_section_begin|><|tool_call_begin|>functions.bash:0":   true,
		`[TOOL_REQUEST]{"name": "bash"}`:                                    true,
		"```json\n{\"name\": \"bash\", \"arguments\": {}}\n```":             true,
		"Qwen writes:\n```\n<tool_call>{\"name\":\"bash\"}\n```":            false,
		"Qwen writes `<tool_call>{\"name\":\"bash\"}`.":                     false,
		"The tag <tool_call> opens a call of bash.":                         false,
		`{"name": "a package", "arguments": ["that", "is", "not", "ours"]}`: false,
	} {
		if actual := ContainsUnparsedCall(text, []string{"bash"}); actual != expected {
			t.Errorf("ContainsUnparsedCall(%q) is %v", text, actual)
		}
	}
}

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	os.Exit(m.Run())
}

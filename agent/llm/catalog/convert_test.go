package catalog

import (
	"encoding/json/v2"
	"slices"
	"strings"
	"testing"
)

func TestConvertExtractsLimitsPricesAndFeatures(t *testing.T) {
	const limitJSON = `"tool_call":true,"limit":{"context":8000,"output":100}`
	const tierJSON = `{"input":3,"output":4,"tier":{"size":5000}}`
	for name, testCase := range map[string]struct{ fieldsJSON, expected string }{
		"input limit":  {`"tool_call":true,"limit":{"context":9000,"input":7000,"output":2000}`, "7000 2000 images default active"},
		"cache prices": {limitJSON + `,"cost":{"input":2,"output":10,"cache_read":0,"cache_write":2.5}`, "8000 100 images default active 0/2/10/0/2.5"},
		"tiers": {
			limitJSON + `,"cost":{"input":1,"output":2,"context_over_200k":{"input":9,"output":9},"tiers":[{"input":5,"output":6,"tier":{"type":"context","size":7000}},
				{"input":3,"output":4,"cache_read":0.3,"tier":{"type":"context","size":5000}},{"input":9,"output":9,"tier":{"type":"region"}}]}`,
			"8000 100 images default active 0/1/2/1/1 5000/3/4/0.3/3 7000/5/6/5/5",
		},
		"legacy tier":         {limitJSON + `,"cost":{"input":1,"output":2,"context_over_200k":{"input":3,"output":4}}`, "8000 100 images default active 0/1/2/1/1 200000/3/4/3/3"},
		"incomplete price":    {limitJSON + `,"cost":{"input":1}`, "8000 100 images default active"},
		"text only":           {limitJSON + `,"reasoning":false,"modalities":{"input":["text"],"output":["text"]}`, "8000 100 text none active"},
		"thinking budget":     {limitJSON + `,"family":"claude-x","reasoning_options":[{"type":"effort","values":[null,"high"]},{"type":"budget_tokens"}]`, "8000 100 images budget active"},
		"adaptive thinking":   {limitJSON + `,"family":"claude-x","reasoning_options":[{"type":"effort","values":["max"]},{"type":"budget_tokens"}]`, "8000 100 images adaptive active"},
		"too many tiers":      {limitJSON + `,"cost":{"input":1,"output":2,"tiers":[` + strings.Repeat(tierJSON+",", maxTierCount) + tierJSON + `]}`, ""},
		"no tools":            {`"tool_call":false,"limit":{"context":8000}`, ""},
		"audio output":        {limitJSON + `,"modalities":{"output":["text","audio"]}`, ""},
		"no context window":   {`"tool_call":true,"limit":{"context":0}`, ""},
		"negative price":      {limitJSON + `,"cost":{"input":-1,"output":-1}`, ""},
		"price of wrong type": {limitJSON + `,"cost":{"input":"1","output":2}`, ""},
	} {
		c := mustConvertDocument(t, formatDocument("xai", `"m":{`+testCase.fieldsJSON+`}`, formatUpstreamModel("a", 1), formatUpstreamModel("b", 1)))
		line := strings.Join(slices.Collect(c.snapshots[0].findLines("xai/m\t")), "")
		assertEqual(t, name, strings.Join(strings.Fields(strings.TrimPrefix(line, "xai/m")), " "), testCase.expected)
	}
}

func TestConvertSkipsUnprintableIDs(t *testing.T) {
	modelJSON := strings.TrimPrefix(formatUpstreamModel("", 1), `""`)
	c := mustConvertDocument(t, formatDocument("xai", `"a\u001b[2J"`+modelJSON, `"b\nxai/c"`+modelJSON, `"d"`+modelJSON, `"e"`+modelJSON, `"f"`+modelJSON))
	assertEqual(t, "line count", strings.Count(c.snapshots[0].lines, "\n"), 3)
}

func TestSnapshotDateIsLatestPastUpdate(t *testing.T) {
	formatDatedModel := func(id, date string) string {
		return strings.Replace(formatUpstreamModel(id, 1), "2099-01-01", date, 1)
	}
	c := mustConvertDocument(t, formatDocument("xai", formatDatedModel("a", "2030-02-03"), formatDatedModel("b", "2029-01-01"), formatDatedModel("c", "2999-01-01"), formatDatedModel("d", "2031")))
	assertEqual(t, "date", c.snapshots[0].date, "2030-02-03")
}

func TestCorrectionsExpireWhenUpstreamChanges(t *testing.T) {
	for _, testCase := range []struct{ provider, model, id, expected string }{
		{"deepseek", formatUpstreamModel("deepseek-v4-pro", 0.66), "deepseek-v4-pro", "1.32"},
		{"deepseek", formatUpstreamModel("deepseek-v4-pro", 0.7), "deepseek-v4-pro", "0.7"},
		{"openai", formatUpstreamModel("other", 1), "gpt-6-cyber", "20"},
		{"openai", formatUpstreamModel("gpt-6-cyber", 15), "gpt-6-cyber", "15"},
	} {
		c := mustConvertDocument(t, formatDocument(testCase.provider, testCase.model))
		assertEqual(t, "input price for "+testCase.model, describeInputPrice(c, testCase.provider+"/"+testCase.id), testCase.expected)
	}
}

func TestCorrectionsAreValidAndHaveSources(t *testing.T) {
	var corrections []correction
	if err := json.Unmarshal(correctionsJSON, &corrections); err != nil {
		t.Fatal(err)
	}
	for _, entry := range corrections {
		isValid := entry.Cost.convertToPrice() != nil || entry.Model != nil && entry.Model.convertToModel(entry.ID).isValid()
		if !isValid || entry.Source == "" || !HasProvider(entry.Provider) {
			t.Errorf("the correction of %s/%s is incomplete", entry.Provider, entry.ID)
		}
	}
}

func FuzzConvert(f *testing.F) {
	f.Add(formatDocument("openai", formatUpstreamModel("m", 1)))
	f.Add([]byte(`{"openai":{"models":{"m":null}},"xai":7}`))
	f.Fuzz(func(t *testing.T, document []byte) {
		data, err := Convert(document, getTestTime())
		if err != nil {
			return
		}
		s, isValid := decodeSnapshot(string(data))
		assertEqual(t, "validity of the snapshot", isValid, true)
		for line := range strings.Lines(s.lines) {
			_, isValid := parseLine(line)
			assertEqual(t, "validity of "+line, isValid, true)
		}
	})
}

package tools

import (
	"slices"
	"strings"
	"sync"

	"gantry/tools/toolcall"
)

// Options configure the built-in tools.
type Options struct {
	GitDiffOptions GitDiffOptions
	SearchAPIKey   string
}

// ListBuiltInTools returns every built-in tool, in the order in which the model
// receives them. To add a tool, write its file and list it here.
func ListBuiltInTools(options Options) []Tool {
	return []Tool{
		NewBashTool(), NewJobTool(), NewListFilesTool(), NewReadFileTool(), NewWriteFileTool(), NewReplaceInFileTool(), NewSearchFilesTool(), NewRunCheckTool(),
		NewGitDiffTool(options.GitDiffOptions), NewDownloadURLTool(), NewWebSearchTool(options.SearchAPIKey, ""), NewRunAgentTool(), NewAskUserTool(),
	}
}

var getDefaultTools = sync.OnceValue(func() []Tool { return ListBuiltInTools(Options{}) })

// LookupMetadata returns the metadata of the built-in or MCP tool with that
// name. For any other name, it returns false and metadata whose Verb is name.
func LookupMetadata(name string) (metadata toolcall.Metadata, found bool) {
	if i := slices.IndexFunc(getDefaultTools(), func(tool Tool) bool { return tool.Name == name }); i >= 0 {
		return getDefaultTools()[i].Metadata, true
	}
	if suffix, isMCP := strings.CutPrefix(name, toolcall.MCPPrefix); isMCP && suffix != "" && !strings.ContainsAny(suffix, " \t\n,()") {
		return toolcall.Metadata{Name: name, Effect: toolcall.EffectExternal, Verb: strings.Replace(suffix, "__", ": ", 1)}, true
	}
	return toolcall.Metadata{Name: name, Verb: name}, false
}

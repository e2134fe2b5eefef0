package config

import (
	"cmp"
	"net"
	"net/netip"
	"strconv"
	"strings"
)

// Gateway is a base URL that an environment variable sets for a built-in provider.
type Gateway struct {
	EnvVar string
	// URL is the variable's value. It is validated only when its provider is used.
	URL string
	// APIPath is the path, such as /v1, that the vendor's SDK inserts between URL
	// and an endpoint's name.
	APIPath string
}

// readGateways returns the gateways that the vendors' SDK variables select, by provider name.
func readGateways(getenv func(string) string) (gateways map[string]Gateway) {
	for _, source := range []struct{ provider, variable, apiPath string }{
		{"anthropic", "ANTHROPIC_BASE_URL", "/v1"},
		{"openai", "OPENAI_BASE_URL", ""},
		{"openai", "OPENAI_API_BASE", ""},
		{"gemini", "GOOGLE_GEMINI_BASE_URL", "/v1beta/openai"},
		{"groq", "GROQ_BASE_URL", "/openai/v1"},
		{"cerebras", "CEREBRAS_BASE_URL", "/v1"},
		{"together", "TOGETHER_BASE_URL", ""},
		{"fireworks", "FIREWORKS_BASE_URL", "/v1"},
		{"azure", "AZURE_OPENAI_ENDPOINT", ""},
		{"azure", "AZURE_OPENAI_BASE_URL", ""},
		{"azure", "ANTHROPIC_FOUNDRY_BASE_URL", ""},
		{"bedrock", "AWS_BEDROCK_BASE_URL", ""},
		{"bedrock", "ANTHROPIC_BEDROCK_BASE_URL", ""},
		{"bedrock", "ANTHROPIC_BEDROCK_MANTLE_BASE_URL", ""},
		{"bedrock", "AWS_ENDPOINT_URL_BEDROCK_RUNTIME", ""},
		{"vertex", "GOOGLE_VERTEX_BASE_URL", ""},
		{"vertex", "ANTHROPIC_VERTEX_BASE_URL", ""},
		{"ollama", "OLLAMA_HOST", "/v1"},
	} {
		value := strings.TrimSpace(getenv(source.variable))
		if source.provider == "ollama" {
			value = convertOllamaHostToURL(value)
		}
		if source.variable == "ANTHROPIC_FOUNDRY_BASE_URL" && strings.TrimSpace(getenv("AZURE_OPENAI_RESOURCE_NAME")) != "" {
			continue // every AZURE_OPENAI variable takes precedence over the ANTHROPIC_FOUNDRY ones
		}
		if _, found := gateways[source.provider]; value != "" && !found {
			gateways = mergeMaps(gateways, map[string]Gateway{source.provider: {source.variable, value, source.apiPath}})
		}
	}
	return gateways
}

// convertOllamaHostToURL converts an OLLAMA_HOST value,
// [SCHEME://][HOST][:PORT][/PATH], to a URL as Ollama's client does. The server
// reads the same variable, so HOST may be a wildcard address, which becomes the
// loopback address.
func convertOllamaHostToURL(value string) string {
	switch value = strings.Trim(value, "\"' \t"); value {
	case "":
		return ""
	case "ollama.com":
		return "https://ollama.com"
	}
	scheme, address, hasScheme := strings.Cut(value, "://")
	defaultPort := cmp.Or(map[string]string{"http": "80", "https": "443"}[scheme], "11434")
	if !hasScheme {
		scheme, address, defaultPort = "http", value, "11434"
	}
	address, path, _ := strings.Cut(address, "/")
	userinfoLength := strings.LastIndexByte(address, '@') + 1
	userinfo, address := address[:userinfoLength], address[userinfoLength:]
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		host = strings.Trim(address, "[]")
	}
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		port = defaultPort
	}
	switch ip, _ := netip.ParseAddr(host); {
	case host == "" || ip == netip.IPv4Unspecified():
		host = "127.0.0.1"
	case ip == netip.IPv6Unspecified():
		host = "::1"
	}
	return scheme + "://" + userinfo + net.JoinHostPort(host, port) + "/" + path
}

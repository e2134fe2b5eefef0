package llm

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"gantry/config"
)

// cloudRoute contains the values that routeModel derives for azure, bedrock and vertex,
// which serve each model family through a different path and API.
type cloudRoute struct {
	routeErr         error  // set if a cloud parameter is missing or invalid
	parameterSources string // the variables and settings that the base URL was built from
	accessHint       string // the next step if the cloud denies access to the model, or does not find it
	keyHeader        string // overrides the API's default header for the API key
	modelPath        string // the Messages endpoint, if it names the model (Vertex AI)
	modelPrefix      string // precedes the model ID in the request body
}

// routeModel returns p with the base URL and API that serve modelID. An empty
// modelID selects the OpenAI-compatible endpoint. It is idempotent.
func (p Provider) routeModel(settings *config.Settings, modelID string) Provider {
	modelID = strings.TrimSpace(modelID)
	if p.Name == "fireworks" && strings.Contains(modelID, "kimi") {
		p.requiredReasoningField = "reasoning_content"
	}
	if !p.usesCloudRouting() {
		return p
	}
	parameters := config.ListCloudParameters(p.Name)
	p.cloudRoute, p.MissingParameters, p.providerQuirks = cloudRoute{}, nil, providerQuirks{lacksAutomaticCaching: p.Name != "azure"}
	p.api = cmp.Or(p.settingsTable.API, selectCloudAPI(p.Name, modelID))
	p.allowsChatFallback = p.settingsTable.API == "" && p.api == "responses"
	p.LacksModelList = p.Name != "azure" || p.api == "messages"
	rootURL := p.settingsTable.BaseURL
	if p.GatewayVariable != "" {
		rootURL = settings.Gateways[p.Name].URL
	}
	if p.Name == "vertex" {
		p.SuggestedKeyCommand = []string{"gcloud", "auth", "print-access-token"}
	} else if rootURL != "" {
		parameters = nil // the parameters only select the host, which rootURL already specifies
	}
	parameterValues := p.resolveParameters(settings, parameters)
	switch {
	case p.routeErr != nil:
		p.BaseURL = ""
	case p.Name == "azure":
		p.routeAzure(cmp.Or(rootURL, parameterValues.Resource))
	case p.Name == "bedrock":
		p.routeBedrock(cmp.Or(rootURL, "https://bedrock-runtime."+parameterValues.Region+".amazonaws.com"))
	default:
		p.routeVertex(rootURL, parameterValues, modelID)
	}
	return p
}

// usesCloudRouting reports whether routeModel derives p's base URL. It is false for a cloud
// whose table has no cloud parameter, and a base_url outside the cloud's domains.
func (p Provider) usesCloudRouting() bool {
	hasParameter := cmp.Or(p.settingsTable.Resource, p.settingsTable.Project, p.settingsTable.Region) != ""
	return config.ListCloudParameters(p.Name) != nil && (p.settingsTable.BaseURL == "" || hasParameter || isCloudEndpointURL(p.settingsTable.BaseURL))
}

// isCloudEndpointURL reports whether baseURL has a cloud's domain and a path that routeModel can complete.
func isCloudEndpointURL(baseURL string) bool {
	parsedURL, err := url.Parse(baseURL)
	if err != nil {
		return false
	}
	isCloudHost := slices.ContainsFunc([]string{".azure.com", ".amazonaws.com", ".api.aws", ".googleapis.com"}, func(suffix string) bool {
		return strings.HasSuffix(parsedURL.Hostname(), suffix)
	})
	return isCloudHost && slices.Contains([]string{"", "openai", "openai/v1", "anthropic", "anthropic/v1"}, strings.Trim(parsedURL.Path, "/"))
}

// selectCloudAPI returns the API for the model family that modelID names. On Azure, modelID
// is a deployment name.
func selectCloudAPI(cloudName, modelID string) string {
	containsAnyFragment := func(fragments ...string) bool {
		return slices.ContainsFunc(fragments, func(fragment string) bool { return strings.Contains(strings.ToLower(modelID), fragment) })
	}
	switch {
	case containsAnyFragment("claude", "sonnet", "opus", "haiku"):
		return "messages"
	case containsAnyFragment("gpt-oss", "deepseek", "llama", "mistral", "grok", "kimi", "qwen", "phi-", "glm", "model-router"):
		return "chat"
	case cloudName == "azure", cloudName == "bedrock" && containsAnyFragment("openai.gpt-"):
		return "responses"
	}
	return "chat"
}

// resolveParameters reads each parameter from the settings, or else from the
// environment. It records a missing or invalid value in p.routeErr.
func (p *Provider) resolveParameters(settings *config.Settings, parameters []config.CloudParameter) (values config.Provider) {
	var sources, missingSettings []string
	for _, parameter := range parameters {
		settingName := parameter.Key + " in [providers." + p.Name + "]"
		variables := slices.Clone(parameter.Variables)
		if p.api == "messages" && p.Name == "vertex" {
			slices.Reverse(variables) // prefers the variable of Anthropic's SDK
		}
		value, source := p.settingsTable.GetParameter(parameter.Key), settingName
		for _, name := range variables {
			if value == "" {
				value, source = settings.CloudVariables[name], name
			}
		}
		if value == "" {
			p.MissingParameters = append(p.MissingParameters, parameter)
			variable := strings.Replace(parameter.Variables[0], "AZURE_OPENAI_RESOURCE_NAME", "AZURE_OPENAI_ENDPOINT or AZURE_OPENAI_RESOURCE_NAME", 1)
			missingSettings = append(missingSettings, fmt.Sprintf("a %s, such as %s: set %s, or %s", parameter.Label, parameter.Example, variable, settingName))
		} else if err := parameter.Validate(value); err != nil {
			p.routeErr = fmt.Errorf("%s %w", source, err)
		}
		values, sources = values.WithParameter(parameter.Key, value), append(sources, source)
	}
	p.parameterSources = strings.Join(sources, " and ")
	if missingSettings != nil {
		p.routeErr = fmt.Errorf("%s needs %s", p.Label, strings.Join(missingSettings, "; and "))
	}
	return values
}

// setCloudURL sets p.BaseURL to rootURL followed by apiPath, which replaces any API path
// that rootURL ends with. An invalid rootURL is kept, so that newProviderClient reports it.
func (p *Provider) setCloudURL(rootURL, apiPath string) {
	p.BaseURL = rootURL
	parsedRootURL, err := url.Parse(rootURL)
	if err != nil || parsedRootURL.Host == "" {
		return
	}
	parsedRootURL.Path = strings.TrimRight(parsedRootURL.Path, "/")
	for _, suffix := range []string{"/responses", "/chat/completions", "/messages", "/v1", "/openai", "/anthropic"} {
		parsedRootURL.Path = strings.TrimSuffix(parsedRootURL.Path, suffix)
	}
	parsedRootURL.Path, parsedRootURL.RawPath = parsedRootURL.Path+apiPath, ""
	p.BaseURL, p.IsLocal = parsedRootURL.String(), isLocalURL(rootURL)
}

// routeAzure sets the base URL and key header for resource, which is a resource name or
// any of the resource's URLs that the Azure portal shows.
func (p *Provider) routeAzure(resource string) {
	const openAISuffix, foundrySuffix = ".openai.azure.com", ".services.ai.azure.com"
	p.accessHint = "Write the model as azure/DEPLOYMENT, and check that the resource has that deployment and permits your requests."
	rootURL := resource
	if p.GatewayVariable == "" && !strings.Contains(resource, "://") {
		rootURL = "https://" + resource + openAISuffix
	}
	for _, suffix := range []string{openAISuffix, foundrySuffix, ".cognitiveservices.azure.com"} {
		// Drop the path and the query, which may name a deployment, a project or an api-version of the older API.
		if name, isAzureHost := strings.CutSuffix(parseHost(rootURL), suffix); isAzureHost && p.api == "messages" {
			rootURL = "https://" + name + foundrySuffix
		} else if isAzureHost {
			rootURL, p.allowsChatFallback = "https://"+name+suffix, false // a 404 means an unknown deployment
		}
	}
	if p.api == "messages" {
		p.keyHeader = anthropicKeyHeader
		p.setCloudURL(rootURL, "/anthropic/v1")
		return
	}
	p.keyHeader = azureKeyHeader
	p.setCloudURL(rootURL, "/openai/v1")
}

func (p *Provider) routeBedrock(rootURL string) {
	p.accessHint = "Check the API key, and that your AWS account can use this model in the region. Most models need an inference profile ID, such as global.MODEL."
	switch {
	case p.api == "messages":
		p.keyHeader = anthropicKeyHeader
		p.setCloudURL(rootURL, "/anthropic/v1")
	case p.api == "chat" && strings.HasPrefix(parseHost(rootURL), "bedrock-mantle."):
		p.setCloudURL(rootURL, "/v1")
	default:
		p.outputLimitField = "max_completion_tokens"
		p.setCloudURL(rootURL, "/openai/v1")
	}
}

func (p *Provider) routeVertex(rootURL string, parameterValues config.Provider, modelID string) {
	p.accessHint = "Check that project " + parameterValues.Project + " has enabled this model and permits your requests, and that region " + parameterValues.Region + " serves it."
	host := parameterValues.Region + "-aiplatform.googleapis.com"
	switch parameterValues.Region {
	case "global":
		host = "aiplatform.googleapis.com"
	case "us", "eu":
		host = "aiplatform." + parameterValues.Region + ".rep.googleapis.com"
	}
	rootURL = cmp.Or(rootURL, "https://"+host)
	locationPath := "/v1/projects/" + parameterValues.Project + "/locations/" + parameterValues.Region
	p.keyHeader = authorizationHeader
	if p.api == "messages" {
		p.modelPath = url.PathEscape(strings.TrimPrefix(modelID, "anthropic/")) + ":streamRawPredict"
		p.setCloudURL(rootURL, locationPath+"/publishers/anthropic/models")
		return
	}
	if !strings.Contains(modelID, "/") {
		p.modelPrefix = "google/"
	}
	if strings.Contains(modelID, "gemini") {
		p.providerQuirks = detectQuirks(geminiBaseURL)
	}
	p.setCloudURL(rootURL, locationPath+"/endpoints/openapi")
}

// writeModelField writes the model field of the request body. For Claude on Vertex AI, whose
// URL names the model, it writes the field that replaces the Anthropic-Version header instead.
func (p Provider) writeModelField(b *objectBuilder, modelID string) {
	if p.modelPath != "" {
		b.setField("anthropic_version", "vertex-2023-10-16")
		return
	}
	b.setField("model", p.modelPrefix+modelID)
}

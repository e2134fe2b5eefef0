package llm

import (
	"cmp"
	"slices"

	"gantry/config"
)

const foundryKeyVariable = "ANTHROPIC_FOUNDRY_API_KEY"

// restrictCredentialVariables removes the environment variables whose credentials are
// meant for a server other than the one in p.table. p.BaseURL must still be the
// vendor's URL. The key_env setting is applied afterwards, and can name any variable.
func (p *Provider) restrictCredentialVariables(settings *config.Settings) {
	if p.settingsTable.KeyEnv != "" || p.HasKeyCommand() {
		p.fallbackKeyVariables, p.tokenVariable = nil, ""
	}
	host := parseHost(p.settingsTable.BaseURL)
	if host == "" {
		return
	}
	gateway, hasGateway := settings.Gateways[p.Name]
	if hasGateway && parseHost(gateway.URL) == host {
		return
	}
	isOtherServer := host != parseHost(p.BaseURL) && !p.usesCloudRouting()
	switch {
	case isOtherServer && isSecondaryProvider(p.Name): // the table may only share the built-in provider's name
		p.APIKeyEnv, p.sdkVariables = "", sdkVariables{}
	case hasGateway: // the token and the headers belong to the gateway that base_url overrides
		p.sdkVariables = sdkVariables{variablesByHeader: p.variablesByHeader}
	}
}

// selectAzureKeyVariables pairs the API key with the variable that selects the resource.
// The ANTHROPIC_FOUNDRY and AZURE_OPENAI variables may describe different resources.
func (p *Provider) selectAzureKeyVariables(settings *config.Settings) {
	hasOtherResource := cmp.Or(p.settingsTable.BaseURL, p.settingsTable.Resource, p.GatewayVariable, settings.CloudVariables["AZURE_OPENAI_RESOURCE_NAME"]) != ""
	if p.GatewayVariable == "ANTHROPIC_FOUNDRY_BASE_URL" || !hasOtherResource && settings.CloudVariables["ANTHROPIC_FOUNDRY_RESOURCE"] != "" {
		p.APIKeyEnv, p.sdkVariables = foundryKeyVariable, sdkVariables{}
		return
	}
	p.fallbackKeyVariables = slices.DeleteFunc(p.fallbackKeyVariables, func(name string) bool { return name == foundryKeyVariable })
}

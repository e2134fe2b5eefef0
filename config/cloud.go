package config

import (
	"cmp"
	"fmt"
	"strings"
)

// CloudParameter is a value that the URL of a cloud provider depends on.
type CloudParameter struct {
	Key            string // the setting's key in [providers.NAME]
	Label, Example string
	// Variables are the environment variables that supply the value if the settings
	// do not.
	Variables []string
}

// ListCloudParameters returns the parameters of azure, bedrock or vertex, and
// nil for any other provider.
func ListCloudParameters(provider string) []CloudParameter {
	switch provider {
	case "azure":
		return []CloudParameter{{"resource", "resource name or endpoint URL", "my-resource", []string{"AZURE_OPENAI_RESOURCE_NAME", "ANTHROPIC_FOUNDRY_RESOURCE"}}}
	case "bedrock":
		return []CloudParameter{{"region", "region", "us-east-1", []string{"AWS_REGION", "AWS_DEFAULT_REGION"}}}
	case "vertex":
		return []CloudParameter{
			{"project", "project ID", "my-project", []string{"GOOGLE_CLOUD_PROJECT", "ANTHROPIC_VERTEX_PROJECT_ID"}},
			{"region", "region", "global", []string{"GOOGLE_CLOUD_LOCATION", "CLOUD_ML_REGION"}},
		}
	}
	return nil
}

func listCloudProviders() []string { return []string{"azure", "bedrock", "vertex"} }

// Validate rejects a value that could select another host or path when it is
// inserted in a URL. The error omits value, which may be a misplaced API key.
func (p CloudParameter) Validate(value string) error {
	validCharacters := strings.TrimSuffix(identifierCharacters, "_") + "-"
	if p.Key == "project" {
		validCharacters += ".:" // a domain-scoped project ID, such as example.com:my-project
	}
	isEndpointURL := p.Key == "resource" && checkURL("", value) == nil
	if strings.Trim(value, ".") == "" || !isEndpointURL && strings.Trim(value, validCharacters) != "" {
		return fmt.Errorf("must be a %s, such as %s", p.Label, p.Example)
	}
	return nil
}

func (p *Provider) getParameterField(key string) *string {
	return map[string]*string{"resource": &p.Resource, "project": &p.Project, "region": &p.Region}[key]
}

// GetParameter returns the value of the CloudParameter with key.
func (p Provider) GetParameter(key string) string { return *p.getParameterField(key) }

// WithParameter returns p with value assigned to the CloudParameter with key.
func (p Provider) WithParameter(key, value string) Provider {
	*p.getParameterField(key) = value
	return p
}

func (p *Provider) checkCloudParameters(tableKey string) error {
	otherParameters := *p
	for _, parameter := range ListCloudParameters(strings.TrimPrefix(tableKey, "providers.")) {
		if value := p.GetParameter(parameter.Key); value != "" {
			if err := parameter.Validate(value); err != nil {
				return &valueError{joinKey(tableKey, parameter.Key), err.Error()}
			}
		}
		otherParameters = otherParameters.WithParameter(parameter.Key, "")
	}
	if cmp.Or(otherParameters.Resource, otherParameters.Project, otherParameters.Region) != "" {
		return &valueError{tableKey, "has a key of another provider: azure takes resource, bedrock takes region, and vertex takes project and region"}
	}
	return nil
}

// readCloudVariables returns the nonempty environment variables of all
// CloudParameters, by name.
func readCloudVariables(getenv func(string) string) (values map[string]string) {
	for _, provider := range listCloudProviders() {
		for _, parameter := range ListCloudParameters(provider) {
			for _, name := range parameter.Variables {
				if value := strings.TrimSpace(getenv(name)); value != "" {
					values = mergeMaps(values, map[string]string{name: value})
				}
			}
		}
	}
	return values
}

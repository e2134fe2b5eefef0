package sandbox

import (
	"strings"
	"testing"
)

func TestSecretEnvEntriesAreDetected(t *testing.T) {
	for expected, entries := range map[bool]string{
		true: "OPENAI_API_KEY=x AWS_SECRET_ACCESS_KEY=x GH_TOKEN=x PGPASSWORD=x MYSQL_PWD=x npm_config__authToken=x SSH_AUTH_SOCK=x SENTRY_DSN=x " +
			"GIT_CONFIG_COUNT=1 GIT_CONFIG_VALUE_0=x REDIS=redis://:pw@host ODD=ghp_0123456789abcdef",
		false: "PATH=/bin HOME=/h GIT_AUTHOR_NAME=x TOKENIZERS_PARALLELISM=x KEYBOARD=x GOPRIVATE=x GIT_CONFIG_GLOBAL=x URL=https://example.com/@scope",
	} {
		for entry := range strings.FieldsSeq(entries) {
			if name, value, _ := strings.Cut(entry, "="); isSecretEntry(name, value) != expected {
				t.Errorf("%s: expected %v", entry, expected)
			}
		}
	}
}

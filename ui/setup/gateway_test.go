package setup

import (
	"net/http"
	"testing"
)

func TestSetupCompletesAtGatewayWithoutModelList(t *testing.T) {
	fixture := newSetupFixture(t)
	fixture.writeFile(fixture.dirs.SettingsFile(), "")
	fixture.env["OPENAI_BASE_URL"] = fixture.server.url + "/v1"
	if gateway := fixture.loadSettings().Gateways["openai"]; gateway.URL == "" {
		t.Fatal("OPENAI_BASE_URL was not read, so the key would go to the vendor")
	}
	fixture.server.setStatus(http.StatusNotFound)
	fixture.openScreen().submitText("openai via")
	fixture.assertScreenContains("sent only to 127.0.0.1")
	fixture.submitText(validAPIKey)
	fixture.assertScreenContains("could not be checked")
	fixture.sendMessages(downKey, enterKey)
	fixture.server.setStatus(0)
	fixture.sendMessages(enterKey)
	fixture.confirmSave()
	fixture.assertSaved("openai/gpt-6.1-sol", "openai", validAPIKey)
}

package event_test

import (
	"encoding/json"
	"strings"
	"testing"

	"gantry/agent/event"
	"gantry/agent/message"
	"gantry/tools/secret"
)

func TestMarshalRedactedNeverAltersSignedReasoning(t *testing.T) {
	const apiKey = "q7Zr2Lw9" + "Xk4Tb8Nm"
	redactor := secret.NewRedactor(secret.Sources{APIKeys: func() []string { return []string{apiKey} }})
	for _, testCase := range []struct {
		thinking   string
		isReplayed bool
	}{{"try https://bob:hunter2@host", true}, {"the key is " + apiKey, false}} {
		providerData := json.RawMessage(`{"thinking":"` + testCase.thinking + `","signature":"abc"}`)
		reply := &message.Message{Reasoning: testCase.thinking, ProviderData: providerData}
		line, err := event.MarshalRedacted(event.Nest("1", "a", event.Reply{Message: reply}), redactor)
		if err != nil || strings.Contains(string(line), apiKey) || reply.ProviderData == nil {
			t.Fatalf("%s: %v", line, err)
		}
		decodedEvent, err := event.Unmarshal(line)
		if err != nil {
			t.Fatal(err)
		}
		storedData := event.Unwrap(decodedEvent).(event.Reply).Message.ProviderData
		if testCase.isReplayed && string(storedData) != string(providerData) || !testCase.isReplayed && storedData != nil {
			t.Errorf("stored %s for %s", storedData, providerData)
		}
	}
}

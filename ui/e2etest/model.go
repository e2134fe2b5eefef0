package e2etest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"

	"gantry/agent/mockmodel"
	"gantry/config"
)

const apiKey = "sk-scripted-0123456789"

func serveModel(s *scenario, args []string) {
	var steps []mockmodel.Step
	for decoder := json.NewDecoder(strings.NewReader(s.ReadFile(args[0]))); decoder.More(); {
		var step mockmodel.Step
		decoder.DisallowUnknownFields()
		s.Check(decoder.Decode(&step))
		steps = append(steps, step)
	}
	s.model = &mockmodel.Model{Script: mockmodel.NewSequence(steps...), ContextWindow: 200_000}
	if len(args) > 1 {
		s.model.ContextWindow = mustParseInt(s, args[1])
	}
	s.Setenv("GANTRY_BASE_URL", startServer(s, s.model))
	s.Setenv("GANTRY_MODEL", "scripted")
	s.Setenv("GANTRY_API_KEY", apiKey)
}

// serveProvider adds the provider named args[0] to the user's config.toml, with the
// base URL of a server for s.model that accepts only apiKey.
func serveProvider(s *scenario, args []string) {
	model := s.model
	baseURL := startServer(s, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if authorization := r.Header.Get("Authorization"); authorization != "Bearer "+apiKey {
			http.Error(w, "Incorrect API key: "+authorization, http.StatusUnauthorized)
			return
		}
		model.ServeHTTP(w, r)
	}))
	dirs, err := config.FindDirs(s.Getenv)
	s.Check(err)
	s.Check(config.AddProvider(dirs, args[0], baseURL))
	for _, name := range []string{"GANTRY_BASE_URL", "GANTRY_MODEL", "GANTRY_API_KEY"} {
		s.Setenv(name, "")
	}
	s.Setenv("KEY", apiKey)
}

func startServer(s *scenario, handler http.Handler) (baseURL string) {
	server := httptest.NewServer(handler)
	s.Defer(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server.URL + "/v1"
}

func printRequest(s *scenario, args []string) {
	requests, stdout := s.model.Requests(), s.Stdout()
	requestNumber := len(requests)
	if args[0] == "count" {
		fmt.Fprintln(stdout, requestNumber)
		return
	}
	if args[0] != "last" {
		requestNumber = mustParseInt(s, args[0])
	}
	if requestNumber < 1 || requestNumber > len(requests) {
		s.Fatalf("request %d is out of range; the model received %d requests", requestNumber, len(requests))
	}
	request := requests[requestNumber-1]
	fmt.Fprintf(stdout, "system: %s\ntools:", request.SystemPrompt)
	for _, tool := range request.Tools {
		fmt.Fprint(stdout, " ", tool.Name)
	}
	for _, message := range request.Messages {
		fmt.Fprintf(stdout, "\n%s: %s", message.Role, message.Text)
		for _, call := range message.Calls {
			fmt.Fprintf(stdout, "\ncall: %s %s", call.Name, call.Arguments)
		}
	}
	fmt.Fprintln(stdout)
}

func mustParseInt(s *scenario, text string) int {
	number, err := strconv.Atoi(text)
	s.Check(err)
	return number
}

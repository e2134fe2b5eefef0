package mcp

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"go.uber.org/goleak"

	"gantry/config"
)

const pngData = "\x89PNG\r\n\x1a\nrest"

// TestMain runs the test binary as a fake server if FAKE_SERVER is set.
func TestMain(m *testing.M) {
	switch os.Getenv("FAKE_SERVER") {
	case "":
		goleak.VerifyTestMain(m)
	case "crash":
		fmt.Fprintln(os.Stderr, strings.Repeat("noise\n", 50_000), "bad token", os.Getenv("TOKEN"))
		os.Exit(3)
	case "silent":
		signal.Ignore(syscall.SIGTERM)
		time.Sleep(time.Minute)
	case "stalled": // stops reading stdin after 4 KiB
		blockedReader, _ := io.Pipe()
		input := io.NopCloser(io.MultiReader(io.LimitReader(os.Stdin, 4096), blockedReader))
		go newFakeServer(nil).Run(context.Background(), &sdk.IOTransport{Reader: input, Writer: os.Stdout}) //nolint:errcheck // it never returns
		time.Sleep(time.Minute)
	case "modern":
		_ = newFakeServer(newLatestProtocolOptions()).Run(context.Background(), &sdk.StdioTransport{})
	default:
		_ = newFakeServer(nil).Run(context.Background(), &sdk.StdioTransport{})
	}
}

func newLatestProtocolOptions() *sdk.ServerOptions {
	return &sdk.ServerOptions{SupportedProtocolVersions: []string{"2026-07-28"}}
}

func newStdioConfig(mode string) config.MCPServer {
	executablePath, _ := os.Executable()
	return config.MCPServer{Command: executablePath, Env: map[string]string{"FAKE_SERVER": mode}}
}

func newFakeServer(options *sdk.ServerOptions) *sdk.Server {
	s := sdk.NewServer(&sdk.Implementation{Name: "fake"}, options)
	addTool := func(name, schema string, handleCall func(ctx context.Context, args string) []sdk.Content) {
		t := &sdk.Tool{Name: name, InputSchema: json.RawMessage(schema), Annotations: &sdk.ToolAnnotations{ReadOnlyHint: name == "echo"}}
		s.AddTool(t, func(ctx context.Context, r *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			return &sdk.CallToolResult{Content: handleCall(ctx, string(r.Params.Arguments)), IsError: name == "fail"}, nil
		})
	}
	newTextContent := func(text ...any) []sdk.Content { return []sdk.Content{&sdk.TextContent{Text: fmt.Sprint(text...)}} }
	const anyObjectSchema = `{"type": "object"}`
	addTool("echo", `{"$schema": "http://json-schema.org/draft-07/schema#", "type": "object", "required": ["text"],
		"properties": {"text": {"type": "string"}, "id": {"type": "integer"}}}`,
		func(_ context.Context, args string) []sdk.Content { return newTextContent(args) })
	addTool("fail", anyObjectSchema, func(context.Context, string) []sdk.Content { return newTextContent("no such row") })
	addTool("get.env", anyObjectSchema, func(context.Context, string) []sdk.Content { return newTextContent(os.Environ()) })
	addTool("exit", anyObjectSchema, func(context.Context, string) []sdk.Content { os.Exit(7); return nil })
	addTool("hang", anyObjectSchema, func(ctx context.Context, _ string) []sdk.Content { <-ctx.Done(); return nil })
	addTool("image", anyObjectSchema, func(context.Context, string) []sdk.Content {
		return []sdk.Content{&sdk.ImageContent{MIMEType: "image/jpeg", Data: []byte(pngData)}, &sdk.ImageContent{MIMEType: "image/png", Data: []byte{0}}}
	})
	addTool("spawn", anyObjectSchema, func(context.Context, string) []sdk.Content {
		// The child keeps the FIFO open until it exits.
		childCmd := exec.Command("/bin/sh", "-c", "exec sleep 60 >alive")
		return newTextContent(childCmd.Start())
	})
	addTool("add_tool", anyObjectSchema, func(context.Context, string) []sdk.Content {
		addTool("zebra", anyObjectSchema, nil)
		return nil
	})
	return s
}

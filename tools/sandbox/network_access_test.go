package sandbox_test

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"

	"gantry/tools/filetest"
	"gantry/tools/fspath"
	"gantry/tools/shell"
)

func TestNetworkAccessGrantsNoOtherAccess(t *testing.T) {
	homeDir := filetest.CreateTempDir(t)
	t.Setenv("HOME", homeDir)
	t.Setenv("NPM_TOKEN", "private-content")
	t.Setenv("HTTPS_PROXY", "http://me:pw@proxy.example")
	filetest.WriteFiles(t, homeDir, ".ssh/id_ed25519", "private-content", "p/.env", "private-content", "p/.npmrc", "\ufeff@own:registry = https://own.example\r\n", ".cargo/config.toml", "# mirror\n",
		".npmrc", "registry=https://mirror.example\n; registry=https://old.example\n//mirror.example/:_authToken=private-content\n_auth=private-content\nstrict-ssl=true\n")
	for _, name := range []string{"CARGO_HOME", "npm_config_userconfig", "NPM_CONFIG_USERCONFIG", "npm_config_registry", "NPM_CONFIG_REGISTRY"} {
		t.Setenv(name, "")
	}
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	connectScript := fmt.Sprint("true 3<>/dev/tcp/127.0.0.1/", server.Listener.Addr().(*net.TCPAddr).Port)
	r := newSandboxedRunner(t, shell.Options{Root: homeDir + "/p"})
	r.UsePrivateDependencyStores()
	runWithNetwork := func(script string) shell.Outcome {
		return mustExecute(t, r, shell.Command{Script: script, IsSandboxed: true, HasNetwork: true})
	}

	if o := runWithNetwork(connectScript + ` && mkdir -p "$GOMODCACHE" && echo fetched >"$GOMODCACHE/dep"`); !o.IsSuccess() {
		t.Fatal(o)
	}
	if o := mustRunSandboxed(t, r, `cat "$GOMODCACHE/dep"; echo "$HTTPS_PROXY"; `+connectScript); o.IsSuccess() || o.Stdout.Text != "fetched\n\n" {
		t.Error("without network access:", o)
	}
	if o := runWithNetwork("touch ../outside"); o.IsSuccess() || fspath.Exists(homeDir+"/outside") {
		t.Error("the command wrote outside the project:", o)
	}
	output := runWithNetwork(`env; cat ~/.ssh/* ~/.npmrc .env "$CARGO_HOME/config.toml"`).Stdout.Text
	for text, expected := range map[string]bool{
		"private-content": false, "old.example": false, "CARGO_NET_OFFLINE": false, "# mirror": true, "HTTPS_PROXY=http://me:pw@proxy.example": true,
		"npm_config_registry=https://mirror.example\n": true, "npm_config_strict_ssl=true": true,
		"npm_config_@own:registry=https://own.example\n": runtime.GOOS == "linux" || strings.Contains(output, "@own"), // older bash versions drop this variable name
	} {
		if strings.Contains(output, text) != expected {
			t.Errorf("%q: expected presence in the output to be %v", text, expected)
		}
	}
}

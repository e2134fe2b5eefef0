//go:build toolchains

package cli_test

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// These tests fetch real dependencies with the go and npm configuration of this machine.

// getClientEnv returns the environment without the variables that locate the user's gantry files.
func getClientEnv() []string {
	return slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "HOME=") || strings.HasPrefix(entry, "XDG_") || strings.HasPrefix(entry, "GANTRY_")
	})
}

func TestTeamBuildsWithRealGoModules(t *testing.T) {
	env := buildGoEnv(t, append(getClientEnv(), "GOPROXY="+mustRunCommand(t, exec.Command("go", "env", "GOPROXY")))...)
	team := newGoTeam("github.com/google/uuid", "v1.6.0", "dep.NameSpaceDNS.String()[:8]", "6ba7b810")
	assertTeamBuildsProject(t, team, env, "go.sum", "go test ./... && go run .", "Ada 6ba7b810")
}

func TestTeamBuildsWithBunAndBiome(t *testing.T) {
	env := append(getClientEnv(), "npm_config_userconfig="+mustRunCommand(t, exec.Command("npm", "config", "get", "userconfig")))
	team := scriptedTeam{
		plan: "---\nsetup: npm install --no-audit --no-fund\ncheck: npm run check\ntasks:\n" +
			"  - {name: greet, description: Greet., owns: [src/greet.ts, src/greet.test.ts]}\n" +
			"  - {name: names, description: List names., owns: [src/names.ts, src/names.test.ts]}\n" +
			"  - {name: cli, description: Wire it., owns: [src/main.ts, package.json, package-lock.json], after: [greet, names]}\n---\n# Architecture\n",
		scaffold: map[string]string{
			".gitignore": "node_modules\n",
			"package.json": `{"name": "greeter", "type": "module", "scripts": {"check": "biome check src && bun test", "start": "bun src/main.ts"},
				"dependencies": {"ms": "2.1.3"}, "devDependencies": {"bun": "^1", "@biomejs/biome": "^2"}}`,
		},
		filesByTask: map[string]map[string]string{
			"greet": {
				"src/greet.ts":      "import ms from \"ms\";\n\nexport const hello = (name: string) => `${name} in ${ms(60000)}`;\n",
				"src/greet.test.ts": "import { expect, test } from \"bun:test\";\nimport { hello } from \"./greet\";\n\ntest(\"hello\", () => expect(hello(\"x\")).toBe(\"x in 1m\"));\n",
			},
			"names": {
				"src/names.ts":      "export const first = \"Ada\";\n",
				"src/names.test.ts": "import { expect, test } from \"bun:test\";\nimport { first } from \"./names\";\n\ntest(\"first\", () => expect(first).toBe(\"Ada\"));\n",
			},
			"cli": {"src/main.ts": "import { hello } from \"./greet\";\nimport { first } from \"./names\";\n\nconsole.log(hello(first));\n"},
		},
		testCommand: "npm run check",
	}
	assertTeamBuildsProject(t, team, env, "package-lock.json", "npm ci && npm run check && npm start --silent", "Ada in 1m")
}

# Install Task with: go install github.com/go-task/task/v3/cmd/task@v3.55.0
version: "3"

set: [errexit, nounset, pipefail]

tasks:
  default:
    silent: true
    cmd: '{{shellQuote .TASK_EXE}} --list --sort none'

  build:
    desc: Build ./gantry
    env: {CGO_ENABLED: "0"}
    cmd: go build -o gantry .

  test:
    desc: Run the tests; pass flags for `go test` after --
    cmd: go test ./... {{.CLI_ARGS}}

  lint:
    desc: Run golangci-lint, which is installed into .bin/ on first use
    cmd: sh .ci/lint {{.CLI_ARGS}}

  check:
    desc: Run the linter, go vet and the tests
    cmds:
      - sh .ci/lint
      - go vet ./...
      - go test ./...

  bench:
    desc: Run the benchmarks, one package at a time
    cmd: go test -p 1 ./... -run '^$' -bench . -benchmem {{.CLI_ARGS}}

  test:live:
    desc: Test against a real llama.cpp server; downloads the server and a small model
    cmd: sh testdata/live/run.sh {{.CLI_ARGS}}

  catalog:
    desc: Regenerate the model catalog from models.dev; pass another URL or an api.json file after --
    cmd: go run ./agent/llm/catalog/generate -output agent/llm/catalog/snapshot.tsv {{.CLI_ARGS}}

  screenshot:
    desc: Generate docs/screen.svg from gantry demo
    deps: [build]
    cmd: go run ./ui/e2etest/screenshot ./gantry docs/screen.svg

  release:
    desc: Build the archives for Linux and macOS into dist/; VERSION=v1.2.3 overrides the version from git describe
    cmd: sh .ci/release {{.VERSION | default "" | shellQuote}}

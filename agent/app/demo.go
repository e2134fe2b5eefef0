package app

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"gantry/agent/mockmodel"
	"gantry/tools/fspath"
	"gantry/tools/git"
)

// DemoPrompt is the request that the demo's scripted model handles.
const DemoPrompt = mockmodel.DemoPrompt

// PrepareDemo creates the sample project in tempDir, which must be empty, and
// returns options for it with a scripted model. All settings and state stay in
// tempDir, and the user's API keys and servers are not visible.
func PrepareDemo(ctx context.Context, tempDir string, options Options) (Options, error) {
	home := fspath.RealPath(tempDir)
	environment := map[string]string{"HOME": home, "NO_COLOR": options.Getenv("NO_COLOR")}
	options.Getenv = func(name string) string { return environment[name] }
	options.Dir = filepath.Join(home, "slug")
	options.Model = &mockmodel.Model{Script: mockmodel.RunDemoScript, ContextWindow: 128_000}
	options.Overrides.CheckCommand = mockmodel.DemoCheckCommand
	if err := createDemoProject(ctx, options.Dir); err != nil {
		return options, fmt.Errorf("cannot create the demo project: %w", err)
	}
	return options, nil
}

func createDemoProject(ctx context.Context, dir string) error {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	for _, file := range mockmodel.ListDemoFiles() {
		if err := os.WriteFile(filepath.Join(dir, file.Path), []byte(file.Content), 0o644); err != nil {
			return err
		}
	}
	repo, err := git.InitRepo(ctx, dir)
	if err != nil {
		return err
	}
	for _, args := range [][]string{
		{"config", "user.name", "gantry demo"}, {"config", "user.email", "demo@example.com"}, {"config", "commit.gpgSign", "false"},
		{"add", "--force", "."}, {"commit", "--quiet", "--message", "Add slug.sh"},
	} {
		if _, err := repo.Run(ctx, nil, args...); err != nil {
			return err
		}
	}
	return nil
}

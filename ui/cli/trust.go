package cli

import (
	"cmp"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"gantry/config"
	"gantry/ui/termtext"
)

func newTrustCommand() *cobra.Command {
	var shouldRevoke bool
	command := &cobra.Command{
		Use:   "trust",
		Short: "Trust this project's settings, agents and git configuration",
		Args:  cobra.NoArgs,
		RunE:  func(*cobra.Command, []string) error { return updateTrust(shouldRevoke) },
	}
	command.Flags().BoolVar(&shouldRevoke, "revoke", false, "stop trusting this project")
	return command
}

// updateTrust grants trust to the project, or revokes it if shouldRevoke is set. It
// opens no workspace, so that invalid rules cannot prevent a revocation.
func updateTrust(shouldRevoke bool) error {
	dirs, dirsErr := config.FindDirs(os.Getenv)
	project, projectErr := config.FindProject(".")
	if err := cmp.Or(dirsErr, projectErr); err != nil {
		return exitError{exitUsage, err}
	}
	root := termtext.EscapeControlChars(project.Root)
	if shouldRevoke {
		if err := config.RevokeTrust(dirs, project); err != nil {
			return err
		}
		return printStdout(root + " is no longer trusted.")
	}
	settings, err := config.Load(dirs, project, os.Getenv)
	if err != nil {
		return exitError{exitUsage, err}
	}
	if err := config.GrantTrust(dirs, project, settings); err != nil {
		return err
	}
	fmt.Printf("Trusted %s.\n", root)
	for _, line := range settings.PendingTrustLines {
		fmt.Printf("  %s\n", termtext.EscapeControlChars(line))
	}
	return nil
}

package sandbox

import (
	"errors"
	"os"
	"testing"

	"gantry/tools/fspath"
)

func TestOnlyStalePrivateDirsAreRemoved(t *testing.T) {
	tmpDir := t.TempDir()
	activeDir, activeLock, activeErr := createPrivateDir(tmpDir)
	staleDir, staleLock, staleErr := createPrivateDir(tmpDir)
	locklessDir, linkPath := tmpDir+"/"+privateDirPrefix+"unlocked", tmpDir+"/"+privateDirPrefix+"link"
	linkTarget := t.TempDir()
	err := errors.Join(activeErr, staleErr, os.Mkdir(locklessDir, 0o700), os.WriteFile(linkTarget+"/"+lockFileName, nil, 0o600), os.Symlink(linkTarget, linkPath),
		os.MkdirAll(staleDir+"/tmp/cache/module", 0o700), os.Chmod(staleDir+"/tmp/cache", 0o500))
	if err != nil {
		t.Fatal(err)
	}
	defer activeLock.Close()
	staleLock.Close() // simulates a killed process

	removeStalePrivateDirs(tmpDir)
	for path, shouldExist := range map[string]bool{activeDir: true, locklessDir: true, linkPath + "/" + lockFileName: true, staleDir: false} {
		if fspath.Exists(path) != shouldExist {
			t.Errorf("%s exists: %v", path, !shouldExist)
		}
	}
}

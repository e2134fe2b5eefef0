package git

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"slices"
	"testing"

	"gantry/tools/git/gittest"
)

func TestExpandLFSPointersReplacesFileByRename(t *testing.T) {
	formatPointer := func(content string) string {
		return fmt.Sprintf("%soid sha256:%x\nsize %d\n", lfsVersionLine, sha256.Sum256([]byte(content)), len(content))
	}
	r := gittest.NewRepo(t, ".gitattributes", "*.bin filter=lfs\n", "stored.bin", formatPointer("content"), "missing.bin", formatPointer("missing"))
	id := fmt.Sprintf("%x", sha256.Sum256([]byte("content")))
	r.WriteFiles(".git/lfs/objects/"+id[:2]+"/"+id[2:4]+"/"+id, "content")
	r.AssertNoError(errors.Join(os.Chmod(r.ResolvePath("stored.bin"), 0o640), os.Link(r.ResolvePath("stored.bin"), r.ResolvePath(".git/old-inode"))))

	missingPaths, err := mustOpenRepo(r).ExpandLFSPointers(t.Context(), nil)
	if err != nil || !slices.Equal(missingPaths, []string{"missing.bin"}) {
		t.Fatalf("ExpandLFSPointers = %q, %v; expected only missing.bin", missingPaths, err)
	}
	info, err := os.Stat(r.ResolvePath("stored.bin"))
	r.AssertNoError(err)
	if content := r.ReadFile("stored.bin"); content != "content" || info.Mode() != 0o640 || r.ReadStatus() != "" {
		t.Errorf("content %q, mode %v, status %q", content, info.Mode(), r.ReadStatus())
	}
	if r.ReadFile(".git/old-inode") != formatPointer("content") {
		t.Error("the pointer file was overwritten in place")
	}
}

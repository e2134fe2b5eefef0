package git

import (
	"fmt"
	"strings"
	"testing"
)

func FuzzParseIndexListing(f *testing.F) {
	f.Add("a\tflags: 1\n", uint32(FlagIntentToAdd|0x4000))
	f.Add("dir/\xff", uint32(0))
	f.Fuzz(func(t *testing.T, path string, flags uint32) {
		_, _ = parseIndexListing(path)
		if strings.Contains(path, "\x00") {
			return
		}
		records, err := parseIndexListing(fmt.Sprintf("100644 abc 0\t%s\x00  ctime: 0:0\n  size: 0\tflags: %x\n", path, flags))
		entries := groupIndexRecords(records)
		expected := IndexEntry{"100644 abc 0\n", flags & (flagAssumeUnchanged | FlagIntentToAdd | flagSkipWorktree)}
		if err != nil || len(entries) != 1 || entries[path] != expected {
			t.Errorf("got %v, %v; expected %v", entries, err, expected)
		}
	})
}

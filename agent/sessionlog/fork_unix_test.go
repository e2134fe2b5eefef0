//go:build unix

package sessionlog

import (
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"gantry/agent/event"
)

func TestIncompleteForkDoesNotHideOriginal(t *testing.T) {
	store := newStore(t)
	log := appendPrompts(t, store.New(), "one")
	assertNoError(t, log.Append(event.Notice{Text: strings.Repeat("x", 2<<20)}))
	assertNoError(t, appendPrompts(t, log, "two").Close())
	assertNoError(t, os.Chtimes(log.path, time.Time{}, time.Now().Add(-time.Hour)))

	var originalLimit syscall.Rlimit
	assertNoError(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &originalLimit))
	assertNoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1 << 20, Max: originalLimit.Max}))
	forkedLog, err := log.Fork()
	assertNoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &originalLimit))
	assertNoError(t, err)
	mustResume(t, store, "", "one", "two")

	assertNoError(t, appendPrompts(t, forkedLog, "three").Close())
	mustResume(t, store, forkedLog.ID, "one", "two", "three")
}

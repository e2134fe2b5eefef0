package event

import (
	"crypto/rand"
	"strings"
	"time"
)

// NewID returns a unique ID. IDs sort by creation time.
func NewID() string {
	return time.Now().UTC().Format("20060102T150405.000000") + "-" + strings.ToLower(rand.Text()[:4])
}

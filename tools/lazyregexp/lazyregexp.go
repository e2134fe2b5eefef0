// Package lazyregexp keeps regular expressions out of the startup time.
package lazyregexp

import (
	"regexp"
	"sync"
)

// New returns a function that compiles expression on its first call.
func New(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}

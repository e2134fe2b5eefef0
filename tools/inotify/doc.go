// Package inotify watches directories on Linux, for scanners that skip unchanged ones.
//
// The kernel queues an event before the system call that caused it returns, so a
// synchronous read at the start of a scan is complete. A library that delivers
// events through a goroutine cannot give that guarantee.
package inotify

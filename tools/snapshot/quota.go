//go:build unix

package snapshot

import (
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// storageLimits limit the size of the store. Tests lower them.
type storageLimits struct {
	largeFileBytes int64 // the size from which a file counts as large
	scanBytes      int64 // maximum bytes that one scan adds; small files get half, and reserveLargeFile limits large ones
	packBytes      int64 // pack size beyond which scans add nothing
	turnBytes      int64 // maximum size of the content that only past turns reference
	totalBytes     int64 // maximum size of all projects' stores together
	turnCount      int
}

func newDefaultLimits() storageLimits {
	return storageLimits{largeFileBytes: 1 << 20, scanBytes: 2 << 30, packBytes: 6 << 30, turnBytes: 1 << 30, totalBytes: 12 << 30, turnCount: 500}
}

type quotaCounter struct{ atomic.Int64 }

func (c *quotaCounter) tryReserveAmount(unitCount, maxUnitCount int64) bool {
	if c.Add(unitCount) <= maxUnitCount {
		return true
	}
	c.Add(-unitCount)
	return false
}

// reserveByPriority reports whether it reserved unitCount. Ignored paths may use
// only half of maxUnitCount. isIgnored is slow, so it is called only beyond that half.
func (c *quotaCounter) reserveByPriority(unitCount, maxUnitCount int64, isIgnored func() bool) bool {
	return c.tryReserveAmount(unitCount, maxUnitCount/2) || !isIgnored() && c.tryReserveAmount(unitCount, maxUnitCount)
}

// storageQuota decides, for one scan, which content is copied into the pack.
// Large files and ignored files cannot use up the space that source files need.
type storageQuota struct {
	storageLimits
	pack               *pack
	getAllowedBytes    func() int64 // returns the number of bytes that the scan may add to the pack
	usedSmallFileBytes quotaCounter
	usedLargeFileBytes quotaCounter
	isDiskFull         atomic.Bool // a file was refused for lack of disk space, so the next scan retries it
}

func (s *Store) newStorageQuota() *storageQuota {
	quota := &storageQuota{storageLimits: s.limits, pack: &s.pack}
	quota.getAllowedBytes = sync.OnceValue(func() int64 {
		allowedBytes := min(s.limits.scanBytes, s.limits.packBytes-s.pack.getSize())
		var diskStatus unix.Statfs_t
		if unix.Statfs(s.dir, &diskStatus) != nil {
			return allowedBytes
		}
		allowedDiskBytes := int64(diskStatus.Bavail / 2 * uint64(diskStatus.Bsize))
		if allowedDiskBytes < chunkSize {
			quota.isDiskFull.Store(true)
		}
		return min(allowedBytes, allowedDiskBytes)
	})
	return quota
}

func (q *storageQuota) saveFile(path string, status *unix.Stat_t, isIgnored func() bool) fileVersion {
	if status.Size >= q.largeFileBytes {
		if !q.reserveLargeFile(status.Size, isIgnored) {
			return fileVersion{Kind: kindOverQuota}
		}
		v, _, err := readVersion(path, status, q.pack)
		return q.applySaveError(v, err)
	}
	v, content, _ := readVersion(path, status, nil)
	switch {
	case !v.Kind.hasContent() || q.pack.hasContent(v.ID):
		return v
	case !q.usedSmallFileBytes.reserveByPriority(status.Size, q.getAllowedBytes()/2, isIgnored):
		return fileVersion{Kind: kindOverQuota}
	}
	return q.applySaveError(v, q.pack.putContent(v.ID, content))
}

// reserveLargeFile reports whether it reserved byteCount bytes. Large files may use
// half of each limit, or three quarters if not ignored, so that an ignored data
// set cannot displace them.
func (q *storageQuota) reserveLargeFile(byteCount int64, isIgnored func() bool) bool {
	reserveQuarters := func(quarterCount int64) bool {
		return q.pack.getSize() <= q.packBytes*quarterCount/4 && q.usedLargeFileBytes.tryReserveAmount(byteCount, q.getAllowedBytes()*quarterCount/4)
	}
	return reserveQuarters(2) || !isIgnored() && reserveQuarters(3)
}

func (q *storageQuota) applySaveError(v fileVersion, err error) fileVersion {
	if err != nil {
		q.isDiskFull.Store(true)
		return fileVersion{Kind: kindOverQuota}
	}
	return v
}

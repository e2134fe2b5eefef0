package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"gantry/tools/fspath"
	"gantry/tools/secret"
)

// buildMountArgs returns bubblewrap's arguments for a file system with rules, which are sorted parents first.
func (p *policy) buildMountArgs(rules []rule) []string {
	args := []string{"--dev", "/dev", "--tmpfs", "/dev/shm", "--dir", "/proc", "--bind", p.tmpDir, p.hostTmpDir}
	// Each tmpfs becomes read-only last, since mount points may have to be created in it.
	finalArgs := []string{"--remount-ro", "/", "--remount-ro", "/dev"}
	mountEmptyDirectory := func(path, mode string) {
		args = append(args, "--perms", mode, "--tmpfs", path)
		finalArgs = append(finalArgs, "--remount-ro", path)
	}
	tmpEntries := map[string]bool{}
	for _, r := range rules {
		// Commands can write /tmp, so make entry a mount point: they then cannot
		// replace it with a symlink that would redirect the mounts below it.
		if entry := p.getTmpEntry(r.path); entry != "" && !tmpEntries[entry] {
			tmpEntries[entry] = true
			mountPoint := filepath.Join(p.tmpDir, filepath.Base(entry))
			if r.access == accessSymlink && r.path == entry {
				_ = os.Symlink(r.sourcePath, mountPoint) // fails if the link exists from a previous command
				continue
			}
			if _, err := os.Readlink(mountPoint); err == nil {
				os.Remove(mountPoint)
			}
			if r.path != entry {
				mountEmptyDirectory(entry, "0755")
			}
		}
		switch r.access {
		case accessAbsent:
			mountEmptyDirectory(r.path, "0755")
		case accessSymlink:
			args = append(args, "--symlink", r.sourcePath, r.path)
		case accessWritable:
			args = append(args, "--bind", r.path, r.path)
		case accessReadOnly:
			args = append(args, "--ro-bind-try", r.path, r.path)
		case accessFiltered:
			args = append(args, "--ro-bind", r.sourcePath, r.path)
		case accessHidden:
			// Commands have no capabilities, so the permission bits also restrict root.
			switch {
			case !r.isDirectory && secret.IsEnvironmentFile(r.path):
				// Mount /dev/null: it cannot be opened on a nodev mount, and dotenv loaders
				// skip a device instead of failing.
				args = append(args, "--ro-bind", os.DevNull, r.path)
			case !r.isDirectory:
				args = append(args, "--ro-bind", p.unreadableFilePath, r.path)
			case slices.ContainsFunc(rules, func(otherRule rule) bool { return otherRule.path != r.path && fspath.IsWithin(otherRule.path, r.path) }):
				mountEmptyDirectory(r.path, "0111")
			default:
				mountEmptyDirectory(r.path, "0000")
			}
		}
	}
	return append(args, finalArgs...)
}

// getTmpEntry returns the entry of the host's /tmp that contains path, or "".
func (p *policy) getTmpEntry(path string) string {
	subpath, ok := strings.CutPrefix(path, p.hostTmpDir+"/")
	if !ok {
		return ""
	}
	name, _, _ := strings.Cut(subpath, "/")
	return filepath.Join(p.hostTmpDir, name)
}

// mountCache retains the last command's mount namespace. bubblewrap needs about
// 0.3 ms per mount, whereas the cost of copying a namespace is negligible.
type mountCache struct {
	mu         sync.Mutex
	namespace  *os.File // nil before the first command
	args       []string
	identities []fileIdentity // the identity of each rule's path, read before mounting
	hostMounts string         // /proc/self/mounts at creation; a later host mount would propagate into namespace as writable
}

// fileIdentity identifies the file at a path. Replacing the file invalidates a
// cached mount, which is then detached or still covers the old file.
type fileIdentity struct {
	inode     uint64
	timestamp unix.StatxTimestamp // distinguishes files that reuse an inode number
}

func readFileIdentity(path string) fileIdentity {
	var stat unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_BASIC_STATS|unix.STATX_BTIME, &stat) != nil {
		return fileIdentity{}
	}
	// Use btime only for directories: relinking a file changes only its ctime.
	if stat.Mode&unix.S_IFMT == unix.S_IFDIR && stat.Mask&unix.STATX_BTIME != 0 {
		return fileIdentity{stat.Ino, stat.Btime}
	}
	return fileIdentity{stat.Ino, stat.Ctime}
}

// openNamespace returns a namespace with the mounts of args. The caller must close it.
func (c *mountCache) openNamespace(args []string, rules []rule, createNamespace func(args []string) (*os.File, error)) (*os.File, error) {
	identities := make([]fileIdentity, len(rules))
	for i, r := range rules {
		if r.access != accessAbsent {
			identities[i] = readFileIdentity(r.path)
		}
	}
	hostMounts, _ := os.ReadFile("/proc/self/mounts") // ignore the error: bubblewrap also fails without /proc
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.namespace == nil || c.hostMounts != string(hostMounts) || !slices.Equal(c.args, args) || !slices.Equal(c.identities, identities) {
		namespace, err := createNamespace(args)
		if err != nil {
			return nil, err
		}
		c.namespace.Close()
		c.namespace, c.args, c.identities, c.hostMounts = namespace, args, identities, string(hostMounts)
	}
	// Open a separate descriptor, since the next command may close c.namespace.
	return os.Open(getDescriptorPath(c.namespace))
}

func (c *mountCache) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.namespace.Close()
	c.namespace = nil
}

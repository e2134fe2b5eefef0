package safefile

import "golang.org/x/sys/unix"

// directoryFlags require only search permission, not read permission.
const directoryFlags = unix.O_DIRECTORY | unix.O_PATH

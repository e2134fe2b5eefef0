package process

import (
	"os"

	"golang.org/x/sys/unix"
)

// ListNewerPIDs lists the running processes that are no older than this one.
func ListNewerPIDs() []int {
	const zombieState = 5 // SZOMB in <sys/proc.h>
	self, err := unix.SysctlKinfoProc("kern.proc.pid", os.Getpid())
	if err != nil {
		return nil
	}
	processes, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	var pids []int
	for i := range processes {
		if p := &processes[i].Proc; p.P_stat != zombieState && p.P_starttime.Sec >= self.Proc.P_starttime.Sec {
			pids = append(pids, int(p.P_pid))
		}
	}
	return pids
}

// readEnviron returns a process's arguments and environment, with a NUL before each entry.
func readEnviron(pid int) []byte {
	environ, _ := unix.SysctlRaw("kern.procargs2", pid)
	return environ
}

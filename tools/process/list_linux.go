package process

import (
	"bytes"
	"os"
	"strconv"
)

// ListNewerPIDs lists the running processes that are no older than this one.
func ListNewerPIDs() []int {
	selfStartTime, _ := readStartTime("self")
	entries, _ := os.ReadDir("/proc")
	var pids []int
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		if startTime, isRunning := readStartTime(entry.Name()); isRunning && startTime >= selfStartTime {
			pids = append(pids, pid)
		}
	}
	return pids
}

func readStartTime(pid string) (startTicks uint64, isRunning bool) {
	const stateFieldIndex, startTimeFieldIndex = 0, 19 // field indexes in /proc/PID/stat, counted after the comm field
	stat, _ := os.ReadFile("/proc/" + pid + "/stat")
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	if len(fields) <= startTimeFieldIndex {
		return 0, false
	}
	startTicks, _ = strconv.ParseUint(string(fields[startTimeFieldIndex]), 10, 64)
	return startTicks, fields[stateFieldIndex][0] != 'Z'
}

// readEnviron returns a process's environment, with a NUL before each entry.
func readEnviron(pid int) []byte {
	environ, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/environ")
	return append([]byte{0}, environ...)
}

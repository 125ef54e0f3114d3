package main

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"time"
)

// stat returns the fields of /proc/PID/stat from the state on, or nil.
func stat(pid int) []string {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return nil
	}
	return strings.Fields(string(text[strings.LastIndexByte(string(text), ')')+1:]))
}

// cpuTime is a process's user and system time, or 0 if there is none.
func cpuTime(pid int) time.Duration {
	const tick = 10 * time.Millisecond
	fields := stat(pid)
	if fields == nil {
		return 0
	}
	user, _ := strconv.Atoi(fields[11])
	kernel, _ := strconv.Atoi(fields[12])
	return time.Duration(user+kernel) * tick
}

func children(parent int) (pids []int) {
	paths, _ := filepath.Glob("/proc/[0-9]*")
	for _, path := range paths {
		pid, _ := strconv.Atoi(filepath.Base(path))
		if fields := stat(pid); fields != nil && fields[1] == strconv.Itoa(parent) {
			pids = append(pids, pid)
		}
	}
	return pids
}

func procField(path, name string) string {
	text, _ := os.ReadFile(path)
	for line := range strings.Lines(string(text)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

func procKB(path, name string) float64 {
	n, _ := strconv.ParseFloat(strings.TrimSuffix(procField(path, name), " kB"), 64)
	return n
}

func hardware() string {
	return fmt.Sprintf("%d cores (%s), %.0f GiB, %s/%s, %s", runtime.NumCPU(), procField("/proc/cpuinfo", "model name"),
		procKB("/proc/meminfo", "MemTotal")/(1<<20), runtime.GOOS, runtime.GOARCH, runtime.Version())
}

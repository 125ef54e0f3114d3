//go:build !darwin

package journal

import "os"

func bootID() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // empty is unknown
	return string(id)
}

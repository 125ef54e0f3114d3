package dev

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

const lockName = "dev.lock"

// claimDir makes dir this process's until the lock is closed or the process
// ends. It refuses a folder that holds other things, whose duebell.yaml would be lost.
func claimDir(dir string) (*flock.Flock, error) {
	lockPath := filepath.Join(dir, lockName)
	if entries, _ := os.ReadDir(dir); len(entries) > 0 {
		if _, err := os.Stat(lockPath); errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("%s holds files that `duebell dev` did not make; give --dir an empty or new folder", dir)
		}
	}
	unusable := func(err error) error { return fmt.Errorf("%w; give --dir a folder that you can write to", err) }
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, unusable(err)
	}
	lock := flock.New(lockPath)
	locked, err := lock.TryLock()
	if err != nil {
		return nil, unusable(err)
	}
	if !locked {
		return nil, fmt.Errorf("another `duebell dev` is running on %s; stop it, or give this one its own --dir and ports", dir)
	}
	if err := os.WriteFile(filepath.Join(dir, ".gitignore"), []byte("*\n"), 0o600); err != nil {
		lock.Close()
		return nil, unusable(err)
	}
	return lock, nil
}

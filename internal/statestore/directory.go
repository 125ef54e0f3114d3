package statestore

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"syscall"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// directory is a state_dir that this process has to itself. It holds the
// database in ledger/, and beside it what must outlive a rebuild.
type directory struct {
	fs       vfs.FS
	path     string
	lock     io.Closer
	instance string
}

const (
	ledgerDir    = "ledger"
	lockFile     = "lock"
	instanceFile = "instance"
	damagedFile  = "damaged"
	instanceSize = 12
)

func lockDirectory(files vfs.FS, path string) (*directory, error) {
	d := &directory{fs: files, path: path}
	if err := files.MkdirAll(path, 0o700); err != nil {
		return nil, d.explain(err)
	}
	var err error
	if d.lock, err = files.Lock(d.file(lockFile)); err != nil {
		if _, unopened := errors.AsType[*fs.PathError](err); unopened {
			return nil, d.explain(err)
		}
		return nil, fmt.Errorf("state_dir %s is in use by another processor; give each its own", path)
	}
	if err := d.loadInstance(); err != nil {
		return nil, errors.Join(d.explain(err), d.release())
	}
	return d, nil
}

func (d *directory) file(name string) string { return d.fs.PathJoin(d.path, name) }
func (d *directory) ledger() string          { return d.file(ledgerDir) }
func (d *directory) release() error          { return d.lock.Close() }

func (d *directory) loadInstance() error {
	if f, err := d.fs.Open(d.file(instanceFile)); err == nil {
		name, err := io.ReadAll(io.LimitReader(f, instanceSize))
		if err = errors.Join(err, f.Close()); err != nil {
			return err
		}
		d.instance = string(name)
	}
	if len(d.instance) == instanceSize && strings.Trim(d.instance, "abcdefghijklmnopqrstuvwxyz234567") == "" {
		return nil
	}
	d.instance = strings.ToLower(rand.Text()[:instanceSize])
	if err := d.write(instanceFile, d.instance+"\n"); err != nil {
		return err
	}
	// The directory is probably new, and Pebble syncs only what it creates itself.
	// The parent may not be readable; then a power cut can cost a restore.
	if parent, err := d.fs.OpenDir(d.fs.PathDir(d.path)); err == nil {
		_, _ = parent.Sync(), parent.Close()
	}
	return nil
}

func (d *directory) write(name, text string) error {
	f, err := d.fs.Create(d.file(name), vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	_, err = io.WriteString(f, text)
	return errors.Join(err, f.Sync(), f.Close())
}

// markDamaged makes the next start rebuild. If even this fails, the next run
// meets the damage again and tries again.
func (d *directory) markDamaged() { _ = d.write(damagedFile, "") }

func (d *directory) markedDamaged() bool {
	_, err := d.fs.Stat(d.file(damagedFile))
	return err == nil
}

func (d *directory) discardLedger() error {
	if err := d.fs.RemoveAll(d.ledger()); err != nil {
		return err
	}
	return d.fs.RemoveAll(d.file(damagedFile))
}

// isDiskTrouble is an error that a rebuild would meet too.
func isDiskTrouble(err error) bool {
	return isFull(err) || errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) || errors.Is(err, syscall.EMFILE)
}

func isFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || errors.Is(err, syscall.EFBIG)
}

func (d *directory) explain(err error) error {
	switch {
	case isFull(err):
		return fmt.Errorf("state_dir %s is full; free some space and start again, nothing is lost: %w", d.path, err)
	case pebble.IsCorruptionError(err):
		return fmt.Errorf("state_dir %s is damaged; start again and it is rebuilt from the changelog: %w", d.path, err)
	}
	return fmt.Errorf("state_dir %s: %w", d.path, err)
}

package journal

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

const (
	fileName = "journal"
	// The seal is empty and never written. A copy that is put back over the directory keeps the journal's inode, but dates the seal anew.
	sealName = "journal.seal"
	// The file grows by a segment at a time, to at most 256 MiB.
	segmentBytes = 256 * SlotBytes
	maxSegments  = 256
)

// File is a journal in a state directory. The zero value notes nothing.
type File struct {
	*Journal
	Remains  Remains
	file     *os.File
	segments [][]byte
	// err is why it has stopped growing, which stopped is told once.
	err     error
	stopped func(error)
}

// Open reads the directory's journal and puts a new one in its place. The caller must hold the
// directory's lock. stopped is told if the file later cannot grow, so that leases go unnoted.
func Open(dir, ledger string, stopped func(error)) (*File, error) {
	path, run := filepath.Join(dir, fileName), Run{Ledger: ledger, Boot: bootID()}
	old, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	seal, err := os.OpenFile(filepath.Join(dir, sealName), os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	defer seal.Close()
	run.File = identify(path, seal)
	f := &File{Remains: Read(old, run), stopped: func(error) {}}
	if f.file, err = os.OpenFile(path+".new", os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600); err != nil {
		return nil, err
	}
	run.File = identify(f.file.Name(), seal)
	f.Journal = New(run, f.grow)
	f.Inherit(&f.Remains)
	if err = f.err; err == nil {
		err = os.Rename(f.file.Name(), path)
	}
	if err != nil {
		return nil, errors.Join(err, f.Close(), os.Remove(f.file.Name()))
	}
	f.stopped = stopped
	return f, nil
}

// identify returns "" if it cannot.
func identify(path string, seal *os.File) string {
	var file, sealed unix.Stat_t
	if unix.Stat(path, &file) != nil || unix.Fstat(int(seal.Fd()), &sealed) != nil {
		return ""
	}
	return fmt.Sprint(file.Dev, file.Ino, sealed.Ctim.Nano())
}

func (f *File) grow() (segment []byte) {
	if f.err != nil {
		return nil
	}
	if segment, f.err = f.addSegment(); f.err != nil {
		f.stopped(f.err)
		return nil
	}
	f.segments = append(f.segments, segment)
	return segment
}

func (f *File) addSegment() ([]byte, error) {
	if len(f.segments) == maxSegments {
		return nil, fmt.Errorf("it has reached %d MiB", maxSegments*segmentBytes>>20)
	}
	// On a full disk, a write to a hole would be a fatal signal instead of an error.
	at := int64(len(f.segments)) * segmentBytes
	if _, err := f.file.WriteAt(make([]byte, segmentBytes), at); err != nil {
		return nil, err
	}
	segment, err := unix.Mmap(int(f.file.Fd()), at, segmentBytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	return segment, os.NewSyscallError("mmap", err)
}

// Close leaves the file as it is. No entry may be used afterwards.
func (f *File) Close() error {
	if f.file == nil {
		return nil
	}
	err := f.file.Close()
	for _, segment := range f.segments {
		err = errors.Join(err, unix.Munmap(segment))
	}
	return err
}

package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

// postgresBin returns the folder of the server's programs, which Debian keeps off the PATH.
func postgresBin() (string, error) {
	if path, err := exec.LookPath("initdb"); err == nil {
		path, err = filepath.EvalSymlinks(path)
		return filepath.Dir(path), err
	}
	if found, _ := filepath.Glob("/usr/lib/postgresql/*/bin"); len(found) > 0 {
		return found[len(found)-1], nil
	}
	return "", errors.New("install PostgreSQL (apt-get install postgresql), or leave river out of --peers")
}

// startPostgres runs a new server in a folder of that name, and returns its URL. Like the broker and
// Redis, it does not wait for the disk before it confirms a write.
func (l *lab) startPostgres(ctx context.Context, s *system, name string) (string, error) {
	const nobody = 65534
	bin, binErr := postgresBin()
	address, addressErr := freeAddress()
	dir := filepath.Join(l.dir, name)
	if err := errors.Join(binErr, addressErr, os.Mkdir(dir, 0o700)); err != nil {
		return "", err
	}
	var user *syscall.Credential
	if os.Geteuid() == 0 { // it refuses to run as root
		user = &syscall.Credential{Uid: nobody, Gid: nobody}
		if err := errors.Join(os.Chmod(l.dir, 0o711), os.Chown(dir, nobody, nobody)); err != nil {
			return "", err
		}
	}
	command := func(program string, args ...string) *exec.Cmd {
		cmd := exec.Command(filepath.Join(bin, program), args...)
		cmd.Dir, cmd.SysProcAttr = dir, &syscall.SysProcAttr{Credential: user}
		return cmd
	}
	if out, err := command("initdb", "-D", ".", "-U", "bench", "--auth", "trust", "--no-sync", "--no-locale", "-E", "UTF8").CombinedOutput(); err != nil {
		return "", fmt.Errorf("initdb: %w\n%s", err, out)
	}
	host, port, _ := net.SplitHostPort(address)
	// SIGQUIT is its way to end at once with all its processes.
	err := s.run(command("postgres", "-D", ".", "-h", host, "-p", port, "-k", "", "-c", "synchronous_commit=off",
		"-c", "shared_buffers=1GB", "-c", "max_wal_size=8GB", "-c", "random_page_cost=1.1", "-c", "jit=off"), syscall.SIGQUIT)
	if err == nil {
		err = s.until(ctx, 50*time.Millisecond, func() bool { return command("pg_isready", "-h", host, "-p", port, "-U", "bench").Run() == nil })
	}
	return "postgres://bench@" + address + "/postgres?sslmode=disable&pool_max_conns=16", err
}

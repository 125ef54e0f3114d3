package stack

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"syscall"
)

// Freeze is SIGSTOP. It returns once the process has stopped running.
func (p *Process) Freeze() {
	p.stack.T.Helper()
	p.Signal(syscall.SIGSTOP)
	p.stack.Until(p.Name+" was frozen", func() bool {
		var status syscall.WaitStatus
		pid, _ := syscall.Wait4(p.Pid(), &status, syscall.WUNTRACED|syscall.WNOHANG, nil)
		return pid == p.Pid()
	})
}

// Fails waits for the process to exit with an error, and returns its last line.
func (p *Process) Fails() string {
	p.stack.T.Helper()
	if p.Wait() == 0 {
		p.stack.T.Fatalf("%s exited without an error", p.Name)
	}
	return lastLines(strings.TrimSpace(p.Log()), 1)
}

// ExitsBeforeLogging waits until the process exits or prints text, and says which.
func (p *Process) ExitsBeforeLogging(text string) (exited bool) {
	p.stack.T.Helper()
	p.asked = true
	p.stack.Until(p.Name+" exited or logged "+text, func() bool {
		exited = !p.Running()
		return exited || strings.Contains(p.Log(), text)
	})
	p.asked = exited
	return exited
}

// Complains waits until the process shows a problem where an operator looks: as
// the error that it exits with, or at /readyz. Then it is killed.
func (p *Process) Complains(about *regexp.Regexp) {
	p.stack.T.Helper()
	p.asked = true
	p.stack.Eventually(func() error {
		said := ""
		if !p.Running() {
			said = p.Fails()
			if !about.MatchString(said) {
				p.stack.T.Fatalf("%s exited with %q, want %s", p.Name, said, about)
			}
		} else if listening.MatchString(p.Log()) {
			_, said = p.Get("/readyz")
		}
		if !about.MatchString(said) {
			return fmt.Errorf("%s says %q, want %s", p.Name, said, about)
		}
		p.stack.T.Log(said)
		return nil
	})
	p.Kill()
}

// WaitMembers waits until the group has settled with n members, each with a shard.
func (s *Stack) WaitMembers(n int) {
	s.T.Helper()
	s.Eventually(func() error {
		groups, err := s.Admin.DescribeGroups(s.Context(), s.Group())
		if err != nil {
			return err
		}
		group, owners := groups[s.Group()], 0
		for _, m := range group.Members {
			if assigned, ok := m.Assigned.AsConsumer(); ok && len(assigned.Topics) > 0 && len(assigned.Topics[0].Partitions) > 0 {
				owners++
			}
		}
		if group.State != "Stable" || len(group.Members) != n || owners != n {
			return fmt.Errorf("the group is %s with %d members and %d owners, want %d", group.State, len(group.Members), owners, n)
		}
		return nil
	})
}

var peakResident = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// PeakResident returns the most memory that a running process has held, in bytes,
// and skips the test outside Linux. Rusage would include this process's own peak,
// which a child inherits.
func (p *Process) PeakResident() int64 {
	p.stack.T.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Pid()))
	if err != nil {
		p.stack.T.Skipf("cannot measure memory here: %v", err)
	}
	kib, err := strconv.ParseInt(string(peakResident.FindSubmatch(status)[1]), 10, 64)
	p.stack.Must(err)
	return kib << 10
}

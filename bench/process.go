package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// A system is the processes of one contender.
type system struct {
	processes []*process
	began     chan time.Time // when each shard was restored, or a first record read
	exited    chan *process
	restores  atomic.Int64
}

type process struct {
	cmd  *exec.Cmd
	gone chan struct{}
	// killer ends it at once.
	killer syscall.Signal

	mu   sync.Mutex
	tail []string
}

func newSystem() *system {
	return &system{began: make(chan time.Time, partitions), exited: make(chan *process, 16)}
}

// start runs a program with this one's environment.
func (s *system) start(program string, args ...string) error {
	return s.run(exec.Command(program, args...), syscall.SIGKILL)
}

func (s *system) run(cmd *exec.Cmd, killer syscall.Signal) error {
	p := &process{cmd: cmd, gone: make(chan struct{}), killer: killer}
	cmd.SysProcAttr = cmp.Or(cmd.SysProcAttr, new(syscall.SysProcAttr))
	cmd.SysProcAttr.Pdeathsig = killer
	output, err := p.cmd.StdoutPipe()
	if err != nil {
		return err
	}
	p.cmd.Stderr = p.cmd.Stdout
	if err := p.cmd.Start(); err != nil {
		return err
	}
	s.processes = append(s.processes, p)
	go func() {
		s.follow(p, output)
		_ = p.cmd.Wait() // ProcessState has the result
		close(p.gone)
		s.exited <- p
	}()
	return nil
}

func (s *system) follow(p *process, output io.Reader) {
	for lines := bufio.NewScanner(output); lines.Scan(); {
		p.mu.Lock()
		p.tail = append(p.tail[max(0, len(p.tail)-20):], lines.Text())
		p.mu.Unlock()

		var entry struct {
			Time time.Time
			Msg  string
		}
		if json.Unmarshal(lines.Bytes(), &entry) == nil && (entry.Msg == "restored" || entry.Msg == "first record") {
			s.restores.Add(1)
			select {
			case s.began <- entry.Time:
			default:
			}
		}
	}
}

// explain adds the end of each log to an error.
func (s *system) explain(err error) error {
	for _, p := range s.processes {
		p.mu.Lock()
		err = fmt.Errorf("%w\n%s:\n  %s", err, filepath.Base(p.cmd.Path), strings.Join(p.tail, "\n  "))
		p.mu.Unlock()
	}
	return err
}

func (s *system) died(p *process) error {
	return s.explain(fmt.Errorf("%s ended: %s", filepath.Base(p.cmd.Path), p.cmd.ProcessState))
}

// stall is how long a system may go without progress.
const stall = 90 * time.Second

// awaitStart returns when the system began to read.
func (s *system) awaitStart(ctx context.Context) (time.Time, error) {
	select {
	case at := <-s.began:
		return at, nil
	case p := <-s.exited:
		return time.Time{}, s.died(p)
	case <-time.After(stall):
		return time.Time{}, s.explain(errors.New("it never began to read; Duebell must log JSON at level info"))
	case <-ctx.Done():
		return time.Time{}, ctx.Err()
	}
}

// awaitCalls returns once the receiver has seen every reminder.
func (s *system) awaitCalls(ctx context.Context, t *tally) error {
	for before := 0; ; {
		select {
		case <-t.done:
			return nil
		case p := <-s.exited:
			return s.died(p)
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(stall):
			seen, _ := t.counts()
			if seen == before {
				return s.explain(fmt.Errorf("the receiver saw only %d of %d reminders", seen, t.wanted))
			}
			before = seen
		}
	}
}

// watch returns what the receiver has seen once that is every reminder, or at
// the latest at end. Unlike in awaitCalls, a stall is a result and no error.
func (s *system) watch(ctx context.Context, t *tally, end time.Time) (seen, error) {
	select {
	case <-t.done:
	case <-time.After(time.Until(end)):
	case p := <-s.exited:
		return seen{}, s.died(p)
	case <-ctx.Done():
		return seen{}, ctx.Err()
	}
	return t.snapshot(), nil
}

// require polls for a step of a row's set-up, which fails if it is not done by end.
func (s *system) require(ctx context.Context, what string, end time.Time, done func() bool) error {
	ctx, cancel := context.WithDeadline(ctx, end)
	defer cancel()
	err := s.until(ctx, 20*time.Millisecond, done)
	if errors.Is(err, context.DeadlineExceeded) {
		return s.explain(fmt.Errorf("gave up waiting for %s", what))
	}
	return err
}

// until polls done for as long as the system is alive.
func (s *system) until(ctx context.Context, every time.Duration, done func() bool) error {
	return poll(ctx, every, func() (bool, error) {
		select {
		case p := <-s.exited:
			return false, s.died(p)
		default:
			return done(), nil
		}
	})
}

// stop ends the processes cleanly, for a ledger that is used again.
func (s *system) stop() { s.signal(syscall.SIGTERM) }

func (s *system) kill() { s.signal(syscall.SIGKILL) }

// signal ignores errors, which mean that the process has already ended.
func (s *system) signal(sig syscall.Signal) {
	for _, p := range s.processes {
		if sig == syscall.SIGKILL {
			_ = p.cmd.Process.Signal(p.killer)
		} else {
			_ = p.cmd.Process.Signal(sig)
		}
	}
	for _, p := range s.processes {
		select {
		case <-p.gone:
		case <-time.After(stall):
			_ = p.cmd.Process.Signal(os.Kill)
			<-p.gone
		}
	}
}

func (s *system) cpu() (total time.Duration) {
	for _, p := range s.processes {
		total += cpuTime(p.cmd.Process.Pid)
		for _, child := range children(p.cmd.Process.Pid) {
			total += cpuTime(child)
		}
	}
	return total
}

// peakMB has only the present share of a child, since PostgreSQL's have most of their memory in common.
func (s *system) peakMB() float64 {
	kb := 0.0
	for _, p := range s.processes {
		kb += procKB(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid), "VmHWM")
		for _, child := range children(p.cmd.Process.Pid) {
			kb += procKB(fmt.Sprintf("/proc/%d/smaps_rollup", child), "Pss")
		}
	}
	return kb * 1024 / 1e6
}

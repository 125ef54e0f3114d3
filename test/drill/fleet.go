package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/duebell/duebell/test/drill/check"
	"github.com/duebell/duebell/test/drill/report"
)

const (
	firstProcessors = 2
	mostProcessors  = 4
)

// fleet is the processors and the router. One goroutine uses it at a time.
type fleet struct {
	bin, logs, disks string
	config           func(sender, stateDir, advertise string) []byte
	patience         time.Duration
	// network is nil if processors reach each other directly.
	network *network

	processors []*process
	router     *process
	all        []*process
	largest    int
	halts      []report.Halt
	// health holds the processes that ended other than as they were told to.
	health   check.Check
	statuses statuses
}

// launch returns once the process handles signals, not once it serves.
func (f *fleet) launch(ctx context.Context, program, disk string) (_ *process, err error) {
	name := fmt.Sprintf("%s.%d", disk, len(f.all))
	p := &process{name: name, disk: disk, logPath: filepath.Join(f.logs, name+".log")}
	var advertise string
	if f.network != nil && program == "processor" {
		var front *link
		if front, err = f.network.newLink(); err != nil {
			return nil, err
		}
		advertise = front.address()
		defer func() {
			if err != nil {
				front.close()
			} else {
				front.serve(p)
			}
		}()
	}
	config := filepath.Join(f.logs, name+".yaml")
	if err := os.WriteFile(config, f.config(name, filepath.Join(f.disks, disk), advertise), 0o600); err != nil {
		return nil, err
	}
	if err := p.start(filepath.Join(f.bin, program), config); err != nil {
		return nil, err
	}
	f.all = append(f.all, p)
	f.health.Judged++
	return p, f.await(ctx, p, p.listens)
}

// await gives up as soon as the process exits.
func (f *fleet) await(ctx context.Context, p *process, condition func() error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	return await(ctx, f.patience, func() error {
		if !p.running() {
			text, _ := os.ReadFile(p.logPath) // reads as empty
			cancel(fmt.Errorf("%s exited: …%s", p.name, text[max(len(text)-400, 0):]))
		}
		return condition()
	})
}

// add starts a processor on the first disk that is free, as it was last left.
func (f *fleet) add(ctx context.Context) (*process, error) {
	for number := 1; ; number++ {
		disk := fmt.Sprint("p", number)
		if !slices.ContainsFunc(f.processors, func(p *process) bool { return p.disk == disk }) {
			return f.addOn(ctx, disk)
		}
	}
}

func (f *fleet) addOn(ctx context.Context, disk string) (*process, error) {
	p, err := f.launch(ctx, "processor", disk)
	if err == nil {
		f.processors = append(f.processors, p)
		f.statuses.add(p)
		f.largest = max(f.largest, len(f.processors))
	}
	return p, err
}

func (f *fleet) startRouter(ctx context.Context) (err error) {
	f.router, err = f.launch(ctx, "retry-router", "router")
	return err
}

func (f *fleet) awaitReady(ctx context.Context) error {
	for _, p := range f.processors {
		if err := f.await(ctx, p, p.ready); err != nil {
			return err
		}
	}
	return nil
}

func (f *fleet) complain(p *process, what string) {
	f.health.Breaches = append(f.health.Breaches, fmt.Sprintf("%s %s; see %s", p.name, what, p.logPath))
}

// retire takes a process off the books, and reports whether it is still running.
func (f *fleet) retire(p *process) bool {
	f.processors = slices.DeleteFunc(f.processors, func(other *process) bool { return other == p })
	running := p.running()
	if !running && !p.ended {
		f.complain(p, "ended by itself with "+p.cmd.ProcessState.String())
	}
	p.ended = true
	return running
}

// kill returns once the process is gone.
func (f *fleet) kill(p *process) {
	if f.retire(p) {
		f.halt(p, syscall.SIGKILL)
		<-p.exited
	}
}

func (f *fleet) halt(p *process, signal syscall.Signal) {
	p.signal(signal)
	f.halts = append(f.halts, report.Halt{Sender: p.name, At: time.Now()})
}

func (f *fleet) stop(ctx context.Context, p *process) {
	if !f.retire(p) {
		return
	}
	p.signal(syscall.SIGTERM)
	select {
	case <-p.exited:
		if !p.cmd.ProcessState.Success() {
			f.complain(p, "answered SIGTERM with "+p.cmd.ProcessState.String())
		}
	case <-time.After(f.patience):
		f.complain(p, "ignored SIGTERM")
	case <-ctx.Done():
	}
	f.kill(p)
}

func (f *fleet) stopProcessors(ctx context.Context) {
	for len(f.processors) > 0 {
		f.stop(ctx, f.processors[0])
	}
}

func (f *fleet) wipe(disk string) error { return os.RemoveAll(filepath.Join(f.disks, disk)) }

func (f *fleet) close() {
	for _, p := range f.all {
		f.kill(p)
	}
}

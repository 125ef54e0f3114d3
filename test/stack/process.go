package stack

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// Process is a running processor or router.
type Process struct {
	Name string
	// Config is its file, and StateDir its state_dir.
	Config, StateDir string

	stack   *Stack
	cmd     *exec.Cmd
	logPath string
	exited  chan struct{}
	asked   bool
}

// Processor starts a processor and waits until it serves its shards. The name
// picks its state directory, so the same name restarts on the same disk.
func (s *Stack) Processor(name string) *Process {
	s.T.Helper()
	return s.Start("processor", name).Ready()
}

// Router starts a retry router and waits until it is ready.
func (s *Stack) Router() *Process {
	s.T.Helper()
	return s.Start("retry-router", "router").Ready()
}

// Start starts a program without waiting for it.
func (s *Stack) Start(program, name string, flags ...string) *Process {
	s.T.Helper()
	p := &Process{
		Name: name, Config: s.WriteConfig(name), StateDir: filepath.Join(s.Dir, name),
		stack: s, logPath: filepath.Join(s.Dir, fmt.Sprintf("%s.%d.log", name, len(s.processes))), exited: make(chan struct{}),
	}
	log, err := os.Create(p.logPath)
	s.Must(err)
	defer log.Close()
	p.cmd = exec.Command(Program(program), append([]string{"--config", p.Config}, flags...)...)
	p.cmd.Stdout, p.cmd.Stderr = log, log
	// The race detector otherwise sleeps for a second at exit, and lets the run go on.
	p.cmd.Env = slices.Concat(os.Environ(), s.Env, []string{"GORACE=halt_on_error=1 atexit_sleep_ms=0"})
	s.Must(p.cmd.Start())
	go func() {
		_ = p.cmd.Wait() // ProcessState has the result
		close(p.exited)
	}()
	s.processes = append(s.processes, p)
	return p
}

// WriteConfig writes the current settings as the named process's file.
func (s *Stack) WriteConfig(name string) string {
	s.T.Helper()
	settings := maps.Clone(s.settings)
	settings["state_dir"] = name
	text, err := json.MarshalIndent(settings, "", "  ") // JSON is YAML
	s.Must(err)
	path := filepath.Join(s.Dir, name+".yaml")
	s.Must(os.WriteFile(path, text, 0o600))
	return path
}

// Run runs a program to its end, and returns what it printed and its exit code.
func (s *Stack) Run(stdin, program string, args ...string) (stdout, stderr string, code int) {
	s.T.Helper()
	var out, errs bytes.Buffer
	cmd := exec.CommandContext(s.Context(), Program(program), args...)
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = s.Dir, strings.NewReader(stdin), &out, &errs
	cmd.Env = append(os.Environ(), s.Env...)
	if err := cmd.Run(); cmd.ProcessState == nil {
		s.T.Fatal(err)
	}
	s.failOnRace(program, errs.String())
	return out.String(), errs.String(), cmd.ProcessState.ExitCode()
}

// Log returns what the process has printed.
func (p *Process) Log() string {
	text, _ := os.ReadFile(p.logPath) // a missing log reads as empty
	return string(text)
}

// WaitLog waits until the process has printed text.
func (p *Process) WaitLog(text string) {
	p.stack.T.Helper()
	p.stack.Until(p.Name+" logged "+text, func() bool { return strings.Contains(p.Log(), text) })
}

var listening = regexp.MustCompile(`"msg":"listening","address":"([^"]+)"`)

// URL waits until the process listens, and returns where.
func (p *Process) URL() string {
	p.stack.T.Helper()
	p.WaitLog(`"msg":"listening"`)
	return "http://" + listening.FindStringSubmatch(p.Log())[1]
}

// Get returns a route's status and body. The status is zero without an answer.
func (p *Process) Get(path string) (int, string) {
	p.stack.T.Helper()
	resp, err := (&http.Client{Timeout: Patience, Transport: &http.Transport{DisableKeepAlives: true}}).Get(p.URL() + path)
	if err != nil {
		return 0, err.Error()
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body) // a cut-off body fails the caller's check
	return resp.StatusCode, string(body)
}

// Ready waits until /readyz answers 200.
func (p *Process) Ready() *Process {
	p.stack.T.Helper()
	p.waitReadyz(http.StatusOK, "")
	return p
}

// NotReady waits until /readyz answers 503 and names text.
func (p *Process) NotReady(text string) {
	p.stack.T.Helper()
	p.waitReadyz(http.StatusServiceUnavailable, text)
}

func (p *Process) waitReadyz(want int, text string) {
	p.stack.T.Helper()
	p.stack.Eventually(func() error {
		if status, body := p.Get("/readyz"); status != want || !strings.Contains(body, text) {
			return fmt.Errorf("%s: /readyz answers %d %q, want %d with %q", p.Name, status, body, want, text)
		}
		return nil
	})
}

// Metric sums the series of a metric that have every given label, as in `class="unknown"`.
func (p *Process) Metric(name string, labels ...string) (sum float64) {
	p.stack.T.Helper()
	_, text := p.Get("/metrics")
series:
	for line := range strings.Lines(text) {
		if !strings.HasPrefix(line, name+"{") && !strings.HasPrefix(line, name+" ") {
			continue
		}
		for _, label := range labels {
			if !strings.Contains(line, label) {
				continue series
			}
		}
		value, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
		p.stack.Must(err)
		sum += value
	}
	return sum
}

// Pid is the process id.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Signal sends a signal, unless the process has ended.
func (p *Process) Signal(sig syscall.Signal) {
	p.stack.T.Helper()
	p.asked = p.asked || sig == syscall.SIGTERM || sig == syscall.SIGKILL
	if err := p.cmd.Process.Signal(sig); !errors.Is(err, os.ErrProcessDone) {
		p.stack.Must(err)
	}
}

// Reload rewrites the process's file from the current settings, and waits until
// it has taken them.
func (p *Process) Reload() {
	p.stack.T.Helper()
	const done = "reloaded the configuration"
	before := strings.Count(p.Log(), done)
	p.stack.WriteConfig(p.Name)
	p.Signal(syscall.SIGHUP)
	p.stack.Until(p.Name+" reloaded", func() bool { return strings.Count(p.Log(), done) > before })
}

// Wait waits for the process to end, and returns its exit code.
func (p *Process) Wait() int {
	p.stack.T.Helper()
	p.asked = true
	select {
	case <-p.exited:
	case <-time.After(Patience):
		p.stack.T.Fatalf("%s did not exit", p.Name)
	}
	return p.cmd.ProcessState.ExitCode()
}

// Stop stops the process cleanly, if it is running.
func (p *Process) Stop() {
	p.stack.T.Helper()
	if !p.Running() {
		return
	}
	if !p.asked {
		p.Signal(syscall.SIGTERM)
	}
	p.Signal(syscall.SIGCONT)
	if code := p.Wait(); code != 0 {
		p.stack.T.Fatalf("%s exited with %d after SIGTERM", p.Name, code)
	}
}

// Kill is kill -9.
func (p *Process) Kill() {
	p.stack.T.Helper()
	p.Signal(syscall.SIGKILL)
	p.Wait()
}

// CPU is the processor time that a process which has ended used.
func (p *Process) CPU() time.Duration {
	return p.cmd.ProcessState.UserTime() + p.cmd.ProcessState.SystemTime()
}

// Wipe deletes the state directory of a process that has ended.
func (p *Process) Wipe() { p.stack.Must(os.RemoveAll(p.StateDir)) }

// Running reports whether the process has not ended.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

func (p *Process) diedUnasked() bool { return !p.asked && !p.Running() }

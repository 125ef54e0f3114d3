package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/duebell/duebell/test/stack"
)

// terminal types what the manual shows, in the stack's folder and with the built programs on its path.
type terminal struct {
	*stack.Stack
	// preview is the last token that a command printed. It is typed in place of the page's.
	preview string
}

func (term *terminal) command(line string) *exec.Cmd {
	cmd := exec.CommandContext(term.Context(), "sh", "-c", line)
	cmd.Dir = term.Dir
	cmd.Env = append(os.Environ(), "PATH="+filepath.Dir(stack.Program("duebell"))+":"+os.Getenv("PATH"))
	return cmd
}

// leftRunning is a program that runs until its test ends.
type leftRunning struct {
	stack   *stack.Stack
	logPath string
}

// leaveRunning gives the command a process group, since `go run` passes no signal on.
func leaveRunning(s *stack.Stack, cmd *exec.Cmd) leftRunning {
	s.T.Helper()
	log, err := os.CreateTemp(s.Dir, "*.log")
	s.Must(err)
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	s.Must(cmd.Start())
	s.T.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // it may have ended
		_ = cmd.Wait()                                      // which reports the kill
	})
	return leftRunning{s, log.Name()}
}

func (b leftRunning) output() string {
	text, err := os.ReadFile(b.logPath)
	b.stack.Must(err)
	return string(text)
}

func (b leftRunning) waitFor(shown string) {
	b.stack.T.Helper()
	b.stack.Eventually(func() error { return hasLines(b.output(), shown) })
}

var (
	previewFlag = regexp.MustCompile(`--preview \w+`)
	// varying is what differs from run to run: times, lengths of time, ports, digests, tokens, and which call it took.
	varying = regexp.MustCompile(`\d{4}[-/]\d\d[-/]\d\d[T ][\d:]+Z?|\b(\d[\d.]*(ms|[smhd]))+\b|127\.0\.0\.1:\d+|\b[0-9a-f]{12}\b|--preview \w+|call \d+`)
)

func steadyLines(text string) (lines []string) {
	for line := range strings.Lines(varying.ReplaceAllString(text, "#")) {
		line = strings.Join(strings.Fields(line), " ")
		if line != "" && line != "…" {
			lines = append(lines, line)
		}
	}
	return lines
}

// hasLines checks that the output has each line that a page shows, in order.
func hasLines(output, shown string) error {
	rest := steadyLines(output)
	for _, line := range steadyLines(shown) {
		at := slices.Index(rest, line)
		if at < 0 {
			return fmt.Errorf("the page shows %q, but the output is:\n%s", line, output)
		}
		rest = rest[at+1:]
	}
	return nil
}

var (
	// A block is a file if the paragraph before it ends in the file's name and a colon.
	blockOfPage = regexp.MustCompile("(?s)(?:(end of )?`([\\w.]+)`:\n\n)?```(\\w+)\n(.*?)```")
	onlyAsks    = regexp.MustCompile(`^duebell (show|status|causes)\b`)
)

// follow saves a page's files and types its console blocks, in order. It returns the programs that
// are left running, by their commands.
func (term *terminal) follow(page string) map[string]leftRunning {
	term.T.Helper()
	running := map[string]leftRunning{}
	for _, block := range blockOfPage.FindAllStringSubmatch(page, -1) {
		appends, name, language, text := block[1] != "", block[2], block[3], block[4]
		switch {
		case language == "console":
			for _, step := range strings.Split("\n"+text, "\n$ ")[1:] {
				line, shown, _ := strings.Cut(step, "\n")
				term.enter(line, shown, running)
			}
		case name != "":
			term.save(name, text, appends)
		}
	}
	return running
}

func (term *terminal) save(name, text string, appends bool) {
	path := filepath.Join(term.Dir, name)
	if appends {
		before, err := os.ReadFile(path)
		term.Must(err)
		text = string(before) + text
	}
	term.Must(os.WriteFile(path, []byte(text), 0o600))
}

func (term *terminal) enter(line, shown string, running map[string]leftRunning) {
	term.T.Helper()
	run := func() error {
		out, err := term.command(previewFlag.ReplaceAllLiteralString(line, term.preview)).CombinedOutput()
		if err != nil {
			return fmt.Errorf("%s: %w\n%s", line, err, out)
		}
		if flag := previewFlag.Find(out); flag != nil {
			term.preview = string(flag)
		}
		return hasLines(string(out), shown)
	}
	switch {
	case strings.HasPrefix(line, "duebell dev"):
		running[line] = leaveRunning(term.Stack, term.command("exec "+line+" --broker-port 0 --http-port 0"))
		running[line].waitFor(shown)
	case strings.HasPrefix(line, "go run"):
		running[line] = leaveRunning(term.Stack, term.command(line))
		running[line].waitFor(shown)
	case onlyAsks.MatchString(line): // a reader is slower than a test, and would look again
		term.Eventually(run)
	default:
		term.Must(run())
	}
}

package broker

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// clusterID is fixed so that a kept directory can be started again.
const clusterID = "ZHVlYmVsbC10ZXN0LWthZg"

// logTailLines is enough for a Java exception and the chain of its causes.
const logTailLines = 15

// node is one Kafka server's files, addresses and current process.
type node struct {
	id    int
	dir   string
	jars  string
	addrs map[string]string // by listener name

	mu   sync.Mutex
	proc *child // nil before the first start
}

func (n *node) path(name string) string { return filepath.Join(n.dir, name) }

// format writes the node's settings, and prepares its storage if that is new.
func (n *node) format(ctx context.Context, properties []byte, extra []string) error {
	if err := os.MkdirAll(n.dir, 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(n.path("server.properties"), properties, 0o600); err != nil {
		return err
	}
	args := slices.Concat([]string{
		"-XX:TieredStopAtLevel=1", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", n.jars,
		"kafka.tools.StorageTool", "format", "--ignore-formatted",
		"--cluster-id", clusterID, "--config", n.path("server.properties"),
	}, extra)
	if out, err := exec.CommandContext(ctx, "java", args...).CombinedOutput(); err != nil {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return fmt.Errorf("format Kafka node %d; check its properties, and that java -version is 17 or newer: %w\n%s", n.id, err, out)
	}
	return nil
}

func (n *node) start() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.proc.running() {
		return nil
	}
	log, err := os.OpenFile(n.path("kafka.log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command("java", "-Xms256m", "-Xmx512m", "-XX:+ExitOnOutOfMemoryError",
		"-Dorg.slf4j.simpleLogger.showDateTime=true", "-Dorg.slf4j.simpleLogger.dateTimeFormat=HH:mm:ss.SSS",
		"-cp", n.jars, "kafka.Kafka", n.path("server.properties"))
	cmd.Stdout, cmd.Stderr = log, log
	n.proc, err = startChild(cmd)
	if err != nil {
		return fmt.Errorf("start Kafka node %d: %w", n.id, err)
	}
	return nil
}

func (n *node) kill() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if !n.proc.running() {
		return nil
	}
	return n.proc.kill()
}

func (n *node) signal(sig os.Signal) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.proc.process.Signal(sig)
}

func (n *node) running() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.proc.running()
}

// logTail is for errors, which outlive a temporary directory. It leaves out
// stack frames and INFO lines, of which a failing server logs hundreds.
func (n *node) logTail() string {
	log, err := os.ReadFile(n.path("kafka.log"))
	if err != nil {
		return err.Error()
	}
	var lines []string
	for line := range strings.Lines(string(log)) {
		if line != "\n" && !strings.HasPrefix(line, "\t") && !strings.Contains(line, "] INFO ") {
			lines = append(lines, line)
		}
	}
	return strings.Join(lines[max(0, len(lines)-logTailLines):], "")
}

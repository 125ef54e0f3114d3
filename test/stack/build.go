package stack

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"testing"

	"github.com/duebell/duebell/test/broker"
)

var binDir string

// Race says that the programs run under the race detector, which takes memory of its own.
var Race bool

// Main builds the programs, starts the shared broker if there is one, and runs a
// suite. Under -race the programs are built with it too. DUEBELL_TEST_PROGRAMS names
// a folder of programs to test instead, which shows whether a test fails on an older build.
func Main(m *testing.M) int {
	flag.Parse()
	if testing.Short() {
		fmt.Println("skipped under -short: this suite drives the built programs")
		return 0
	}
	binDir = os.Getenv("DUEBELL_TEST_PROGRAMS")
	if binDir != "" {
		return broker.Main(m)
	}
	var err error
	binDir, err = os.MkdirTemp("", "duebell-bin")
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	defer os.RemoveAll(binDir)
	args := []string{"build", "-ldflags=-s -w", "-o", binDir}
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args, Race = append(args, "-race"), true
		Patience *= 5 // the store is over ten times slower, since Pebble checks its invariants too
	}
	for _, program := range []string{"processor", "retry-router", "duebell"} {
		args = append(args, "github.com/duebell/duebell/cmd/"+program)
	}
	if out, err := exec.Command("go", args...).CombinedOutput(); err != nil {
		fmt.Fprintf(os.Stderr, "building the programs: %v\n%s", err, out)
		return 1
	}
	return broker.Main(m)
}

// Program returns the path of a built program. An absolute path, such as that of
// a released build, stands for itself.
func Program(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(binDir, name)
}

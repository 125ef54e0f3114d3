// Package examples_test runs each example with the command that its README gives.
package examples_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestEachExampleEndsAsItsStorySays(t *testing.T) {
	if testing.Short() {
		t.Skip("each example is built and run")
	}
	configs, err := filepath.Glob("*/duebell.yaml")
	if err != nil || len(configs) == 0 {
		t.Fatalf("found no example: %v", err)
	}
	for _, config := range configs {
		name := filepath.Dir(config)
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			readme, err := os.ReadFile(filepath.Join(name, "README.md"))
			if err != nil {
				t.Fatal(err)
			}
			command := strings.Fields(regexp.MustCompile(`(?m)^go run \S+`).FindString(string(readme)))
			if len(command) != 3 || command[2] != "./examples/"+name {
				t.Fatalf("the README runs %q", command)
			}
			// Linking without debug data takes a third of the time.
			run := exec.CommandContext(t.Context(), "go", "run", "-ldflags=-s -w", command[2])
			run.Dir = ".."
			out, err := run.CombinedOutput()
			if err != nil || !regexp.MustCompile(`All [1-9]\d* checks passed`).Match(out) {
				t.Errorf("%v\n%s", err, out)
			}
		})
	}
}

package dev

import (
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/duebell/duebell/internal/charset"
	"github.com/duebell/duebell/internal/config"
)

// DefaultDir is where a stack keeps its data unless told otherwise.
const DefaultDir = ".duebell"

// ReceiverVariable stands for the sample receiver's URL in a settings file.
const ReceiverVariable = "${DUEBELL_SAMPLE_RECEIVER}"

// ConfigPath is the file through which other commands reach the stack in dir.
func ConfigPath(dir string) string { return filepath.Join(dir, "duebell.yaml") }

//go:embed sample.yaml
var sampleSettings string

// replaced is the settings that tie a file to a place. They are cut out before
// the file is loaded, so the credentials they refer to need not be at hand.
var replaced = []string{"kafka", "create_topics", "state_dir", "listen", "advertise", "tls", "tokens", "router_listen"}

// settings is a file whose place is the stack's.
type settings struct {
	// path is what errors name, and what relative paths start from.
	path string
	text string
}

// place is where the parts of a stack are.
type place struct {
	broker, processor, router, receiverURL, stateDir string
}

// readSettings reads the user's file, or takes the sample if own is "".
func readSettings(own, dir string) (settings, error) {
	if own == "" {
		return settings{ConfigPath(dir), sampleSettings}, nil
	}
	text, err := os.ReadFile(own)
	if err != nil {
		return settings{}, fmt.Errorf("%w; check --config", err)
	}
	return settings{own, charset.String(text)}, nil
}

// movedTo returns the file's settings with the stack's place instead of its own.
// The rest keep their line numbers, so that errors point into the user's file.
func (s settings) movedTo(at place) (*yaml.Node, error) {
	file, err := config.ReadYAML(s.path, strings.ReplaceAll(s.text, ReceiverVariable, at.receiverURL))
	if err != nil {
		return nil, err
	}
	moved := new(yaml.Node)
	err = moved.Encode(map[string]any{
		"kafka":         map[string]any{"brokers": []string{at.broker}, "session_timeout": "6s"},
		"state_dir":     at.stateDir,
		"listen":        at.processor,
		"router_listen": at.router,
	})
	for pair := range slices.Chunk(file.Content, 2) {
		if !slices.Contains(replaced, pair[0].Value) {
			moved.Content = append(moved.Content, pair...)
		}
	}
	return moved, err
}

func (s settings) load(at place) (*config.Config, error) {
	root, err := s.movedTo(at)
	if err != nil {
		return nil, err
	}
	return config.FromYAML(s.path, root)
}

const publishedHeading = "# Written by `duebell dev` for other commands; changes are lost. To use settings\n" +
	"# of your own, run `duebell dev --config FILE`. There the sample receiver's URL\n" +
	"# is " + ReceiverVariable + ".\n"

// publish writes the copy that other commands read. It may hold what the user's
// file holds, so only its owner can read it.
func (s settings) publish(at place, dir string) error {
	root, err := s.movedTo(at)
	if err != nil {
		return err
	}
	home, err := filepath.Abs(filepath.Dir(s.path))
	if err != nil {
		return err
	}
	for pair := range slices.Chunk(root.Content, 2) {
		if pair[0].Value == "schemas" {
			makeAbsolute(pair[1], home)
		}
	}
	text, err := yaml.Marshal(root)
	if err != nil {
		return err
	}
	path := ConfigPath(dir)
	if err := os.WriteFile(path+".new", append([]byte(publishedHeading), text...), 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// makeAbsolute makes the paths in a map of schemas hold from any folder.
func makeAbsolute(schemas *yaml.Node, home string) {
	for name := range slices.Chunk(schemas.Content, 2) {
		for version := range slices.Chunk(name[1].Content, 2) {
			if file := version[1]; !filepath.IsAbs(file.Value) && !strings.HasPrefix(file.Value, "${") {
				file.SetString(filepath.Join(home, file.Value))
			}
		}
	}
}

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/duebell/duebell/test/stack"
)

const root = "../../"

func projectFile(t testing.TB, path string) string {
	t.Helper()
	text, err := os.ReadFile(root + path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// codeBlocks returns a page's code blocks in one language.
func codeBlocks(t testing.TB, page, language string) (blocks []string) {
	t.Helper()
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(projectFile(t, page), -1) {
		blocks = append(blocks, match[1])
	}
	return blocks
}

// atStandIn points a manual's example hosts at a local server.
func atStandIn(settings, url string) string {
	return regexp.MustCompile(`https://\w+\.example\.com`).ReplaceAllLiteralString(settings, url)
}

func TestReadmeCommandsWork(t *testing.T) {
	t.Parallel()
	term := terminal{Stack: stack.New(t, "")}
	if running := term.follow(projectFile(t, "README.md")); len(running) != 1 {
		t.Errorf("the README's session starts %d programs, not duebell dev alone", len(running))
	}
	for line := range strings.Lines(strings.Join(codeBlocks(t, "README.md", "sh"), "")) {
		line, _, _ = strings.Cut(strings.TrimSpace(line), "  #")
		cmd := term.command(line + " --version") // the next test starts the servers
		if target, isMake := strings.CutPrefix(line, "make "); isMake {
			cmd = term.command("make --dry-run " + target) // CI runs the targets, and this test is one of them
			cmd.Dir = root
		}
		mustOutput(t, cmd)
	}
}

func TestReadmeSettingsDeliver(t *testing.T) {
	t.Parallel()
	s := stack.New(t, "")
	settings := codeBlocks(t, "README.md", "yaml")[0]
	s.Configure(atStandIn(regexp.MustCompile(`(?m)^(kafka|topic):.*\n`).ReplaceAllString(settings, ""), s.Receiver.URL))
	s.Processor("a")
	s.Router()
	s.Send(event{"id": "first"})
	s.Expect("first", 1, delivered)
}

func TestLinksInTheManualLeadSomewhere(t *testing.T) {
	t.Parallel()
	var pages []string
	for _, pattern := range []string{"README.md", "docs/*.md", "examples/*.md", "examples/*/*.md"} {
		found, _ := filepath.Glob(root + pattern)
		pages = append(pages, found...)
	}
	link, heading, dropped := regexp.MustCompile(`\]\(([^):]+)\)`), regexp.MustCompile(`(?m)^#+ (.*)`), regexp.MustCompile(`[^\w\- ]`)
	readme := projectFile(t, "README.md")
	for _, page := range pages {
		name := strings.TrimPrefix(page, root)
		if strings.HasPrefix(name, "docs/") && !strings.Contains(readme, "("+name+")") {
			t.Errorf("the README does not list %s", name)
		}
		for _, match := range link.FindAllStringSubmatch(projectFile(t, name), -1) {
			target, anchor, _ := strings.Cut(match[1], "#")
			path := page
			if target != "" {
				path = filepath.Join(filepath.Dir(page), target)
			}
			text, err := os.ReadFile(path)
			found := err == nil && anchor == ""
			for _, h := range heading.FindAllStringSubmatch(string(text), -1) {
				found = found || anchor == strings.ReplaceAll(dropped.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-")
			}
			if !found {
				t.Errorf("%s links to %s, which does not exist", name, match[1])
			}
		}
	}
}

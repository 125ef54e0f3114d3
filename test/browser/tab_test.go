package browser_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/duebell/duebell/test/stack"
)

func chromium(t *testing.T) string {
	t.Helper()
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	const why = "the browser tests need chromium on PATH"
	if os.Getenv("CI") == "true" {
		t.Fatal(why)
	}
	t.Skip(why)
	return ""
}

// deploy is stack.New for a test that needs a browser.
func deploy(t *testing.T, settings string) *stack.Stack {
	t.Helper()
	chromium(t)
	return stack.New(t, settings)
}

// tab is a browser on one processor's console. The test fails if a page logs an
// error, or asks for anything from elsewhere.
type tab struct {
	s    *stack.Stack
	ctx  context.Context
	base string

	mu         sync.Mutex
	complaints []string
	// expected are parts of the complaints that the test provokes.
	expected []string
}

func browse(t *testing.T, s *stack.Stack, p *stack.Process) *tab {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(chromium(t)), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("hide-scrollbars", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.WindowSize(1360, 900), chromedp.StartTimeout(stack.Patience))
	allocator, closeBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(allocator)
	b := &tab{s: s, ctx: ctx, base: p.URL()}
	var reading sync.WaitGroup
	t.Cleanup(func() {
		closeTab()
		closeBrowser()
		reading.Wait()
		b.mu.Lock()
		defer b.mu.Unlock()
		assert.Empty(t, slices.DeleteFunc(b.complaints, func(c string) bool {
			return slices.ContainsFunc(b.expected, func(part string) bool { return strings.Contains(c, part) })
		}))
	})
	s.Must(chromedp.Listen(ctx, func(event any) {
		if sent, ok := event.(*network.EventRequestWillBeSent); ok && !strings.HasPrefix(sent.Request.URL, b.origin()+"/") {
			b.complain("a request for " + sent.Request.URL)
		}
	}))
	messages := chromedp.Console(ctx)
	reading.Go(func() {
		for m, err := range messages {
			if err != nil {
				return
			}
			if m.Type == "error" || m.Type == "warning" || m.Type == chromedp.ConsoleException {
				b.complain(m.Text + " at " + m.URL)
			}
		}
	})
	return b
}

func (b *tab) origin() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.base
}

// moveTo leaves the page, and goes on with another processor.
func (b *tab) moveTo(start func() *stack.Process) {
	run(b, chromedp.Navigate("about:blank"))
	base := start().URL()
	b.mu.Lock()
	defer b.mu.Unlock()
	b.base = base
}

func (b *tab) complain(what string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.complaints = append(b.complaints, what)
}

func (b *tab) tolerate(parts ...string) { b.expected = append(b.expected, parts...) }

func run[T any](b *tab, action chromedp.Action[T]) T {
	b.s.T.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, stack.Patience)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	b.s.Must(err)
	return result
}

func eval[T any](b *tab, format string, args ...any) T {
	b.s.T.Helper()
	return run(b, chromedp.Evaluate[T](fmt.Sprintf(format, args...), chromedp.EvalAwaitPromise))
}

// load does something that leads to another page, which must have this status.
func (b *tab) load(status int, action chromedp.Action[chromedp.Void]) {
	b.s.T.Helper()
	if status != http.StatusOK {
		b.tolerate(fmt.Sprint("status of ", status))
	}
	ctx, cancel := context.WithTimeout(b.ctx, stack.Patience)
	defer cancel()
	response, err := chromedp.RunResponse(ctx, action)
	b.s.Must(err)
	require.EqualValues(b.s.T, status, response.Status, b.text("body"))
}

func (b *tab) open(path string) {
	b.s.T.Helper()
	b.load(http.StatusOK, chromedp.Navigate(b.base+path))
}

func click(selector string) chromedp.Action[chromedp.Void] {
	return chromedp.Click(chromedp.CSS(selector))
}

// follow clicks a link or a form's button.
func (b *tab) follow(selector string) {
	b.s.T.Helper()
	require.True(b.s.T, b.has(selector), "no %s in:\n%s", selector, b.text("body"))
	b.load(http.StatusOK, click(selector))
}

// fill takes the names of fields, each followed by its value.
func (b *tab) fill(pairs ...string) {
	b.s.T.Helper()
	for pair := range slices.Chunk(pairs, 2) {
		eval[string](b, `document.querySelector("main [name=%s]").value = %q`, pair[0], pair[1])
	}
}

func (b *tab) has(selector string) bool {
	b.s.T.Helper()
	return eval[bool](b, `document.querySelector(%q) !== null`, selector)
}

func (b *tab) text(selector string) string {
	b.s.T.Helper()
	return eval[string](b, `document.querySelector(%q)?.innerText ?? ""`, selector)
}

// sees waits, without reloading, until an element has some text.
func (b *tab) sees(selector, want string) {
	b.s.T.Helper()
	b.s.Eventually(func() error {
		if got := b.text(selector); !strings.Contains(got, want) {
			return fmt.Errorf("%s reads %q, want %q, in:\n%s", selector, got, want, b.text("main"))
		}
		return nil
	})
}

// opensOn loads a page until an element has some text.
func (b *tab) opensOn(path, selector, want string) {
	b.s.T.Helper()
	b.s.Until(path+" showed "+want, func() bool {
		b.open(path)
		return strings.Contains(b.text(selector), want)
	})
}

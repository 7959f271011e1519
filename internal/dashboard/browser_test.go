package dashboard_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	. "github.com/rackwake/rackwake/internal/testkit"
)

var shots = flag.String("shots", "", "a `folder` to save screenshots in")

// patience is how long a test waits for the page.
const patience = time.Minute

// chromium starts the one browser that all tests share.
var chromium func() (context.Context, error)

func TestMain(m *testing.M) {
	stop := func() {}
	chromium = sync.OnceValues(func() (context.Context, error) {
		for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
			path, err := exec.LookPath(name)
			if err != nil {
				continue
			}
			// The defaults turn background networking off, and the sandbox only for root.
			allocator, release := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
				chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
				// Even unseen, the browser's own bars are web pages, which cost more than ours.
				chromedp.Flag("disable-features", "Translate,InitialWebUI,WebUIReloadButton,WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIOmniboxFullPopup,PreloadTopChromeWebUI,SpareRendererForSitePerProcess"),
				chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
			browser, cancel := chromedp.NewContext(allocator)
			stop = func() { cancel(); release() }
			return browser, chromedp.Do(browser)
		}
		return nil, errors.New("there is no chromium on the PATH; run `scripts/install-packages test`")
	})
	defer func() { stop() }()
	m.Run()
}

// A tab is a page in the browser. Any exception or breach of the policy fails the test.
type tab struct {
	t   *testing.T
	ctx context.Context
}

func newTab(t *testing.T) tab {
	t.Helper()
	browser, err := chromium()
	Require(t, err)
	ctx, cancel := chromedp.NewContext(browser, chromedp.WithNewWindow(true))
	OK(t, chromedp.Do(ctx))
	ctx, expire := context.WithTimeout(ctx, 3*patience)
	var faults Buffer
	done := make(chan struct{})
	console := chromedp.Console(ctx)
	go func() {
		defer close(done)
		for message, err := range console {
			// Tests have requests refused on purpose.
			if err == nil && message.Source != "network" && message.Type != "debug" {
				fmt.Fprintln(&faults, message.Text)
			}
		}
	}()
	t.Cleanup(func() {
		expire()
		cancel()
		<-done
		Equal(t, "the console", faults.String(), "")
	})
	p := tab{t, ctx}
	_, err = chromedp.Call(ctx, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	OK(t, err)
	p.do(chromedp.EmulateViewport(1280, 800))
	p.prefer("light")
	return p
}

func (p tab) do(actions ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	OK(p.t, chromedp.Do(p.ctx, actions...))
}

func (p tab) prefer(scheme string) {
	p.t.Helper()
	_, err := chromedp.Call(p.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
	OK(p.t, err)
}

// eval returns the value of an expression, as text.
func (p tab) eval(expression string) string {
	p.t.Helper()
	text, err := chromedp.Run(p.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	OK(p.t, err)
	return text
}

// textOf is what can be seen of the elements that match, with "|" between them.
func textOf(selector string) string {
	return fmt.Sprintf(`[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).map(e => e.textContent).join("|")`, selector)
}

func (p tab) text(selector string) string {
	p.t.Helper()
	return p.eval(textOf(selector))
}

// until waits for a condition, which the page looks at each time that it changes.
func (p tab) until(selector, condition string) {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, patience)
	defer cancel()
	_, err := chromedp.Run(ctx, chromedp.Evaluate[bool](`new Promise((resolve) => {
		const look = () => `+textOf(selector)+condition+` && (watch.disconnect(), resolve(true));
		const watch = new MutationObserver(look);
		watch.observe(document, { subtree: true, childList: true, attributes: true });
		look();
	})`, chromedp.EvalAwaitPromise))
	if err != nil {
		p.t.Fatalf("waiting for %s%s: %v; the page has %.2000q", selector, condition, err, p.text(selector))
	}
}

// shows waits until the text of a selector is exactly want.
func (p tab) shows(selector, want string) {
	p.t.Helper()
	p.until(selector, fmt.Sprintf(" === %q", want))
}

// says waits until the text of a selector holds part.
func (p tab) says(selector, part string) {
	p.t.Helper()
	p.until(selector, fmt.Sprintf(".includes(%q)", part))
}

func (p tab) click(selector string) {
	p.t.Helper()
	p.do(chromedp.Click(chromedp.CSS(selector), chromedp.NodeVisible))
}

func (p tab) press(keys ...string) {
	p.t.Helper()
	for _, key := range strings.Join(keys, "") {
		// chromedp sends a key's character apart, where preventDefault does not stop it as it does a keyboard's.
		events := kb.Encode(key)
		down, up := *events[0], *events[len(events)-1]
		down.Text = events[1].Text
		for _, event := range []input.DispatchKeyEventParams{down, up} {
			_, err := chromedp.Call(p.ctx, input.DispatchKeyEvent, event)
			OK(p.t, err)
		}
	}
}

// focus names the element that has the keyboard.
func (p tab) focus() string {
	p.t.Helper()
	return p.eval("document.activeElement.dataset.key ?? document.activeElement.id")
}

func tile(name string) string {
	return ".tile[data-key=" + name + "]"
}

func (p tab) open(name string) {
	p.t.Helper()
	p.click(tile(name))
	p.says("#facts", name)
}

// shoot saves a screenshot, if -shots asks for them.
func (p tab) shoot(name string) {
	p.t.Helper()
	if *shots != "" {
		picture, err := chromedp.Run(p.ctx, chromedp.CaptureScreenshot())
		OK(p.t, err)
		OK(p.t, os.WriteFile(filepath.Join(*shots, name+".png"), picture, 0o644))
	}
}

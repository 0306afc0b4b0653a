package daemon

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
)

// browserZone has clock changes.
const browserZone = "Europe/Berlin"

// A browser is headless Chromium, on a harness's dashboard.
type browser struct {
	*harness
	ctx   context.Context
	base  string
	fault atomic.Pointer[networkFault]
	// agreed counts the questions that the browser has asked. Each gets a yes.
	agreed atomic.Int32
}

// A networkFault may answer a request in place of the daemon, and reports whether it has.
type networkFault func(w http.ResponseWriter, r *http.Request, body string) bool

func newBrowser(t *testing.T, toml string) *browser {
	t.Helper()
	return forBrowser(t).startWithBrowser(toml)
}

// forBrowser returns a harness that has not started, for a config that needs files.
func forBrowser(t *testing.T) *harness {
	t.Helper()
	needTools(t)
	t.Parallel()
	return newHarness(t, "")
}

func (h *harness) startWithBrowser(toml string) *browser {
	h.Helper()
	h.start(toml)
	return h.openBrowser()
}

// openBrowser starts one that reaches the daemon through a proxy. An exception or a breach of the page's policy fails the test.
func (h *harness) openBrowser() *browser {
	b := &browser{harness: h}
	proxy := httptest.NewServer(http.HandlerFunc(b.relay))
	b.base = proxy.URL

	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.NoSandbox, chromedp.Flag("no-proxy-server", true),
		chromedp.Env("TZ="+browserZone, "LANGUAGE=en_US"), chromedp.WSURLReadTimeout(time.Minute))
	ctx, quit := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	b.ctx = ctx
	var listeners sync.WaitGroup
	h.Cleanup(func() {
		cancel()
		closeTab()
		quit()
		listeners.Wait()
		proxy.Close()
	})
	messages := chromedp.Console(ctx)
	questions := chromedp.Events(ctx, page.JavascriptDialogOpening)
	listeners.Go(func() {
		for m := range messages {
			if m.Type == chromedp.ConsoleException || strings.Contains(m.Text, "Content Security Policy") {
				h.Error("the page says: ", m.Text)
			}
		}
	})
	listeners.Go(func() {
		for _, err := range questions {
			if err == nil {
				b.agreed.Add(1)
				_, _ = chromedp.Call(ctx, page.HandleJavaScriptDialog, page.HandleJavaScriptDialogParams{Accept: true}) // The test sees a failure.
			}
		}
	})
	b.do(chromedp.EmulateViewport(1280, 900))
	return b
}

func (b *browser) relay(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // A request that breaks off fails at the daemon too.
	if fault := b.fault.Load(); fault != nil && (*fault)(w, r, string(body)) {
		return
	}
	r.Body = io.NopCloser(strings.NewReader(string(body)))
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(b.api.Base)))
	proxy.Transport = b.api.HTTP.Transport
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	proxy.ServeHTTP(w, r)
}

// disturb answers the requests whose path ends so and whose body has some words.
func (b *browser) disturb(pathEnd, words string, answer http.HandlerFunc) {
	b.fault.Store(new(networkFault(func(w http.ResponseWriter, r *http.Request, body string) bool {
		matches := strings.HasSuffix(r.URL.Path, pathEnd) && strings.Contains(body, words)
		if matches {
			answer(w, r)
		}
		return matches
	})))
}

func (b *browser) mend() { b.fault.Store(nil) }

func neverAnswer(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func answerWith(status int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }
}

func (b *browser) do(actions ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	check(b, chromedp.Do(b.ctx, actions...))
}

// signIn follows a link with a token, and then goes to an address.
func (b *browser) signIn(token, address string) {
	b.Helper()
	b.do(chromedp.Navigate(b.base + "/#token=" + token))
	b.until(`$("#feed") && !location.hash.includes("token")`)
	b.visit(address)
}

func (b *browser) visit(address string) { b.until(fmt.Sprintf("location.hash = %q", address)) }

// evaluate returns the value of an expression, in which $ finds an element and $$ all of them.
func evaluate[T any](b *browser, expression string) T {
	b.Helper()
	const finders = "(s) => document.querySelector(s), (s) => [...document.querySelectorAll(s)]"
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T]("(($, $$) => ("+expression+"))("+finders+")"))
	check(b, err)
	return value
}

// until waits for an expression. If that never holds, it shows what the page says.
func (b *browser) until(condition string) {
	b.Helper()
	for began := time.Now(); !evaluate[bool](b, "!!("+condition+")"); time.Sleep(50 * time.Millisecond) {
		if time.Since(began) > time.Minute {
			b.Fatalf("gave up waiting until %s, at %s", condition, evaluate[string](b, `location.hash + "\n" + document.body.innerText`))
		}
	}
}

func (b *browser) shows(selector, text string) {
	b.Helper()
	b.until(fmt.Sprintf("$(%q)?.checkVisibility() && $(%[1]q).innerText.includes(%q)", selector, text))
}

func (b *browser) textOf(selector string) string {
	b.Helper()
	b.until(fmt.Sprintf("$(%q)", selector))
	return evaluate[string](b, fmt.Sprintf("$(%q).textContent", selector))
}

// pointIn scrolls to an element, and returns the point at some shares of its width and height.
func (b *browser) pointIn(selector string, across, down float64) (x, y float64) {
	b.Helper()
	b.until(fmt.Sprintf("$(%q)?.checkVisibility() && !$(%[1]q).disabled", selector))
	box := evaluate[struct{ X, Y, Width, Height float64 }](b,
		fmt.Sprintf(`$(%q).scrollIntoView({block: "nearest"}), $(%[1]q).getBoundingClientRect().toJSON()`, selector))
	return box.X + across*box.Width, box.Y + down*box.Height
}

func (b *browser) click(selector string) {
	b.Helper()
	b.do(chromedp.MouseClickXY(b.pointIn(selector, 0.5, 0.5)))
}

func (b *browser) press(keys string) {
	b.Helper()
	b.do(chromedp.KeyEvent(keys))
}

func (b *browser) typeIn(selector, keys string) {
	b.Helper()
	b.click(selector)
	b.press(keys)
}

func (b *browser) choose(selector, value string) {
	b.Helper()
	b.until(fmt.Sprintf(`$(%q) && ($(%[1]q).value = %q, $(%[1]q).dispatchEvent(new Event("change")))`, selector, value))
}

func (b *browser) becomePhone() {
	b.do(chromedp.EmulateViewport(360, 640, chromedp.EmulateTouch))
}

// fits also saves a picture, if LABELTIDE_TEST_SCREENSHOTS names a folder.
func (b *browser) fits(name string) {
	b.Helper()
	b.until(`!document.body.innerText.includes("Loading…") && document.documentElement.scrollWidth <= innerWidth`)
	b.until(`!/undefined|NaN|\[object|Invalid Date/.test(document.body.innerText)`)
	if dir := os.Getenv("LABELTIDE_TEST_SCREENSHOTS"); dir != "" {
		png := must(chromedp.Run(b.ctx, chromedp.FullScreenshot(100)))
		check(b, os.WriteFile(filepath.Join(dir, name+".png"), png, 0o600))
	}
}

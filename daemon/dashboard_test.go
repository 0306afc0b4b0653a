package daemon

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"labeltide/daemon/access"
	"labeltide/daemon/api/wire"
	"labeltide/daemon/config"
	"labeltide/daemon/models"
	"labeltide/daemon/offline"
	"labeltide/ingest/record"
	"labeltide/learn/learntest"
)

// A browser is headless Chromium, on a harness's dashboard.
type browser struct {
	*harness
	ctx context.Context
}

func newBrowser(t *testing.T, toml string) *browser {
	t.Helper()
	needTools(t)
	h := withEmbedded(t, toml)
	ctx, quit := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:], chromedp.NoSandbox, chromedp.Flag("no-proxy-server", true))...)
	ctx, closeTab := chromedp.NewContext(ctx)
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	t.Cleanup(func() { cancel(); closeTab(); quit() })
	return &browser{h, ctx}
}

func (b *browser) do(actions ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	check(b, chromedp.Do(b.ctx, actions...))
}

// until waits for an expression, in which $ finds an element.
func (b *browser) until(condition string) {
	b.Helper()
	eventually(b, condition, func() bool {
		return must(chromedp.Run(b.ctx, chromedp.Evaluate[bool]("(($) => Boolean("+condition+"))((s) => document.querySelector(s))")))
	})
}

func (b *browser) shows(selector, text string) {
	b.Helper()
	b.until(fmt.Sprintf("$(%q)?.checkVisibility() && $(%[1]q).innerText.includes(%q)", selector, text))
}

func (b *browser) screenshot(name string) {
	if dir := os.Getenv("LABELTIDE_TEST_SCREENSHOTS"); dir != "" {
		b.do(chromedp.Sleep(time.Second))
		png := must(chromedp.Run(b.ctx, chromedp.FullScreenshot(100)))
		check(b, os.WriteFile(filepath.Join(dir, name+".png"), png, 0o600))
	}
}

func TestToolBrowserAsOperator(t *testing.T) {
	const markup = `<img src=x onerror="document.title='run'">`
	b := newBrowser(t, "[feeds.default]\nask_share = 0.5\nlabels = ['negative', 'positive', '<b>x</b>&']\n[feeds.other]")
	b.do(chromedp.EmulateViewport(1280, 900), chromedp.Navigate(b.api.Base), chromedp.SendKeys("#token", "wrong\r"))
	b.shows("#trouble", "not this daemon's token")
	b.do(chromedp.SendKeys("#token", b.api.Token+"\r"))
	b.shows("[data-chart=labels]", "Publish some to labeltide.in.default")
	b.shows("#queue", "Nothing to label")
	b.screenshot("empty")

	filler := learntest.NewStream(2, 1) // Without it they would be near-duplicates, and count once.
	for range 8 {
		text := fmt.Sprint(markup, " a great day ", filler.Text(0), filler.Text(0))
		b.submit(feedAPI+"texts", string(must(json.Marshal(map[string]string{"text": text}))))
	}
	b.shows("#asked", markup)
	b.until(`$("[data-chart=labels] img").naturalWidth > 0 && $("[data-chart=latency] img").naturalWidth > 0`)
	labels := b.status().Labels
	b.do(chromedp.Focus("#queue"), chromedp.KeyEvent("1b3s\r")) // It answers, goes back and corrects, skips one, and agrees.
	b.shows("#taught", "3 so far")
	b.awaitLearned(8, 3)
	var stored []wire.TrueLabel
	check(t, b.api.Get(t.Context(), "default", "labels", &stored))
	b.equal(fmt.Sprint(len(stored), stored[0].Label, stored[1].Label), fmt.Sprint(2, labels[2], "positive"))
	b.until(`$("[data-chart=accuracy] img").naturalWidth > 0`)

	b.do(chromedp.SendKeys("#trial", "<i>An awful</i> day 123"))
	b.shows("#marked mark", "awful")
	b.shows("#scores b", "negative")
	b.shows("#lexicon", "positive")
	b.until(`document.title == "labeltide" && !$("main i") && !$("img[src=x]")`)

	b.do(chromedp.Click("#freeze"))
	b.shows("#facts", "frozen")
	b.equal(b.status().Frozen, true)
	b.until("window.confirm = () => true")
	b.do(chromedp.Click("#checkpoints li:last-child button"))
	b.shows("#done", "rolled back to checkpoint 1")
	b.shows("#events", "rolled back")
	b.screenshot("wide")

	b.do(chromedp.EmulateViewport(340, 700), chromedp.Click("#theme"))
	b.until(`getComputedStyle(document.body).backgroundColor == "rgb(18, 23, 28)" && document.documentElement.scrollWidth <= 340`)
	b.until(`performance.getEntriesByType("resource").every(({name}) => name.startsWith(location.origin))`)
	b.screenshot("narrow")
	b.do(chromedp.SendKeys("#feed", "o"))
	b.shows("[data-chart=labels]", "labeltide.in.other")
	check(t, b.stop())
	b.shows("#trouble", "does not answer")
}

func TestToolBrowserAsLabeller(t *testing.T) {
	b := newBrowser(t, "[feeds.default]\nask_share = 1")
	b.submit(feedAPI+"texts", "a great day")
	b.do(chromedp.Navigate(must(access.DashboardLink(b.state(), true))))
	b.shows("#asked", "a great day")
	b.until(`location.hash == "" && !$("#freeze").checkVisibility() && $("#trouble").hidden`)
	b.do(chromedp.Click("#answers button"))
	b.awaitLearned(1, 1)
	b.do(chromedp.Reload())
	b.shows("#queue", "Nothing to label")
}

func TestToolBrowserShowsAReport(t *testing.T) {
	b := newBrowser(t, "")
	run := &offline.FileRun{Feed: config.NewFeed("default"), Pool: &models.Pool{Device: "cpu", Log: slog.New(slog.DiscardHandler)}}
	var rows []record.Record
	for i, e := range learntest.NewStream(3, 1).Take(900) {
		rows = append(rows, record.Record{Text: e.Text, Label: []string{"a & b", "</text><script>", `"c"`}[e.Class], Domain: fmt.Sprint("<d>", i/300)})
	}
	var page strings.Builder
	all := must(run.Compare(t.Context(), []offline.File{offline.InMemory("rows", rows)}, []*config.Feed{run.Feed}, 1, offline.EvalOptions{First: "60", By: "domain"}))
	check(t, offline.WriteReport(&page, []string{"<rows>"}, all))
	b.do(chromedp.Navigate("file://" + b.file("report.html", page.String())))
	b.shows("h1", "<rows>")
	b.shows("table", fmt.Sprintf("%.1f", 100*all[0].Runs[0].Overall.Scores["auto"].Accuracy))
	b.until(`document.images.length == 6 && [...document.images].every((image) => image.naturalWidth > 0)`)
	b.screenshot("report")
}

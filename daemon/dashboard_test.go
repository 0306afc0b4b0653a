package daemon

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"labeltide/daemon/access"
	"labeltide/daemon/api/wire"
	"labeltide/daemon/config"
	"labeltide/daemon/models"
	"labeltide/daemon/offline"
	"labeltide/daemon/offline/report"
	"labeltide/ingest/record"
	"labeltide/learn/learntest"
)

const (
	overviewPage  = "#/feeds/default"
	textsPage     = overviewPage + "/texts"
	labellingPage = overviewPage + "/labelling"
	qualityPage   = overviewPage + "/quality"
	modelsPage    = overviewPage + "/models"
)

func TestTheDashboardsFilesNeedNoToken(t *testing.T) {
	h := withEmbedded(t, "")
	fetch := func(path, tag string) (int, http.Header) {
		request := must(http.NewRequestWithContext(t.Context(), http.MethodGet, h.api.Base+path, nil))
		request.Header.Set("If-None-Match", tag)
		response, err := h.api.HTTP.Do(request)
		check(t, err)
		defer response.Body.Close()
		return response.StatusCode, response.Header
	}
	status, header := fetch("/assets/main.js", "")
	h.equal(status, http.StatusOK)
	h.contains(header.Get("Content-Type"), "text/javascript")
	h.contains(header.Get("Content-Security-Policy"), "default-src 'none'; script-src 'self';")
	status, _ = fetch("/assets/main.js", header.Get("ETag"))
	h.equal(status, http.StatusNotModified)
	for _, path := range []string{"/assets/", "/assets/lib", "/assets/lib/preact.d.ts"} {
		status, _ = fetch(path, "")
		h.equal(status, http.StatusNotFound)
	}
}

func TestTheListOfFeedsTellsOfRenamedLabels(t *testing.T) {
	h := withEmbedded(t, "[feeds.default]\nlabels = ['Bad', 'good', 'secret']\n[feeds.default.seed_words]\nBad = ['awful']\ngood = ['fine']")
	check(t, h.post("relabel", wire.Relabel{Action: "rename", From: "Bad", To: "poor"}))
	check(t, h.post("relabel", wire.Relabel{Action: "delete", From: "secret"}))
	h.contains(h.get("/v1/feeds"), `"renamed":{"Bad":"poor"}`)
}

func TestToolBrowserAsOperator(t *testing.T) {
	b := newBrowser(t, "[feeds.default]\n[feeds.other]\nresults.keep = false")
	b.do(chromedp.Navigate(b.base + "/" + modelsPage))
	b.typeIn("#token", "wrong\r")
	b.shows("#trouble", "not this daemon's token")
	b.typeIn("#token", b.api.Token+"\r")
	b.shows("#checkpoints li", "serves")
	b.shows("#candidate", "There is none")

	b.submit(feedAPI+"texts", `[{"text":"great"},{"text":"awful"}]`)
	b.teach(b.api.Token, `{"text":"lovely","label":"positive"}`)
	b.click("#freeze")
	b.shows("#serving", "frozen")
	b.shows("#checkpoints li", "Holds 2 texts, 1 true label and 2 labels")
	b.click("#checkpoints li:last-child button")
	b.shows("#checkpoints", "back to checkpoint 1")
	b.equal(b.agreed.Load(), int32(1))
	b.fits("models")

	b.choose("#feed", "other")
	b.shows("#freeze", "Freeze")
	b.click("#freeze")
	b.shows("#freeze", "Resume")
	b.click("#freeze")
	b.shows("#serving", "other is learning")
	b.equal([2]bool{b.feed("default").Frozen, b.feed("other").Frozen}, [2]bool{true, false})
	b.visit("#/feeds/other")
	b.shows("#mix", "Publish some to labeltide.in.other")
	b.fits("empty")
	b.visit("#/feeds/other/texts")
	b.shows("#results .alarm", "results")

	b.click("h1 a")
	b.shows("#feeds", "Of 2 texts")
	b.fits("feeds")
	b.click("#feeds h2 a")
	b.shows("#events", "back to checkpoint 1")
	b.until(`$("#throughput canvas") && $("#latency canvas")`)
	b.click("#theme")
	b.until(`getComputedStyle(document.body).backgroundColor == "rgb(18, 23, 28)"`)
	b.until(`performance.getEntriesByType("resource").every(({name}) => name.startsWith(location.origin))`)

	// A feed that goes leaves no buttons behind, and no other takes its place.
	b.visit("#/feeds/other/models")
	b.shows("#freeze", "Freeze")
	b.reload("[feeds.default]")
	b.shows("main", "No feed named “other”")
	b.until(`!$("main button")`)
	b.click("#sign-out")
	b.until(`$("#token") && !sessionStorage.token`)
}

func TestToolBrowserShowsAHungOrAbsentDaemonWhereverItIsScrolled(t *testing.T) {
	b := newBrowser(t, "")
	b.becomePhone()
	b.signIn(b.api.Token, overviewPage)
	b.shows("#drift", "No texts")
	b.until(`scrollTo(0, 400), scrollY > 300`)
	const isOnScreen = `(({top, bottom}) => top >= 0 && bottom <= innerHeight)($("#trouble").getBoundingClientRect()) && scrollY > 300`

	b.disturb("", "", neverAnswer)
	b.shows("#trouble", "did not answer in time. What you see is from")
	b.until(isOnScreen)
	b.mend()
	b.until(`!$("#trouble")`)

	b.disturb("/summary", "", answerWith(http.StatusInternalServerError))
	b.shows("#mix", "This is out of date")
	b.mend()
	b.until(`!$(".alarm")`)

	check(t, b.stop())
	b.shows("#trouble", "keeps trying")
	b.until(isOnScreen)
}

func TestToolBrowserKeepsTextAsText(t *testing.T) {
	const markup = `<img src=x onerror="document.title='run'"><i>`
	b := newBrowser(t, "[feeds.default]\ninput.keep = ['user']\nlabels = ['negative', 'positive', '<u>x</u>&#/?', '__proto__']")
	text := markup + " a great day"
	b.submit(feedAPI+"texts", string(must(json.Marshal(map[string]any{"id": markup, "text": text, "fields": map[string]string{"user": markup}}))))
	b.signIn(b.api.Token, labellingPage+"?sample=1")
	b.equal(b.question(), text)
	b.typeIn("#trial", markup+" awful")
	b.shows("#marked", markup)
	const isHarmless = `!$("main img, main u, main i:not(.swatch, .range i)") && document.title.endsWith("labeltide")`
	b.until(isHarmless)
	b.click(`#queue [data-label^="<u>"]`)
	b.shows("#tally", "1 labelled")
	b.visit(overviewPage)
	b.shows("#groups", markup)
	b.shows("#typical", text)
	b.until(isHarmless)
	b.click("#groups .number a")
	b.shows("#results", "Saved as <u>x</u>&#/?")
	b.shows("#results", "id "+markup)
	b.until(isHarmless)
}

func TestToolBrowserTriesAText(t *testing.T) {
	b := newBrowser(t, "")
	b.signIn(access.LabellerToken(b.api.Token), labellingPage)
	b.typeIn("#trial", "I am not very happy")
	b.shows("#verdict", "negative")
	b.shows("#marked", "I am not very happy")
	b.contains(evaluate[string](b, `$$("#marked mark").map((mark) => mark.textContent).join("|")`), "not very happy")

	// The answer follows the model, and goes with the text that it was for.
	b.teach(b.api.Token, `{"text":"I am not very happy","label":"positive"}`)
	b.shows("#verdict", "positive")
	b.disturb("/classify", "", answerWith(http.StatusServiceUnavailable))
	b.press("!")
	b.shows("#try .alarm", "503")
	b.until(`!$("#verdict")`)
	b.mend()

	b.until(`$("#trial").select(), true`)
	b.press("zzqx")
	b.reload("[feeds.default]\nmin_confidence = 0.999")
	b.shows("#verdict", "No label. The feed abstains")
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
	check(t, report.Write(&page, []string{"<rows>"}, all))
	b.do(chromedp.Navigate("file://" + b.file("report.html", page.String())))
	b.shows("h1", "<rows>")
	b.shows("table", fmt.Sprintf("%.1f", 100*all[0].Runs[0].Overall.Scores["auto"].Accuracy))
	b.until(`document.images.length == 6 && [...document.images].every((image) => image.naturalWidth > 0)`)
	b.fits("report")
}

package daemon

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"labeltide/daemon/api/wire"
	"labeltide/ingest/record"
	"labeltide/learn/learntest"
)

// lastLongDay returns the midnight that began a recent day of 25 hours, with at least 15 days after it.
func lastLongDay() time.Time {
	now := time.Now().In(must(time.LoadLocation(browserZone)))
	day := time.Date(now.Year(), now.Month(), now.Day()-16, 0, 0, 0, 0, now.Location())
	for day.AddDate(0, 0, 1).Sub(day) != 25*time.Hour {
		day = day.AddDate(0, 0, -1)
	}
	return day
}

func appendTimed(rows []byte, id, text string, at time.Time) []byte {
	return record.AppendRecord(rows, &record.Record{ID: id, Text: text, HasText: true, Time: at.Format(time.RFC3339)})
}

func (b *browser) hover(x, y float64) {
	b.Helper()
	b.do(chromedp.MouseEvent("mouseMoved", x, y))
}

func TestToolBrowserShows30DaysAcrossAClockChange(t *testing.T) {
	b := newBrowser(t, "[feeds.default]\nfrozen = true")
	longDay := lastLongDay()
	var rows []byte
	for at := longDay.AddDate(0, 0, -15); at.Before(longDay.AddDate(0, 0, 15)); at = at.Add(time.Hour) {
		for i, text := range []string{"an awful day", "a great day", "a wonderful day", ""} {
			rows = appendTimed(rows, fmt.Sprint(at.Unix(), "-", i), text, at)
		}
	}
	b.submit(feedAPI+"texts", string(rows))
	b.signIn(b.api.Token, overviewPage+"?by=day")
	b.shows("#mix", "2,884 texts")
	b.shows("#labels tbody tr:last-child", "no label")
	b.shows("#labels tbody tr:last-child", "721\t25.0%")
	b.click("#mix summary")
	b.until(`$$("#figures tbody tr").length == 30`)

	// The lowest quarter of a bar is negative.
	x, y := b.pointIn("#mix .u-over", 15.5/30, 0.9)
	b.hover(x, y)
	b.shows(".readout", longDay.Format("Jan 2, 2006")+"\n100 texts")
	b.shows(".readout .pointed", "negative\t25\t25.0%")
	b.fits("month")
	b.do(chromedp.MouseClickXY(x, y))
	b.shows("#total", "25 texts")
	b.until(`$$("#results .text").every(({innerText}) => innerText == "an awful day")`)
	b.do(chromedp.Reload())
	b.shows("#total", "25 texts")

	b.click(`nav a`)
	b.shows("#mix", "100 texts")
	b.choose(`[aria-label="Bars"]`, "hour")
	b.until(`location.hash.includes("by=hour")`)
	b.click("#mix summary")
	b.until(`new Set($$("#figures td:first-child").map((cell) => cell.innerText)).size == 25`)

	// A drag narrows the period to the bars that it touches.
	from, y := b.pointIn("#mix .u-over", 0.5/25, 0.5)
	to, _ := b.pointIn("#mix .u-over", 4.5/25, 0.5)
	b.do(chromedp.DragAndDropXY(from, y, to, y))
	b.shows("#mix", "20 texts")
	b.choose(`[name="to"]`, longDay.AddDate(0, 0, 2).Format("2006-01-02T15:04"))
	b.shows("#mix", "196 texts")
	b.choose(`[aria-label="Period"]`, "1h")
	b.shows("#mix", "No texts in this period")
}

func TestToolBrowserFindsCorrectsAndExportsTexts(t *testing.T) {
	b := newBrowser(t, "[feeds.default]\ninput.keep = ['shop']")
	for i := range 70 {
		b.submit(feedAPI+"texts", fmt.Sprintf(`{"id":"t%d","text":"a great kettle %[1]d","fields":{"shop":"s%d"}}`, i, i%2))
	}
	b.submit(feedAPI+"texts", `{"id":"lost","text":"great, where is my refund"}`)
	b.awaitLearned(71, 0)
	b.signIn(b.api.Token, textsPage)
	b.shows("#total", "71 texts")
	b.click("#more")
	b.until(`$$("#results li").length == 71 && !$("#more")`)

	b.choose(`[name="where"]`, "shop")
	b.typeIn(`[name="is"]`, "s1\r")
	b.shows("#total", "35 texts")
	b.until(`URL.createObjectURL = (blob) => (blob.text().then((text) => (window.exported = text)), "#"), HTMLAnchorElement.prototype.click = () => {}`)
	b.click("#csv")
	b.until(`window.exported?.trim().split("\n").length == 36`)
	b.click("#filters .badge")
	b.shows("#total", "71 texts")

	b.typeIn("#words", "refund\r")
	b.shows("#total", "1 text ")
	b.shows("#results mark", "refund")
	b.click("#results .correct")
	b.press("billing")
	b.fits("texts")
	b.click(`#results [data-label="billing"]`)
	b.shows("#results", "Saved as billing")
	b.equal(b.truthOf("great, where is my refund").Label, "billing")
	b.do(chromedp.Reload())
	b.shows("#results", "True label: billing")
	b.typeIn(`[name="most"]`, "1\r")
	b.shows("#results", "No stored text matches")
}

func TestToolBrowserOpensTheTextsOfASurge(t *testing.T) {
	h := forBrowser(t)
	stream := learntest.NewStream(2, 1)
	b := h.startWithBrowser(fmt.Sprintf("[feeds.default]\nlabelled = %q\n", h.file("labelled.jsonl", lines(stream, 200, true, ""))))
	began := time.Now().Add(-100 * time.Hour)
	var rows []byte
	for i := range 5000 {
		class := 0
		if i%8 == 0 || i >= 4200 {
			class = 1
		}
		rows = appendTimed(rows, fmt.Sprint(i), stream.Text(class), began.Add(time.Duration(i)*time.Minute))
	}
	b.submit(feedAPI+"texts", string(rows))
	b.signIn(b.api.Token, overviewPage+"?period=7d")
	b.shows("#events", "has surged")
	b.shows("#legend", "event")
	b.fits("surge")
	b.click(`#events a[href*="label=class01"]`)
	b.until(`$$("#results .label").length > 5 && $$("#results .label").every(({innerText}) => innerText == "class01")`)
}

// labelSample gives so many random texts a label.
func (h *harness) labelSample(n int, labelOf func(text string) string) {
	var claimed struct {
		Asks []struct {
			Text   string
			Sample json.RawMessage
		}
	}
	check(h, h.api.Post(h.Context(), "default", "asks", wire.Claim{Labeller: "test", Count: n, Sample: true}, &claimed))
	var labels []map[string]any
	for _, ask := range claimed.Asks {
		labels = append(labels, map[string]any{"text": ask.Text, "label": labelOf(ask.Text), "sample": ask.Sample})
	}
	h.equal(h.teach(h.api.Token, string(must(json.Marshal(labels)))).Stored, n)
}

// sendKnown sends texts of a stream, and returns their true labels.
func (h *harness) sendKnown(stream *learntest.Stream, n int) (labelOf func(text string) string) {
	truths := map[string]string{}
	var rows []byte
	for i, e := range stream.Take(n) {
		truths[e.Text] = stream.Labels()[e.Class]
		rows = appendTimed(rows, fmt.Sprint(i), e.Text, time.Now().Add(time.Duration(i-n)*time.Minute))
	}
	h.submit(feedAPI+"texts", string(rows))
	eventually(h, "the texts are learned", func() bool { return int(h.status().Learned) == n })
	return func(text string) string { return truths[text] }
}

func TestToolBrowserShowsTheQualityOf150LabelsOnAPhone(t *testing.T) {
	h := forBrowser(t)
	toml, stream := h.withManyLabels(150)
	b := h.startWithBrowser(toml)
	labelOf := b.sendKnown(stream, 1500)
	b.becomePhone()
	b.signIn(b.api.Token, overviewPage)
	b.until(`/\d+ other labels/.test($("#legend")?.innerText)`)
	b.equal(evaluate[int](b, `new Set($$("#legend .swatch").map(({style}) => style.background)).size`), 7)
	b.shows("#facts", "% of the drift threshold")
	b.do(chromedp.TapXY(b.pointIn("#mix .u-over", 0.5, 0.5)))
	b.shows(".readout.pinned", "other labels")
	b.fits("overview-150-phone")
	b.typeIn("#labels .find", "149")
	b.until(`$$("#labels tbody tr").length == 1`)
	b.click("#labels tbody a")
	b.shows("#legend", "class149")

	b.visit(qualityPage)
	b.shows("#accuracy", "No text of this period's random sample has a true label")
	b.labelSample(100, labelOf)
	b.click("#label-more")
	b.shows("#guess", "Drawn at random")
	b.answer(labelOf(b.question()) + "\r")
	b.shows("#goal", "1 of 50")
	b.shows("#tally", "1 labelled")
	b.visit(qualityPage)
	b.shows("#accuracy", "on 101 texts")
	b.until(`$$("#by-label tbody tr").length == 8 && $$("#shares tbody tr").length == 8`)
	b.click("#confusions summary")
	confused := b.textOf("#confusions .text")
	b.fits("quality-150-phone")
	b.click("#confusions .correct")
	b.press("class149\r")
	eventually(t, "the text is corrected", func() bool { return b.truthOf(confused).Label == "class149" })
	for _, page := range []string{textsPage, modelsPage} {
		b.visit(page)
		b.until(`$("#results li, #checkpoints li")`)
		b.fits(page[strings.LastIndex(page, "/")+1:] + "-150-phone")
	}
}

func TestToolBrowserShowsATrueLabelThatLooksMistaken(t *testing.T) {
	h := forBrowser(t)
	stream := learntest.NewStream(2, 1)
	const slip = "c0x1 c0x2 c0x3 c0x4 c0x5 c0x6"
	b := h.startWithBrowser(fmt.Sprintf("[feeds.default]\nlabelled = %q\n", h.file("labelled.jsonl", lines(stream, 300, true, ""))))
	b.teach(b.api.Token, `{"text":"`+slip+`","label":"class01"}`)
	b.signIn(b.api.Token, qualityPage)
	b.shows("#doubts li", slip)
	b.shows("#doubts li .label", "class00")
	b.click("#doubts .correct")
	b.click(`#doubts [data-label="class00"]`)
	eventually(t, "it is corrected", func() bool { return b.truthOf(slip).Label == "class00" })
}

func TestToolBrowserOffersNoCorrectionOfAHeldOutText(t *testing.T) {
	h := forBrowser(t)
	heldOut := h.file("held-out.csv", "text,label\na great day,positive\nan awful day,negative\na wonderful party,negative\n")
	b := h.startWithBrowser(fmt.Sprintf("[feeds.default]\nheld_out = %q\n", heldOut))
	b.signIn(b.api.Token, qualityPage)
	b.shows("#accuracy", "On the held-out file")
	b.shows("#by-label", "On 3 held-out texts")
	b.click("#confusions summary")
	b.until(`$("#confusions .text") && !$("#confusions .correct")`)
	b.fits("held-out")
}

func TestToolBrowserPromotesACandidate(t *testing.T) {
	h := forBrowser(t)
	stream := learntest.NewStream(3, 1)
	few := h.file("few.jsonl", `{"text":"a","label":"class00"}`+"\n"+`{"text":"b","label":"class01"}`+"\n"+`{"text":"c","label":"class02"}`)
	b := h.startWithBrowser(fmt.Sprintf("[feeds.default]\nlabelled = %q\nshadow.labelled = %q\n", few, h.file("many.jsonl", lines(stream, 300, true, ""))))
	b.labelSample(60, b.sendKnown(stream, 400))
	b.signIn(b.api.Token, modelsPage)
	b.shows("#candidate", "The candidate is better.")
	b.click("#candidate summary")
	b.until(`$("#candidate .text")`)
	b.fits("candidate")
	b.click("#promote")
	b.shows("#candidate", "There is none")
	b.contains(b.classify("c2x1 c2x2 c2x3"), `"label":"class02"`)
}

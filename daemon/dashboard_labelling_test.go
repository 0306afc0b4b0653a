package daemon

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"labeltide/daemon/access"
	"labeltide/daemon/api/wire"
	"labeltide/ingest/record"
	"labeltide/learn/learntest"
)

const asksAboutAll = "[feeds.default]\nask_share = 1\n"

// bringAsks sends texts to a feed that asks about most, until a page of asks waits.
func (h *harness) bringAsks(stream *learntest.Stream) {
	const wanted = 20
	before := int(h.status().Learned)
	h.submit(feedAPI+"texts", jsonLines(learntest.Texts(stream.Take(3*wanted)), before))
	eventually(h, "the feed asks", func() bool {
		var page wire.Asks
		check(h, h.api.Get(h.Context(), "default", "asks", &page))
		return len(page.Asks) >= wanted && int(h.status().Learned) == before+3*wanted
	})
}

// withManyLabels returns the config of a feed that has been taught so many.
func (h *harness) withManyLabels(n int) (toml string, stream *learntest.Stream) {
	stream = learntest.NewStream(n, 1)
	var rows []byte
	for i := range 4 * n {
		rows = record.AppendRecord(rows, &record.Record{Text: stream.Text(i % n), HasText: true, Label: stream.Labels()[i%n]})
	}
	return fmt.Sprintf("%slabelled = %q\n", asksAboutAll, h.file("many.jsonl", string(rows))), stream
}

// question returns the queue's text, once that takes answers.
func (b *browser) question() string {
	b.Helper()
	b.until(`$("#question")?.ariaBusy == "false"`)
	return b.textOf("#asked")
}

// answer presses keys on the queue's text, and returns that when it has gone.
func (b *browser) answer(keys string) string {
	b.Helper()
	text := b.question()
	b.until(`window.asked = $("#question")`)
	b.press(keys)
	b.until(`$("#question") != window.asked`)
	return text
}

// truthOf returns what is stored of a text.
func (h *harness) truthOf(text string) wire.TrueLabel {
	h.Helper()
	var stored []wire.TrueLabel
	check(h, h.api.Get(h.Context(), "default", "labels", &stored))
	at := slices.IndexFunc(stored, func(l wire.TrueLabel) bool { return l.Text == text })
	if at < 0 {
		return wire.TrueLabel{}
	}
	return stored[at]
}

func TestToolBrowserHandsEachTextToOneLabeller(t *testing.T) {
	ada := newBrowser(t, asksAboutAll)
	bob := ada.openBrowser()
	ada.bringAsks(learntest.NewStream(2, 1))
	ada.signIn(access.LabellerToken(ada.api.Token), qualityPage)
	bob.signIn(access.LabellerToken(ada.api.Token), "#/")
	given := map[string]string{}
	for range 5 {
		given[ada.answer("1")] = "negative"
		given[bob.answer("2")] = "positive"
	}
	ada.shows("#tally", "5 labelled")
	bob.shows("#tally", "5 labelled")
	ada.equal(len(given), 10)
	for text, label := range given {
		ada.equal(ada.truthOf(text).Label, label)
	}

	held := ada.question()
	ada.do(chromedp.Reload())
	ada.equal(ada.question(), held)
	ada.typeIn("#queue .search", "unheard of")
	ada.shows("#queue", "No label has “unheard of” in it")
	ada.until(`location.hash.endsWith("/labelling") && !$("nav") && !$(".alarm")`)
}

func TestToolBrowserLosesNoLabel(t *testing.T) {
	b := newBrowser(t, asksAboutAll)
	b.bringAsks(learntest.NewStream(2, 1))
	b.signIn(b.api.Token, labellingPage)

	b.disturb("/labels", b.question(), neverAnswer)
	hung := b.answer("1")
	b.equal(b.answer("2") != hung, true)
	b.shows("#tally", "1 labelled")
	b.shows("#unsaved", "did not answer in time")
	b.mend()
	b.shows("#tally", "2 labelled")
	eventually(t, "the label that hung is stored", func() bool { return b.truthOf(hung).Label == "negative" })

	b.disturb("/labels", b.question(), answerWith(http.StatusServiceUnavailable))
	failed := b.answer("2")
	b.answer("1")
	b.shows("#tally", "3 labelled")
	b.shows("#unsaved", "1 label not saved")
	b.fits("unsaved")
	b.do(chromedp.Reload())
	b.equal(b.agreed.Load(), int32(1))
	b.shows("#unsaved", failed[:20])
	b.mend()
	b.until(`!$("#unsaved")`)
	b.equal(b.truthOf(failed).Label, "positive")

	b.disturb("/labels", "", answerWith(http.StatusBadRequest))
	refused := b.answer("1")
	b.shows("#unsaved", "Try again")
	b.mend()
	b.click("#unsaved button")
	b.until(`!$("#unsaved")`)
	b.equal(b.truthOf(refused).Label, "negative")
}

func TestToolBrowserLabelsOnlyWhatWasSeen(t *testing.T) {
	b := newBrowser(t, asksAboutAll)
	b.bringAsks(learntest.NewStream(2, 1))
	b.becomePhone()
	b.signIn(b.api.Token, labellingPage)

	first := b.question()
	x, y := b.pointIn(`#queue [data-label="positive"]`, 0.5, 0.5)
	b.do(chromedp.MouseClickXY(x, y))
	b.shows("#tally", "1 labelled")
	second := b.question()
	x, y = b.pointIn(`#queue [data-label="positive"]`, 0.5, 0.5)
	b.do(chromedp.MouseClickXY(x, y, chromedp.ClickCount(2)))
	b.equal(b.question(), second)

	b.until(`document.activeElement.blur(), $("#trial").rows = 60, scrollTo(0, 1e6), $("#asked").getBoundingClientRect().bottom < 0`)
	b.press("1")
	b.until(`$("#asked").getBoundingClientRect().top > 0`)
	b.equal(b.question(), second)

	b.click("#back")
	b.shows("#guess", "You said positive")
	b.equal(b.answer("1"), first)
	b.shows("#tally", "1 labelled, 1 corrected")
	b.click("#skip")
	b.until(fmt.Sprintf(`$("#asked").textContent != %q`, second))
	b.equal([2]string{b.truthOf(first).Label, b.truthOf(second).Label}, [2]string{"negative", ""})
	b.equal(b.status().TrueLabels, uint64(1))
}

func TestToolBrowserKeepsKeysAndColours(t *testing.T) {
	b := newBrowser(t, asksAboutAll)
	b.bringAsks(learntest.NewStream(2, 1))
	b.signIn(b.api.Token, labellingPage)
	b.question()
	colourOf := func(label string) string {
		b.shows("#lexicon", label)
		return evaluate[string](b, fmt.Sprintf(`$$("#lexicon .label").find((e) => e.innerText == %q).firstChild.style.background`, label))
	}
	b.visit(modelsPage)
	before := colourOf("negative")
	b.visit(labellingPage)

	added := b.answer("angry" + kb.ArrowDown + "\r")
	b.shows(`[data-label="angry"] kbd`, "3")
	check(t, b.post("relabel", wire.Relabel{Action: "rename", From: "negative", To: "unhappy"}))
	b.do(chromedp.Reload())
	b.shows(`[data-label="unhappy"] kbd`, "1")
	one := b.answer("1")
	two := b.answer("2")
	b.shows("#tally", "2 labelled")
	b.equal(fmt.Sprint(b.truthOf(added).Label, " ", b.truthOf(one).Label, " ", b.truthOf(two).Label), "angry unhappy positive")
	b.visit(modelsPage)
	b.equal(colourOf("unhappy"), before)
}

func TestToolBrowserOffersTheLikeliestOf77Labels(t *testing.T) {
	h := forBrowser(t)
	toml, stream := h.withManyLabels(77)
	b := h.startWithBrowser(toml)
	b.bringAsks(stream)
	b.signIn(access.LabellerToken(b.api.Token), labellingPage)

	b.question()
	likeliest := evaluate[string](b, `$("#queue .highlighted:first-child .option").dataset.label`)
	b.shows("#guess", likeliest)
	b.fits("labelling-77")
	agreed := b.answer("\r")
	b.question()
	b.press("ss7")
	b.until(`$("#queue .search").value == "ss7" && $$("#queue .option").length == 7`)
	searched := b.answer("6\r")
	skipped := b.answer(kb.ArrowRight)
	b.shows("#tally", "2 labelled")
	b.equal([3]string{b.truthOf(agreed).Label, b.truthOf(searched).Label, b.truthOf(skipped).Label}, [3]string{likeliest, "class76", ""})
	b.equal(b.answer(kb.ArrowLeft) != skipped, true)
	b.equal(b.question(), skipped)

	b.becomePhone()
	b.click("#queue .more")
	b.until(`$$("#queue .option").length == 77`)
	b.fits("labelling-77-phone")
}

func TestToolBrowserLabelsWithSeveralOrNone(t *testing.T) {
	h := forBrowser(t)
	toml, stream := h.withTags("default")
	b := h.startWithBrowser(toml + "ask_share = 1")
	b.bringAsks(stream)
	b.signIn(b.api.Token, labellingPage)
	clickOn := func(selector string) string {
		text := b.question()
		b.click(selector)
		b.until(fmt.Sprintf(`$("#asked")?.textContent != %q`, text))
		return text
	}
	none := clickOn("#queue .none")

	b.question()
	unticked := evaluate[[]string](b, `$$('#queue [aria-pressed="false"] kbd').map((key) => key.textContent)`)
	b.press(strings.Join(unticked, ""))
	b.until(`$$('#queue [aria-pressed="true"]').length == 3`)
	b.fits("labelling-several")
	both := b.answer("2\r")

	for b.question(); evaluate[bool](b, `!$("#queue .no")`); b.question() { // One of the random sample is judged whole.
		b.answer(kb.ArrowRight)
	}
	denied := clickOn(`#queue [aria-label="Only say no to class01"]`)
	b.shows("#tally", "3 labelled")
	b.equal(fmt.Sprintf("%#v", b.truthOf(none).Labels), "[]string{}")
	b.equal(fmt.Sprint(b.truthOf(both).Labels), "[class00 class02]")
	b.equal(fmt.Sprint(b.truthOf(denied).Not, b.truthOf(denied).Labels == nil), "[class01] true")
}

func TestToolBrowserNamesANewSubject(t *testing.T) {
	h := forBrowser(t)
	stream := learntest.NewStream(2, 1)
	b := h.startWithBrowser(fmt.Sprintf("[feeds.default]\nallow_none = true\nlabelled = %q\n", h.file("labelled.jsonl", lines(stream, 200, true, ""))))
	b.bringSubject("default", stream, "volcano", "")
	examples := b.subjects()[0].Examples
	b.signIn(b.api.Token, overviewPage)
	b.shows("#subjects", "volcano")
	b.fits("subject")
	b.click(`#subjects [type="checkbox"]`)
	b.click("#events li button")
	b.until(`document.activeElement.id == "subject-1" && (document.activeElement.select(), true)`)
	b.press("geology\r")
	b.shows("#subjects", fmt.Sprintf(`taught %d examples of "geology"`, len(examples)-1))
	b.equal([2]string{b.truthOf(examples[0].Text).Label, b.truthOf(examples[1].Text).Label}, [2]string{"", "geology"})
	b.until(`!$("#subjects form")`)
}

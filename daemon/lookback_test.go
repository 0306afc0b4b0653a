package daemon

import (
	"encoding/csv"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"labeltide/daemon/api/wire"
)

func (h *harness) search(parameters string) (page wire.Results) {
	h.Helper()
	check(h, h.api.Get(h.Context(), "default", "results?"+parameters, &page))
	return page
}

func (h *harness) summary(parameters string) (s wire.Summary) {
	h.Helper()
	check(h, h.api.Get(h.Context(), "default", "summary?"+parameters, &s))
	return s
}

func (h *harness) awaitStored(count uint64) {
	h.Helper()
	eventually(h, fmt.Sprint(count, " results are stored"), func() bool { return h.search("limit=0").Stored == count })
}

func idsOf(page wire.Results) string {
	var ids []string
	for _, r := range page.Results {
		ids = append(ids, r.ID)
	}
	return strings.Join(ids, " ")
}

const tickets = `{"id":"a","text":"a wonderful crew, I love it","time":"2024-03-30T23:30:00Z","shop":"north"}
{"id":"b","text":"=awful delay, I hate it","time":"2024-03-31T21:30:00Z","shop":"south"}
{"id":"c","text":"terrible, horrible food","time":"2024-03-31T22:30:00Z","shop":"south"}
{"id":"d","text":"","time":"2024-03-29T10:00:00Z","shop":"north"}`

func TestAResultCanBeFoundCorrectedAndExported(t *testing.T) {
	const toml = "[feeds.default]\ninput.keep = ['shop']"
	h := withEmbedded(t, toml)
	h.client().Send(in, tickets)
	h.awaitStored(4)
	h.teach(h.api.Token, `{"id":"c","label":"positive"}`)
	h.restart(toml)

	for parameters, want := range map[string]string{
		"": "c b a d", "words=DELAYS": "b", "label=Negative": "c b", "label=%25none": "d", "field=shop=north": "a d", "id=a&id=c": "c a",
		"from=2024-03-31&to=2024-04-01&zone=Europe/Berlin": "b a", "min_confidence=0.5&words=it": "b a", "max_confidence=0.1": "d",
		"limit=3&next=" + h.search("limit=3").Next: "d",
	} {
		h.equal(parameters+": "+idsOf(h.search(parameters)), parameters+": "+want)
	}
	for parameters, want := range map[string]string{
		"label=negatve": "has no label", "field=shpo=north": "input.keep", "limit=5000": "up to 1000", "next=x": "page before", "format=xml": "jsonl, csv",
	} {
		status, reply := h.http("GET", feedAPI+"results?"+parameters, h.api.Token, "")
		h.equal(status, http.StatusBadRequest)
		h.contains(strings.Replace(reply, "from 0 to", "up to", 1), want)
	}
	rows := must(csv.NewReader(strings.NewReader(h.get(feedAPI + "results?format=csv&label=negative"))).ReadAll())
	h.equal(fmt.Sprint(rows[0][7:], rows[1][7:], rows[2][:3]), "[true_label other_fields shop] [positive  south] [b 2024-03-31T21:30:00Z '=awful delay, I hate it]")

	s := h.summary("by=day&zone=Europe/Berlin&split=shop")
	var days []string
	for _, day := range s.Periods {
		days = append(days, fmt.Sprint(day.Records, "/", day.End.Sub(day.Start).Hours()))
	}
	h.equal(fmt.Sprint(days, s.Labels, s.Unlabelled), "[1/24 0/24 2/23 1/24] map[negative:2 positive:1] 1")
	h.equal(fmt.Sprint(s.Groups[1].Value, s.Groups[1].Labels), "southmap[negative:2]")
}

func TestStoredResultsAndCountsFollowTheLabelsAndTheFeedsName(t *testing.T) {
	h := withEmbedded(t, "[feeds.old]")
	h.submit("/v1/feeds/old/texts", tickets)
	h.submit("/v1/feeds/old/labels?wait=true", `{"text":"a third kind","label":"third","new":true}`)
	h.submit("/v1/feeds/old/relabel", `{"action":"rename","from":"negative","to":"bad"}`)
	h.restart("[feeds.default]")
	h.submit("/v1/feeds/old/rename", `{"to":"default"}`)
	eventually(t, "it serves", func() bool { return h.readiness() == "ready\n" })
	h.submit(feedAPI+"relabel", `{"action":"rename","from":"positive","to":"negative"}`)
	h.equal(idsOf(h.search("label=bad"))+", "+idsOf(h.search("label=negative")), "c b, a")
	h.equal(fmt.Sprint(h.summary("").Labels), "map[bad:2 negative:1]")

	h.submit(feedAPI+"relabel", `{"action":"delete","from":"bad"}`)
	h.equal(idsOf(h.search("label=%25none")), "c b d")
	s := h.summary("")
	h.equal(fmt.Sprint(s.Labels, s.Unlabelled), "map[negative:1] 3")

	h.restart("[feeds.other]")
	h.submit(feedAPI+"remove", `{"force":true}`)
	h.equal(len(must(filepath.Glob(filepath.Join(h.state(), "results", "*", "*")))), 0)
}

func TestAFeedThatKeepsNoResultsDeletesThemAndStillCounts(t *testing.T) {
	h := withEmbedded(t, "[feeds.default]")
	h.submit(feedAPI+"texts", tickets)
	h.awaitStored(4)
	h.reload("[feeds.default]\nresults.keep = false")
	h.submit(feedAPI+"texts", "one more")
	eventually(t, "it is counted", func() bool { return h.summary("typical=3").Records == 5 })
	status, _ := h.http("GET", feedAPI+"results", h.api.Token, "")
	h.equal(status, http.StatusConflict)
	_, err := os.Stat(filepath.Join(h.state(), "results", "default"))
	h.equal(os.IsNotExist(err), true)
}

func TestForgetKnowsAnIDThatOnlyTheStoredResultsDo(t *testing.T) {
	h := withEmbedded(t, "[feeds.default]\nlabel_window = 2")
	h.submit(feedAPI+"texts", `{"id":"p","text":"my number is 555 0100 4242"}`)
	for i := range 5 {
		h.submit(feedAPI+"texts", fmt.Sprint("text ", i))
	}
	h.awaitLearned(6, 0)
	h.contains(h.submit(feedAPI+"forget", `{"id":"p"}`), "forgot the text")
	h.equal(fmt.Sprint(h.filesWith("555 0100 4242"), h.search("").Total), "[] 5")
}

func TestASurgeInABackfillLandsOnItsDayAndLeadsToItsTexts(t *testing.T) {
	h := withEmbedded(t, "[feeds.default]\nfrozen = true\nnew_subjects = false")
	began := time.Date(2023, 5, 1, 0, 0, 0, 0, time.UTC)
	var lines []string
	for i := range 3000 {
		text := "a wonderful great trip"
		if i%10 == 0 || i >= 2000 && i < 2400 {
			text = "an awful terrible trip"
		}
		when := began.Add(time.Duration(i) * 3 * time.Minute).Format(time.RFC3339)
		lines = append(lines, fmt.Sprintf(`{"id":"r%d","text":"%s w%dx w%dy w%dz","time":%q}`, i, text, i, i, i, when))
	}
	h.submit(feedAPI+"texts", strings.Join(lines, "\n"))
	var surge gjson.Result
	eventually(t, "it has surged", func() bool {
		surge = gjson.Get(h.get(feedAPI+"summary?from=2023-05-05&to=2023-05-06"), `events.#(event=="surge")`)
		return surge.Exists()
	})
	page := h.search(fmt.Sprintf("label=%s&from=%s&to=%s", surge.Get("label"), surge.Get("from"), surge.Get("to")))
	h.equal(float64(page.Total), 200*surge.Get("share").Float())
	h.equal(time.Since(surge.Get("noticed").Time()) < time.Hour, true)
}

func TestAnyDaemonShowsTheWholeOfASharedFeed(t *testing.T) {
	const toml, records, private = "nats.url = '$URL'\nnats.replicas = 1\n[feeds.default]", 400, "my number is 555 0100 4242"
	first, server, c := withServer(t, "max_payload: 65536")
	second := newHarness(t, server.URL)
	first.start(toml)
	second.start(toml)
	sent := 0
	sendUntilBothHave := func(text string) {
		eventually(t, "both have answered it", func() bool {
			for range records / 10 {
				c.Send(in, fmt.Sprintf(`{"id":"r%d","text":%q,"target":%q}`, sent, text, strings.Repeat("x", 2000)))
				sent++
			}
			first.awaitStored(uint64(sent))
			has := func(h *harness) bool { return strings.Contains(fmt.Sprint(h.filesWith(text)), "/results/") }
			return has(first) && has(second) && sent >= records
		})
	}
	sendUntilBothHave("a good day")
	harmless := sent
	for _, h := range []*harness{first, second} {
		h.awaitStored(uint64(sent))
		h.equal(h.summary("").Records, uint64(sent))
		page := h.search("limit=300")
		h.equal(fmt.Sprint(len(page.Results), page.Results[0].ID, page.Results[299].ID), fmt.Sprint(300, fmt.Sprint("r", sent-1), fmt.Sprint("r", sent-300)))
		h.equal(strings.Count(h.get(feedAPI+"results?format=jsonl"), "\n"), sent)
	}

	sendUntilBothHave(private)
	first.submit(feedAPI+"forget", fmt.Sprintf(`{"text":%q}`, private))
	h := second
	eventually(t, "the follower has forgotten it", func() bool { return h.filesWith(private) == nil })
	h.equal(h.search("").Total, uint64(harmless))

	// A daemon that is away is named, and cannot know what is forgotten meanwhile.
	check(t, second.stop())
	eventually(t, "it is missed", func() bool { return len(first.search("").Missing) == 1 })
	status, reply := first.http("GET", feedAPI+"results?format=csv", first.api.Token, "")
	h.equal(status, http.StatusServiceUnavailable)
	h.contains(reply, second.state())
	first.submit(feedAPI+"forget", `{"text":"a good day"}`)
	second.start(toml)
	eventually(t, "it has deleted its results", func() bool { return second.search("").Total == 0 })
	h.contains(second.logged(), "while this daemon was away")
}

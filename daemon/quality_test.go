package daemon

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"labeltide/daemon/access"
	"labeltide/daemon/api/wire"
	"labeltide/learn"
	"labeltide/learn/learntest"
)

// A measured feed has been taught a little, and has answered texts whose true labels the test knows.
type measured struct {
	*harness
	stream *learntest.Stream
	truth  map[string]string // by text
	sent   int
}

var firstDay = time.Date(2024, time.March, 1, 0, 0, 0, 0, time.UTC)

func newMeasured(t *testing.T) *measured {
	m := &measured{harness: newHarness(t, ""), stream: learntest.NewStream(2, 1), truth: map[string]string{}}
	m.file("first.jsonl", labelLines(m.stream.Take(100), m.stream.Labels()))
	return m
}

const measuredFeed = "[feeds.default]\nlabelled = 'first.jsonl'\n"

// sendDay sends examples as the records of a day. Their classes need not be those that their words suggest.
func (m *measured) sendDay(day int, examples []learn.Example) {
	var lines strings.Builder
	for i, e := range examples {
		written := firstDay.AddDate(0, 0, day).Add(24 * time.Hour * time.Duration(i) / time.Duration(len(examples)))
		fmt.Fprintf(&lines, `{"id":"r%d","text":%q,"time":%q}`+"\n", m.sent, e.Text, written.Format(time.RFC3339))
		m.truth[e.Text] = m.stream.Labels()[e.Class]
		m.sent++
	}
	before := m.quality("").Records
	m.submit(feedAPI+"texts", lines.String())
	eventually(m, "they are counted", func() bool { return m.quality("").Records == before+uint64(len(examples)) })
}

func (h *harness) quality(query string) (q wire.Quality) {
	h.Helper()
	check(h, h.api.Get(h.Context(), "default", "quality"+query, &q))
	return q
}

func (h *harness) claim(c wire.Claim) []wire.Ask {
	h.Helper()
	asks, err := h.api.Claim(h.Context(), "default", c)
	check(h, err)
	return asks
}

func (h *harness) teachJSON(labels ...map[string]any) (receipt wire.Receipt) {
	h.Helper()
	check(h, json.Unmarshal([]byte(h.submit(feedAPI+"labels?wait=true", string(must(json.Marshal(labels))))), &receipt))
	return receipt
}

func (m *measured) label(asks []wire.Ask) wire.Receipt {
	var labels []map[string]any
	for _, ask := range asks {
		labels = append(labels, map[string]any{"text": ask.Text, "label": m.truth[ask.Text], "sample": ask.Sample})
	}
	return m.teachJSON(labels...)
}

// isNear allows twice the interval, so that a test which draws at random fails only for a reason.
func isNear(e *wire.Estimate, truth float64) bool {
	return e != nil && 2*e.Low-e.Value <= truth && truth <= 2*e.High-e.Value
}

func TestTheSampleCorrectsAShareThatIsFarOff(t *testing.T) {
	t.Parallel()
	m := newMeasured(t)
	m.start(measuredFeed + "ask_share = 0")
	m.sendDay(0, m.stream.Take(1000))
	sarcastic := m.stream.Take(1000)
	for i := range sarcastic {
		sarcastic[i].Class = 0
	}
	m.sendDay(1, sarcastic)
	if q := m.quality(""); q.Sample != nil || q.Shares[0].True != nil || m.status().AccuracyInterval != nil {
		t.Fatalf("figures without a sample: %+v", q)
	}

	secondDay := firstDay.AddDate(0, 0, 1)
	for range 3 {
		m.label(m.claim(wire.Claim{Labeller: "ada", Count: 100, Sample: true, To: secondDay}))
	}
	if q := m.quality(""); q.Unsampled < 0.45 || q.Shares[0].True.High-q.Shares[0].True.Low < 0.25 {
		t.Errorf("a day without labels goes unnoticed: %v, %+v", q.Unsampled, q.Shares[0].True)
	}
	m.label(m.claim(wire.Claim{Labeller: "ada", Count: 100, Sample: true, From: secondDay}))
	q := m.quality("")
	share := q.Shares[0]
	if q.Sample.Accuracy.Count != 400 || !isNear(share.True, 0.75) || share.True.Low < share.Counted || !isNear(&q.Sample.Accuracy, 0.73) {
		t.Errorf("counted %.2f, true %+v, accuracy %+v", share.Counted, share.True, q.Sample.Accuracy)
	}
	m.equal(m.summary("").Shares[0].True.Count, 400)
	m.equal(q.Sample.Confusions[0].Truth+" "+q.Sample.Confusions[0].Given, "class00 class01")
	m.equal(m.quality("?from=2024-03-02T00:00:00Z").Sample.Accuracy.Count, 100)
	m.equal(m.quality("?from=2025-01-01T00:00:00Z").Records, uint64(0))
	m.contains(m.get("/metrics"), `labeltide_live_accuracy_labels{feed="default"} 400`, "labeltide_live_accuracy_low_ratio")
	eventually(t, "the history has the accuracy", func() bool { return strings.Contains(m.get(feedAPI+"history"), `"accuracy":0.`) })
}

func TestOnlyTheSampleCountsAndItFollowsEveryChange(t *testing.T) {
	t.Parallel()
	m := newMeasured(t)
	const toml = measuredFeed + "ask_share = 1"
	m.start(toml)
	m.sendDay(0, m.stream.Take(400))
	m.awaitLearned(400, 0)
	var drawn, chosen []wire.Ask
	for _, ask := range m.claim(wire.Claim{Labeller: "ada", Count: 100}) {
		m.equal(len(ask.Likeliest), 2)
		m.equal(ask.Likeliest[0].Label, ask.Guess)
		if ask.Sample == nil {
			chosen = append(chosen, ask)
		}
	}
	m.equal(m.label(chosen).Corrected, 0)
	m.equal(m.status().AccuracyInterval, (*wire.Estimate)(nil))

	drawn = m.claim(wire.Claim{Labeller: "ada", Count: 20, Sample: true})
	for _, ask := range drawn { // The feed is then right on all.
		m.truth[ask.Text] = ask.Sample.Given[0]
	}
	m.label(drawn)
	m.label(drawn[:5])
	accuracy := func() string {
		e := m.status().AccuracyInterval
		return fmt.Sprintf("%.0f of %d", e.Value*float64(e.Count), e.Count)
	}
	m.equal(accuracy(), "20 of 20")

	taught := m.status().TrueLabels
	other := map[string]string{"class00": "class01", "class01": "class00"}
	receipt := m.teachJSON(map[string]any{"text": drawn[0].Text, "label": other[m.truth[drawn[0].Text]]}, map[string]any{"text": "new", "label": "class00"})
	m.equal(receipt.Corrected, 1)
	m.equal(m.status().TrueLabels, taught+1)
	m.equal(accuracy(), "19 of 20")

	late := m.claim(wire.Claim{Labeller: "ada", Count: 1, Sample: true})
	m.truth[late[0].Text] = late[0].Sample.Given[0]
	check(t, m.post("relabel", wire.Relabel{Action: "rename", From: "class00", To: "first"}))
	check(t, m.post("relabel", wire.Relabel{Action: "rename", From: "class01", To: "second"}))
	m.label(late)
	m.equal(accuracy(), "20 of 21")
	check(t, m.post("forget", wire.Forget{Text: drawn[1].Text}))
	m.restart(toml)
	m.equal(accuracy(), "19 of 20")
	if shares := m.quality("").Shares; shares[0].Label != "first" || !isNear(shares[0].True, 0.5) || shares[0].Counted < 0.3 {
		t.Errorf("after the rename: %+v, %+v", shares[0], shares[0].True)
	}

	refused := m.teachJSON(map[string]any{"text": "odd", "label": "first", "sample": map[string]any{"time": "soon"}}).Refused
	m.contains(refused[0].Cause, "repeat it unchanged")
}

func TestServingDrawsAbstentionsAndRepeatsToo(t *testing.T) {
	h := withEmbedded(t, "[feeds.default]\nask_share = 1\nresults.keep = false")
	h.submit(feedAPI+"texts", jsonLines(slices.Repeat([]string{"Tuesday"}, 400), 0))
	h.awaitLearned(400, 0)
	draws := 0
	for {
		asks := h.claim(wire.Claim{Labeller: "ada", Count: 30, Sample: true})
		if len(asks) == 0 {
			break
		}
		var labels []map[string]any
		for _, ask := range asks {
			h.equal(len(ask.Sample.Given)+len(ask.Sample.Unadapted), 0)
			labels = append(labels, map[string]any{"id": ask.ID, "label": "negative", "sample": ask.Sample})
		}
		draws += h.teachJSON(labels...).Stored
	}
	s := h.status()
	if draws < 55 || draws > 145 || s.AccuracyInterval.Count != draws || *s.Accuracy != 0 || *s.FrozenAccuracy != 0 || s.TrueLabels != 1 {
		t.Errorf("%d draws of 400 at a quarter, and %+v", draws, s.AccuracyInterval)
	}
}

func TestTheSampleOfAFeedWithSeveralLabelsOrNone(t *testing.T) {
	t.Parallel()
	h := newHarness(t, "")
	toml, _ := h.withTags("default")
	h.start(toml)
	h.submit(feedAPI+"texts", jsonLines([]string{firstAndLast, "w1 w2 w3", firstAndLast + " w4", firstAndLast + " w5", ""}, 0))
	eventually(t, "they are counted", func() bool { return h.quality("").Records == 5 })
	verdicts := map[string]map[string]any{
		"0": {"label": []string{"class00", "class02"}},
		"1": {"label": []string{}},
		"2": {"label": []string{"class00", "class01"}},
		"3": {"also": "class00"},
	}
	for _, ask := range h.claim(wire.Claim{Labeller: "ada", Count: 10, Sample: true}) {
		verdicts[ask.ID]["text"] = ask.Text
		verdicts[ask.ID]["sample"] = ask.Sample
		h.equal(h.teachJSON(verdicts[ask.ID]).Stored, 1)
	}
	marks := h.quality("").Sample
	h.equal(fmt.Sprintf("%.2f of %d", marks.Accuracy.Value, marks.Accuracy.Count), "0.67 of 3")
	if share := h.quality("").Shares[0].True; share.High > 0.8 {
		t.Errorf("the empty text may have a label: %+v", share)
	}
	h.equal(marks.Labels[2].Precision.Value, 0.5)
	h.equal(marks.Confusions[0].Truth+" "+marks.Confusions[0].Given, "class01 class02")
}

func TestAHeldOutTextIsNeverTaught(t *testing.T) {
	t.Parallel()
	m := newMeasured(t)
	const odd = "zebra quartz"
	m.file("held.jsonl", labelLines(append(m.stream.Take(99), learn.Example{Text: odd, Class: 1}), m.stream.Labels()))
	m.start(measuredFeed)
	isTaught := func() bool { return !strings.Contains(m.classify(odd), "no evidence") }
	m.teachJSON(map[string]any{"text": odd, "label": "class01"})
	m.equal(isTaught(), true)

	m.restart(measuredFeed + "held_out = 'held.jsonl'")
	eventually(t, "the status has its accuracy", func() bool { return m.status().AccuracySource == wire.FromHeldOut })
	m.equal(m.teachJSON(map[string]any{"text": "Zebra  quartz", "label": "class01"}).Stored, 1)
	m.equal(isTaught(), false)
	if e := m.quality("").HeldOut.Accuracy; e.Count != 100 || e.Value < 0.7 || e.Value == 1 {
		t.Errorf("%+v", e)
	}
	m.contains(fmt.Sprint(m.post("forget", wire.Forget{Text: odd})), "held_out")
}

func TestAMistakenLabelIsDoubtedAlthoughItWasLearned(t *testing.T) {
	t.Parallel()
	m := newMeasured(t)
	m.start(measuredFeed)
	const obvious = "c0x1 c0x2 c0x3 c0x4 c0x5 c0x6 c0x7"
	m.submit(feedAPI+"labels?wait=true", labelLines(m.stream.Take(300), m.stream.Labels()))
	m.teachJSON(map[string]any{"text": obvious, "label": "class01"})
	isIt := func(d wire.Doubt) bool { return d.Text == obvious && d.Label == "class01" && d.Likelier == "class00" }
	m.equal(slices.IndexFunc(m.quality("").Doubts, isIt), 0)
	m.teachJSON(map[string]any{"text": obvious, "label": "class00"})
	m.equal(slices.IndexFunc(m.quality("").Doubts, isIt), -1)
}

func TestDaemonsOfASharedFeedHandEachTextToOneLabeller(t *testing.T) {
	first, _, _ := withServer(t, "")
	second := newHarness(t, first.url)
	const toml = "nats = { url = '$URL', replicas = 1 }\n[feeds.default]\nask_share = 1"
	first.start(toml)
	second.start(toml)
	first.submit(feedAPI+"texts", jsonLines(learntest.Texts(learntest.NewStream(2, 1).Take(400)), 0))
	first.awaitLearned(400, 0)

	handed := make([][]wire.Ask, 6)
	var labellers sync.WaitGroup
	for i := range handed {
		labellers.Go(func() {
			handed[i] = []*harness{first, second}[i%2].claim(wire.Claim{Labeller: fmt.Sprint(i), Count: 10, Sample: i < 2})
		})
	}
	labellers.Wait()
	texts := map[string]bool{}
	for _, ask := range slices.Concat(handed...) {
		texts[ask.Text] = true
	}
	first.equal(len(texts), 60)
	second.equal(len(second.claim(wire.Claim{Labeller: "0"})), 10)

	ask := handed[0][0]
	label := map[string]any{"text": ask.Text, "label": "positive", "sample": ask.Sample}
	second.equal(second.teachJSON(label).Corrected, 0)
	second.equal(second.teachJSON(label).Corrected, 1)
	for _, h := range []*harness{first, second} {
		h.equal(h.status().AccuracyInterval.Count, 1)
		h.equal(h.quality("").Sample.Accuracy.Count, 1)
		h.equal(len(h.claim(wire.Claim{Labeller: "0"})), 9)
	}
}

func TestABadClaimOrSpanSaysWhatIsWrong(t *testing.T) {
	h := withEmbedded(t, "")
	for body, want := range map[string]string{
		``:                               "such as",
		`{"count":1}`:                    "labeller",
		`{"labeller":"ada","count":-1}`:  "from 0 to 100",
		`{"labeller":"ada","number":10}`: "unknown field",
	} {
		status, reply := h.http("POST", feedAPI+"asks", access.LabellerToken(h.api.Token), body)
		h.equal(status, http.StatusBadRequest)
		h.contains(reply, want)
	}
	for query, want := range map[string]string{"from=soon": "not a time", "from=2024-03-02&to=2024-03-01": "start"} {
		status, reply := h.http("GET", feedAPI+"quality?"+query, h.api.Token, "")
		h.equal(status, http.StatusBadRequest)
		h.contains(reply, want)
	}
}

func TestATextThatIsDrawnFromTheStoreGoesToNoStreamAndCanBeForgotten(t *testing.T) {
	const private = "my number is 555 0100 4242"
	h := withEmbedded(t, "[feeds.default]\nask_share = 0")
	h.submit(feedAPI+"texts", private)
	h.awaitStored(1)
	claim := func(body string) string { return h.submit(feedAPI+"asks", body) }
	h.contains(claim(`{"labeller":"ada","count":1,"sample":true}`), private)
	h.contains(claim(`{"labeller":"ada","count":0}`), private)
	h.equal(strings.Contains(fmt.Sprint(h.filesWith(private)), "_ASK_"), false)

	claim(fmt.Sprintf(`{"labeller":"ada","count":0,"skip":[%q]}`, h.search("").Results[0].ID))
	h.contains(claim(`{"labeller":"bo","count":1}`), private)
	h.submit(feedAPI+"forget", fmt.Sprintf(`{"text":%q}`, private))
	h.equal(strings.Contains(claim(`{"labeller":"bo","count":0}`), private), false)
}

package daemon

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"labeltide/daemon/api/wire"
	"labeltide/hub/hubtest"
	"labeltide/learn"
	"labeltide/learn/learntest"
)

// A trial is a feed with three labels, to which a test adds a shadow.
type trial struct {
	*harness
	stream  *learntest.Stream
	written string // the config without the shadow
}

func newTrial(t *testing.T) *trial {
	t.Parallel()
	tr := &trial{harness: newHarness(t, ""), stream: learntest.NewStream(3, 1)}
	tr.written = fmt.Sprintf("[feeds.default]\nlabelled = %q\n", tr.file("labelled.jsonl", lines(tr.stream, 90, true, "")))
	return tr
}

func (tr *trial) with(shadow string) string { return tr.written + "[feeds.default.shadow]\n" + shadow }

func (h *harness) shadow() (shadow wire.Shadow) {
	h.Helper()
	check(h, h.api.Get(h.Context(), "default", "shadow", &shadow))
	return shadow
}

// sendToBoth returns once the candidate has taken the texts too.
func (h *harness) sendToBoth(texts ...string) wire.Shadow {
	h.Helper()
	want := h.shadow().Records + uint64(len(texts))
	h.submit(feedAPI+"texts", jsonLines(texts, int(h.status().Learned)))
	eventually(h, "the candidate has caught up", func() bool { return h.shadow().Records == want || h.shadow().Problem != "" })
	return h.shadow()
}

func (tr *trial) send(n int) wire.Shadow { return tr.sendToBoth(learntest.Texts(tr.stream.Take(n))...) }

func (h *harness) mustRun(method string, promoted int, hasShadow bool) {
	h.Helper()
	s := h.status()
	h.equal(fmt.Sprint(s.Method, len(s.Promoted), s.HasShadow), fmt.Sprint(method, promoted, hasShadow))
	serving := slices.DeleteFunc(h.checkpoints(), func(c wire.Checkpoint) bool { return !c.Serves })
	if len(serving) != 1 || serving[0].Method != method {
		h.Errorf("these checkpoints serve: %+v", serving)
	}
}

const (
	otherMethod    = "method = 'cst'\nstep = 100\n"
	otherThreshold = "min_confidence = 0.4\n"
)

func TestAPromotionHoldsUntilTheConfigSaysOtherwise(t *testing.T) {
	tr := newTrial(t)
	tr.start(tr.written)
	status, _ := tr.http("GET", feedAPI+"shadow", tr.api.Token, "")
	tr.equal(status, http.StatusNotFound)
	tr.reload(tr.with(otherMethod))
	tr.contains(tr.logged(), "stopped=0 started=0")
	tr.equal(strings.Join(tr.send(300).Changes, "; "), `method: "auto" → "cst"; step: "1000" → "100"`)
	before := tr.status()

	tr.contains(tr.submit(feedAPI+"promote", ""), "the candidate now serves", "rollback --to")
	tr.mustRun("cst", 2, false)
	if after := tr.status(); after.Snapshot <= before.Snapshot || after.Learned != 300 {
		t.Errorf("from %+v to %+v", before, after)
	}
	tr.contains(tr.get(feedAPI+"events"), "the shadow's candidate has taken over")
	tr.contains(tr.get(feedAPI+"log"), `"kind":"promotion","by":"operator`)
	tr.contains(tr.get(feedAPI+"checkpoints"), `"reason":"promotion"`, `"reason":"replaced"`)
	probe := tr.stream.Text(1)
	promoted := tr.scoresOf(probe)

	tr.restart(tr.with(otherMethod))
	tr.mustRun("cst", 2, false)
	tr.reload(tr.written) // The table is deleted,
	tr.mustRun("cst", 2, false)
	tr.restart(tr.written + "explain = false\nlead = 1000\n")
	tr.mustRun("cst", 2, false)
	tr.reload(tr.written + otherMethod) // or moved into the feed.
	tr.mustRun("cst", 0, false)
	tr.equal(tr.scoresOf(probe), promoted)

	tr.restart(tr.written)
	eventually(t, "the config has the last word", func() bool { return strings.Contains(tr.get(feedAPI+"events"), `"method":"auto"`) })
	tr.equal(len(tr.status().Promoted), 0)
}

func TestTheCandidateIsPromotedWithWhatItHasLearned(t *testing.T) {
	tr := newTrial(t)
	learning := tr.written
	tr.written += "frozen = true\n"
	tr.start(tr.with("frozen = false"))
	twin := newHarness(t, "")
	twin.start(learning)
	probe := "w1 w2 " + tr.stream.Text(1)
	frozen := tr.scoresOf(probe)
	eventually(t, "the candidate is made", func() bool { return !tr.shadow().Training })

	texts := learntest.Texts(tr.stream.Take(600))
	tr.sendToBoth(texts...)
	twin.submit(feedAPI+"texts", jsonLines(texts, 0))
	twin.awaitLearned(600, 0)
	tr.equal(tr.scoresOf(probe), frozen)
	check(t, tr.post("promote", wire.Promote{}))
	tr.equal(tr.scoresOf(probe), twin.scoresOf(probe))
	if tr.scoresOf(probe) == frozen {
		t.Error("it has learned nothing")
	}
}

func TestARollbackUndoesAPromotion(t *testing.T) {
	tr := newTrial(t)
	tr.start(tr.with(otherMethod))
	tr.send(300)
	probe := tr.stream.Text(1)
	before := tr.scoresOf(probe)
	check(t, tr.post("promote", wire.Promote{}))
	promoted := tr.checkpoints()[0].ID

	tr.contains(tr.submit(feedAPI+"rollback", ""), "rolled back to checkpoint", `method: \"cst\" → \"auto\"`)
	tr.mustRun("auto", 0, true)
	tr.equal(tr.scoresOf(probe), before)
	tr.restart(tr.written)
	tr.mustRun("auto", 0, false)

	// The way back can be gone back too, also over a rename.
	check(t, tr.post("relabel", wire.Relabel{Action: "rename", From: "class01", To: "second"}))
	check(t, tr.post("rollback", wire.Rollback{To: promoted}))
	eventually(t, "the model has today's labels", func() bool { return strings.Contains(tr.classify(probe), `"label":"second"`) })
	tr.mustRun("cst", 2, false)
}

func TestAnEncoderComesAndGoesWithAPromotion(t *testing.T) {
	tr := newTrial(t)
	encoder := hubtest.Folder(t, learntest.Pieces()...)
	tr.start(tr.with(fmt.Sprintf("encoder = %q", encoder)))
	tr.send(300)
	tr.reload(tr.with(fmt.Sprintf("encoder = %q", encoder))) // It must not release the shadow's models.
	tr.equal(tr.send(300).Records, uint64(600))
	probe := tr.stream.Text(1)
	before := tr.scoresOf(probe)

	check(t, tr.post("promote", wire.Promote{}))
	tr.restart(tr.written)
	tr.contains(tr.status().Encoder, encoder)
	tr.contains(tr.classify(probe), `"label":"class01"`)
	check(t, tr.post("rollback", wire.Rollback{}))
	tr.equal(tr.status().Encoder, "")
	tr.equal(tr.scoresOf(probe), before)
}

func TestAPromotionThatFailsLeavesTheFormerModel(t *testing.T) {
	tr := newTrial(t)
	tr.file("more.jsonl", lines(tr.stream, 30, true, ""))
	tr.written += "labels = ['class00', 'class01', 'class02']\n"
	tr.start(tr.with("labelled = 'more.jsonl'"))
	tr.send(100)
	probe := tr.stream.Text(1)
	before := tr.scoresOf(probe)

	tr.file("more.jsonl", `{"text":"w1","label":"stranger"}`) // The feed meets this only once it has stopped.
	tr.contains(fmt.Sprint(tr.post("promote", wire.Promote{})), "has its former one back", "stranger")
	tr.equal(tr.scoresOf(probe), before)
	tr.restart(tr.written)
	tr.mustRun("auto", 0, false)
	tr.equal(tr.scoresOf(probe), before)
}

func TestAModelFileIsTriedAndPromoted(t *testing.T) {
	source := newTrial(t)
	source.start(source.written + otherMethod)
	from := strings.TrimPrefix(source.savedModel("other.model", true), "[feeds.default]\n")
	probe := source.stream.Text(1)

	tr := &trial{harness: newHarness(t, ""), stream: source.stream, written: "[feeds.default]\nlabels = ['class00', 'class01', 'class02']\n"}
	tr.start(tr.with(from))
	if shadow := tr.send(20); shadow.Disagreements == 0 || shadow.Pairs[0].Serving != "" {
		t.Errorf("an untaught feed agrees with a trained model: %+v", shadow)
	}
	check(t, tr.post("promote", wire.Promote{}))
	tr.equal(tr.scoresOf(probe), source.scoresOf(probe))
	tr.restart(tr.written)
	tr.mustRun("cst", 3, false)
	tr.equal(tr.scoresOf(probe), source.scoresOf(probe))
}

func TestTheShadowFollowsLabelsAndForgetsTexts(t *testing.T) {
	tr := newTrial(t)
	tr.start(tr.with("method = 'cst'\nmin_confidence = 0.9999")) // It abstains, and holds each text for its next step.
	const secret = "w1 a secret about w2 c0x1"
	tr.teach(tr.api.Token, `{"text":"the volcano erupts","label":"geology","new":true}`)
	check(t, tr.post("relabel", wire.Relabel{Action: "rename", From: "class00", To: "first"}))
	shadow := tr.sendToBoth(secret)
	tr.equal(shadow.Pairs[0].Serving+": "+shadow.Pairs[0].Texts[0].Text, "first: "+secret)

	check(t, tr.post("forget", wire.Forget{Text: secret}))
	tr.equal(len(tr.shadow().Pairs[0].Texts), 0)
	check(t, tr.post("promote", wire.Promote{}))
	tr.equal(tr.labels(), "class01 class02 first geology")
	tr.equal(fmt.Sprint(tr.traces(secret)), "[]")
}

func TestAShadowComparesSeveralLabels(t *testing.T) {
	h := withEmbedded(t, "")
	toml, _ := h.withTags("default")
	h.restart(toml + "shadow.min_confidence = 0.99999")
	shadow := h.sendToBoth(firstAndLast, "w1 w2 w3")
	h.equal(shadow.Disagreements, uint64(1))
	h.equal(shadow.Pairs[0].Serving, "class00, class02")
	check(t, h.post("promote", wire.Promote{}))
	h.mustRun("auto", 1, false)
}

// A troubled method does something before each step.
type troubled struct {
	learn.Method
	trouble func()
}

func (m troubled) Step(records []learn.Prediction) []learn.Event {
	m.trouble()
	return m.Method.Step(records)
}

// startWithTroubledShadow leaves the feed's own model alone.
func (tr *trial) startWithTroubledShadow(trouble func()) {
	var isForShadow atomic.Bool
	tr.wrap = func(_ string, m learn.Method) learn.Method {
		if isForShadow.Load() {
			return troubled{m, trouble}
		}
		return m
	}
	tr.start(tr.written)
	isForShadow.Store(true)
	tr.reload(tr.with(otherThreshold))
}

func TestAPanicEndsOnlyTheShadow(t *testing.T) {
	tr := newTrial(t)
	tr.startWithTroubledShadow(func() { panic("broken") })
	tr.contains(tr.send(300).Problem, "a fault in labeltide (broken)")
	tr.submit(feedAPI+"texts", lines(tr.stream, 300, false, ""))
	tr.awaitLearned(600, 0)
	tr.equal(tr.readiness(), "ready\n")
	tr.contains(fmt.Sprint(tr.post("promote", wire.Promote{})), "the shadow has stopped")
	tr.reload(tr.with(otherThreshold))
	tr.equal(tr.shadow().Problem, "")
}

func TestASlowShadowSkipsRecordsAndNoLabel(t *testing.T) {
	tr := newTrial(t)
	gate := make(chan struct{})
	tr.startWithTroubledShadow(func() { <-gate })
	const records, labels = 20_000, 12
	tr.submit(feedAPI+"texts", lines(tr.stream, 300, false, ""))
	tr.submit(feedAPI+"texts", strings.Repeat("{\"text\":\"w1 w2\"}\n", records-1300))
	tr.submit(feedAPI+"texts", lines(tr.stream, 1000, false, ""))
	for i := range labels {
		tr.teach(tr.api.Token, fmt.Sprintf(`{"text":"lesson%d","label":"class02"}`, i))
	}
	tr.awaitLearned(records, labels)
	close(gate)
	eventually(t, "each record is counted", func() bool { s := tr.shadow(); return s.Records+s.Skipped == records })
	if tr.shadow().Skipped == 0 {
		t.Error("the queue has no bound")
	}
	check(t, tr.post("promote", wire.Promote{}))
	tr.contains(tr.classify(fmt.Sprint("lesson", labels-1)), `"label":"class02"`)
}

func TestOnlyTheRandomSampleJudgesACandidate(t *testing.T) {
	t.Parallel()
	m := newMeasured(t)
	backwards := m.stream.Take(100)
	for i := range backwards {
		backwards[i].Class = 1 - backwards[i].Class
	}
	m.file("backwards.jsonl", labelLines(backwards, m.stream.Labels()))
	toml := measuredFeed + "frozen = true\nshadow = {labelled = 'backwards.jsonl', frozen = false}"
	m.start(toml)
	eventually(t, "the candidate is made", func() bool { return !m.shadow().Training })
	m.sendDay(0, m.stream.Take(1000))
	m.teach(m.api.Token, labelLines(m.stream.Take(5), m.stream.Labels()))
	m.label(m.claim(wire.Claim{Labeller: "a", Count: 50, Sample: true}))
	eventually(t, "the labels are judged", func() bool { return m.shadow().Sampled > 0 })
	judged := m.shadow()
	m.equal(fmt.Sprint(judged.Sampled, judged.Gain.Count, " ", judged.Better), "50 50 serving")

	m.restart(toml)
	eventually(t, "it has a shadow", func() bool { return m.status().HasShadow })
	m.equal(*m.shadow().Gain, *judged.Gain)
	m.contains(fmt.Sprint(m.post("promote", wire.Promote{})), "--force")
	check(t, m.post("promote", wire.Promote{Force: true}))
}

func TestHeldOutTextsJudgeACandidateThatHasNotLearnedThem(t *testing.T) {
	tr := newTrial(t)
	heldOut := lines(tr.stream, 100, true, "")
	tr.file("held.jsonl", heldOut)
	tr.file("leaky.jsonl", heldOut)
	tr.written = "[feeds.default]\nlabels = ['class00', 'class01', 'class02']\nheld_out = 'held.jsonl'\n"
	tr.start(tr.with("labelled = 'leaky.jsonl'"))
	judged := func() wire.Shadow {
		eventually(t, "the held-out texts are judged", func() bool { return tr.shadow().HeldOut == 100 })
		return tr.shadow()
	}
	tr.equal(judged().Gain.Value, 0.0)
	tr.reload(tr.with("labelled = 'labelled.jsonl'"))
	tr.equal(judged().Better, wire.CandidateIsBetter)
}

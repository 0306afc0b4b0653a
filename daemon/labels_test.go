package daemon

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"labeltide/daemon/access"
	"labeltide/daemon/api/wire"
	"labeltide/ingest/natstest"
	"labeltide/internal/slow"
	"labeltide/learn"
	"labeltide/learn/learntest"
	"labeltide/state"
)

func (h *harness) teach(token, body string) (receipt wire.Receipt) {
	h.Helper()
	_, reply := h.http("POST", feedAPI+"labels?wait=true", token, body)
	check(h, json.Unmarshal([]byte(reply), &receipt))
	return receipt
}

func (h *harness) checkpoints() (kept []wire.Checkpoint) {
	check(h, h.api.Get(h.Context(), "default", "checkpoints", &kept))
	return kept
}

func TestWhichNewLabelsAreRefused(t *testing.T) {
	h := withEmbedded(t, "")
	for label, cause := range map[string]string{
		`"positve"`: `did you mean "positive"?`, `"Negtaive"`: `did you mean "negative"?`, `"pos"`: `did you mean "positive"?`,
		`[["positive"]]`: "a list or an object", `{"name":"positive"}`: "a list or an object", `"['a', 'b']"`: "several labels",
		`"please call me on 555 0100 after six"`: "looks like a text",
	} {
		receipt := h.teach(h.api.Token, `{"text":"some text","label":`+label+`}`)
		if receipt.Stored != 0 || len(receipt.Refused) != 1 || !strings.Contains(receipt.Refused[0].Cause, cause) {
			t.Errorf("%s: %+v", label, receipt)
		}
	}
	h.contains(fmt.Sprint(h.teach(h.api.Token, `{"text":"positive","label":"call Sam"}`)), "swapped")
	h.contains(fmt.Sprint(h.teach(h.api.Token, `{"text":"x","label":["a","b"],"new":true}`)), "several labels")
	h.contains(fmt.Sprint(h.teach(access.LabellerToken(h.api.Token), `{"text":"x","label":"billing","new":true}`)), "adds none")
	h.equal(h.labels(), "negative positive")

	mixed := `[{"text":"a","label":"billing"},{"text":"b","label":"biling"},{"text":"c","label":"positives","new":true},{"text":"d","label":"POSITIVE"}]`
	receipt := h.teach(h.api.Token, mixed)
	h.equal(fmt.Sprint(receipt.Stored, len(receipt.Refused), receipt.Refused[0].Line), "3 1 2")
	h.equal(h.labels(), "billing negative positive positives")
}

// A learnedFeed has learned most of what it knows from the stream.
type learnedFeed struct {
	*harness
	client *natstest.Client
	stream *learntest.Stream
	probe  []learn.Example
	before float64
}

const seededFeed = "[feeds.default]\n" + cueSeeds

// withSeededFeed returns one that has yet to learn.
func withSeededFeed(t *testing.T) *learnedFeed {
	h, _, c := withServer(t, "")
	h.start(seededFeed)
	return &learnedFeed{harness: h, client: c, stream: learntest.NewStream(2, 1)}
}

func withLearnedFeed(t *testing.T) *learnedFeed {
	f := withSeededFeed(t)
	h := f.harness
	f.probe = f.stream.Take(600)
	untaught := h.accuracy(f.probe, []string{"a", "b"})
	f.learn(5000)
	if f.before = h.accuracy(f.probe, []string{"a", "b"}); f.before < untaught+0.15 {
		t.Fatalf("learning took it from %.2f only to %.2f", untaught, f.before)
	}
	return f
}

func (f *learnedFeed) learn(records int) {
	want := f.status().Learned + uint64(records)
	f.client.Send(in, jsonLines(learntest.Texts(f.stream.Take(records)), 0))
	eventually(f, "it has learned", func() bool { return f.status().Learned == want })
}

func (f *learnedFeed) mustKnowAll(after string, labels ...string) {
	f.Helper()
	eventually(f, "the model has its labels", func() bool { return strings.Contains(f.labels(), labels[0]) && strings.Contains(f.labels(), labels[1]) })
	if now := f.accuracy(f.probe, labels); now < f.before-0.015 {
		f.Errorf("after %s, accuracy went from %.3f to %.3f", after, f.before, now)
	}
}

func TestChangesOfLabelsKeepWhatWasLearnedAndRollbackWorksAcrossThem(t *testing.T) {
	slow.Test(t)
	f := withLearnedFeed(t)
	check(t, f.post("freeze", wire.Freeze{}))
	good := f.checkpoints()[0].ID
	f.teach(f.api.Token, `[{"text":"where is my invoice","label":"billing"},{"text":"win a prize","label":"spam"}]`)
	f.mustKnowAll("two new labels", "a", "b")
	for _, c := range []struct {
		wire.Relabel
		names []string
	}{
		{wire.Relabel{Action: "rename", From: "a", To: "A"}, []string{"A", "b"}},
		{wire.Relabel{Action: "rename", From: "a", To: "z"}, []string{"z", "b"}},
		{wire.Relabel{Action: "rename", From: "b", To: "a"}, []string{"z", "a"}},
		{wire.Relabel{Action: "rename", From: "a", To: "y"}, []string{"z", "y"}},
		{wire.Relabel{Action: "merge", From: "spam", To: "z"}, []string{"z", "y"}},
		{wire.Relabel{Action: "delete", From: "billing"}, []string{"z", "y"}},
	} {
		check(t, f.post("relabel", c.Relabel))
		f.mustKnowAll(fmt.Sprint(c.Relabel), c.names...)
	}
	check(t, f.post("rollback", wire.Rollback{Start: true}))
	check(t, f.post("rollback", wire.Rollback{To: good}))
	f.restart(seededFeed)
	f.mustKnowAll("a rollback", "z", "y")
	f.equal(f.labels(), "y z")
}

func TestSlipsInTheConfigKeepWhatWasLearned(t *testing.T) {
	slow.Test(t)
	f := withLearnedFeed(t)
	f.restart("")
	f.learn(500)
	f.mustKnowAll("a start without seed words", "a", "b")
	f.restart("[feeds.default]\nseed_words = { A = ['c0x1', 'c0x3'], B = ['c1x1'] }\nseed = 2")
	f.mustKnowAll("another case, other words and another seed", "A", "B")
	f.restart("[feeds.default]\nseed_words = { a = ['c0x1'], bb = ['c1x1'] }")
	f.learn(100)
	f.restart(seededFeed)
	eventually(t, "the slip is undone", func() bool { return f.labels() == "a b" })
	f.mustKnowAll("a mistyped label", "a", "b")
}

func TestRepeatedRollbacksGoFurtherBackAndEvictNothing(t *testing.T) {
	slow.Test(t)
	f := withSeededFeed(t)
	h := f.harness
	for range 3 {
		f.learn(100)
		h.restart(seededFeed)
	}
	f.learn(100)
	recordsOf := map[uint64]uint64{}
	for _, c := range h.checkpoints() {
		recordsOf[c.ID] = c.Records
	}
	var reached []uint64
	for range 4 {
		var id uint64
		must(fmt.Sscanf(h.submit(feedAPI+"rollback", ""), `{"message":"rolled back to checkpoint %d,`, &id))
		reached = append(reached, recordsOf[id])
		check(t, h.post("freeze", wire.Freeze{Frozen: true}))
		h.restart(seededFeed)
		check(t, h.post("freeze", wire.Freeze{}))
		f.learn(10)
	}
	h.equal(fmt.Sprint(reached), "[300 200 100 0]")
	h.contains(h.post("rollback", wire.Rollback{}).Error(), "no such earlier")
	var kept []uint64
	for _, c := range h.checkpoints() {
		kept = append(kept, c.Records)
	}
	h.contains(fmt.Sprint(kept), "400 300 200 100 0]")
}

func TestAFrozenFeedKeepsItsCheckpoints(t *testing.T) {
	slow.Test(t)
	f := withSeededFeed(t)
	h := f.harness
	for range 2 {
		f.learn(100)
		h.restart(seededFeed)
	}
	h.restart(seededFeed + "frozen = true\ncheckpoint_every = '10ms'\nlabel_window = 0")
	eventually(t, "it has taken many, and purges", func() bool {
		f.client.Send(in, "not learned")
		return h.checkpoints()[0].ID > 12 && f.client.Info("LABELTIDE_IN_default").State.FirstSeq > 5
	})
	kept := h.checkpoints()
	h.equal(fmt.Sprint(len(kept), kept[3].Records), "5 100")
}

func TestTheLabelledFileIsInForceAsItStands(t *testing.T) {
	h, _, _ := withServer(t, "")
	const toml, overruled = "[feeds.default]\nlabelled = 'l.csv'", `"label":"negative","confidence":0.99`
	const rows = "text,label\nawful,negative\ngreat,positive\n"
	h.file("l.csv", rows+"a wonderful lovely day,negative\n")
	h.start(toml)
	h.contains(h.classify("a wonderful lovely day"), overruled)

	h.restart("")
	check(t, h.post("relabel", wire.Relabel{Action: "rename", From: "positive", To: "good"}))
	h.contains(h.classify("a wonderful lovely day"), overruled)
	h.contains(h.logged(), "rows of the last one stay in force")

	h.file("l.csv", rows)
	h.reload(toml)
	eventually(t, "the row has lost its force", func() bool { return strings.Contains(h.classify("a wonderful lovely day"), `"label":"good"`) })
}

func TestTextsThatDifferInASignHaveTheirOwnLabels(t *testing.T) {
	h := withEmbedded(t, "")
	h.teach(h.api.Token, `[{"text":"sales +20% today","label":"positive"},{"text":"sales -20% today","label":"negative"}]`)
	check(t, h.post("lexicon", wire.Rule{Action: "ban", Word: "today"}))
	h.contains(h.classify("Sales +20% today"), `"label":"positive","confidence":0.99`)
	h.contains(h.classify("sales -20% today"), `"label":"negative","confidence":0.99`)
}

func TestTheStoreAndTheEngineAgreeOnWhatIsTheSameText(t *testing.T) {
	spellings := []string{
		"", " ", "a b", " A\u00a0\tB\n", "ab", "a, b", "+20%", "-20%", "ΟΔΟΣ", "οδος", "οδοσ", "İ", "i", "ı", "\u212a", "k", "ß", "ss",
		"caf\xe9", "caf\xe8", "caf\ufffd", "café", "a\u0085b", "a\x1fb", "a\u200bb",
	}
	byKey := map[uint64]state.TextID{}
	byID := map[state.TextID]uint64{}
	for _, text := range spellings {
		for _, target := range []string{"", " ", "Shop", "shop ", "inn"} {
			key := (&learn.Example{Text: text, Target: target}).Key()
			id := state.IdentifyText(text, target)
			idBefore, engineKnows := byKey[key]
			keyBefore, storeKnows := byID[id]
			if engineKnows != storeKnows || engineKnows && (idBefore != id || keyBefore != key) {
				t.Errorf("they disagree on %q about %q", text, target)
			}
			byKey[key] = id
			byID[id] = key
		}
	}
}

func TestALaterLabelReplacesThatOfAnotherSpelling(t *testing.T) {
	h := withEmbedded(t, "")
	h.teach(h.api.Token, `[{"text":"See you  soon","label":"positive"},{"text":"see you soon","label":"negative"}]`)
	h.equal(h.storedLabels(), "see you soon=negative")
}

func TestRollbacksInARowKeepTheModelThatTheyStartedFrom(t *testing.T) {
	f := withSeededFeed(t)
	h := f.harness
	for range 3 {
		f.learn(100)
		check(t, h.post("freeze", wire.Freeze{})) // which takes a checkpoint
	}
	f.learn(100)
	for range 4 {
		check(t, h.post("rollback", wire.Rollback{}))
		f.learn(300)
	}
	var kept []uint64
	for _, c := range h.checkpoints() {
		kept = append(kept, c.Records)
	}
	h.equal(fmt.Sprint(kept), "[1300 1300 400 300 200 100 0]")
}

func TestTheCommonestSpellingOfANewLabelIsAdded(t *testing.T) {
	h := withEmbedded(t, "")
	receipt := h.teach(h.api.Token, `[{"text":"a","label":"urgnet"},{"text":"b","label":"urgent"},{"text":"c","label":"Urgent"},{"text":"d","label":0}]`)
	h.equal(fmt.Sprint(receipt.Stored, receipt.Added, receipt.Refused[0].Line), "3 [urgent 0] 1")
	h.equal(len(h.teach(h.api.Token, `{"text":"e","label":"urgent"}`).Added), 0)
}

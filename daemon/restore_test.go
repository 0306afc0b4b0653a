package daemon

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"labeltide/daemon/api/wire"
	"labeltide/daemon/restore"
	"labeltide/internal/slow"
)

func TestARestoreOnTheSameBoxKeepsOrDropsAllLaterLabels(t *testing.T) {
	slow.Test(t)
	for dropLater, want := range map[bool]int{false: 9, true: 1} {
		t.Run(fmt.Sprint(dropLater), func(t *testing.T) {
			const toml = "[feeds.default]\ncheckpoint_every = '10ms'"
			h := withEmbedded(t, toml)
			h.teach(h.api.Token, `{"text":"before","label":"positive"}`)
			backup := h.backup()
			h.teach(h.api.Token, `{"text":"my invoice","label":"billing"}`)
			for i := range 7 {
				h.teach(h.api.Token, fmt.Sprintf(`{"text":"great %d","label":"negative"}`, i))
				check(t, h.post("freeze", wire.Freeze{})) // Its checkpoint lets the label stream be purged.
			}
			check(t, h.stop())
			h.equal(must(restore.Into(h.state(), backup, dropLater)).Later, 8)

			h.start(toml)
			h.teach(h.api.Token, `{"text":"before","label":"positive"}`)
			h.equal(strings.Count(h.get(feedAPI+"labels"), `"text"`), want)
			h.equal(strings.Contains(h.labels(), "billing"), !dropLater)
			h.equal(strings.Contains(h.classify("great 0"), `"label":"negative"`), !dropLater)
		})
	}
}

func (h *harness) backup() *bytes.Buffer {
	var backup bytes.Buffer
	check(h, h.api.Backup(h.Context(), &backup))
	return &backup
}

// taught lists the stored true labels of a running feed, sorted.
func (h *harness) taught(feed string) string {
	var labels []wire.TrueLabel
	check(h, h.api.Get(h.Context(), feed, "labels", &labels))
	var all []string
	for _, l := range labels {
		all = append(all, l.Text+"="+l.Label)
	}
	slices.Sort(all)
	return strings.Join(all, " ")
}

func TestARestoreKeepsLaterEditsAndForgottenTextsStayForgotten(t *testing.T) {
	const labelled, buffered, name = "call 555 0100", "write to 555 0199", "Sam 5550177"
	for dropLater, want := range map[bool]struct{ labels, taught string }{
		false: {"good negative", "fine=good later=good"},
		true:  {"negative positive " + name + " spam", "fine=positive prize=spam zebra=" + name},
	} {
		t.Run(fmt.Sprint(dropLater), func(t *testing.T) {
			h := withEmbedded(t, "")
			h.teach(h.api.Token, fmt.Sprintf(`[{"text":"fine","label":"positive"},{"text":%q,"label":"negative"},`+
				`{"text":"prize","label":"spam","new":true},{"text":"zebra","label":%q}]`, labelled, name))
			h.client().Send(in, buffered)
			h.awaitLearned(1, 4)
			backup := h.backup()
			check(t, h.post("relabel", wire.Relabel{Action: "rename", From: "positive", To: "good"}))
			h.teach(h.api.Token, `{"text":"later","label":"good"}`)
			h.teach(h.api.Token, `{"text":"another prize","label":"spam"}`)
			check(t, h.post("relabel", wire.Relabel{Action: "delete", From: "spam"}))
			check(t, h.post("relabel", wire.Relabel{Action: "delete", From: name}))
			check(t, h.post("lexicon", wire.Rule{Action: "ban", Word: "tuesday"}))
			check(t, h.post("forget", wire.Forget{Text: strings.ToUpper(labelled)}))
			check(t, h.post("forget", wire.Forget{Text: buffered}))
			check(t, h.stop())
			report := must(restore.Into(h.state(), backup, dropLater))
			h.equal(fmt.Sprint(report.Forgotten, report.Relabels), "2 3")

			h.start("")
			h.teach(h.api.Token, `{"text":"fine","label":"positive"}`) // The learner has then read all of its stream.
			h.equal(h.labels(), want.labels)
			h.equal(h.taught("default"), want.taught)
			h.equal(strings.Contains(h.get(feedAPI+"lexicon"), "banned"), !dropLater)
			eventually(t, "the texts have gone", func() bool { return h.filesWith("555 01") == nil })
			h.equal(h.traces(name) != nil, dropLater)
			h.equal(fmt.Sprint(h.traces("555 01")), "[]")
			h.equal(h.tracesIn("state.db.replaced-1", "Pending") != nil, true) // It still has its checkpoints.
		})
	}
}

func TestARestoreTakesNoEditsFromAnotherFeedOfTheSameName(t *testing.T) {
	const lesson = `{"text":"prize","label":"spam","new":true}`
	source := withEmbedded(t, "")
	source.teach(source.api.Token, lesson)
	h := newHarness(t, "")
	h.start("")
	h.teach(h.api.Token, lesson)
	check(t, h.post("relabel", wire.Relabel{Action: "delete", From: "spam"}))
	check(t, h.stop())
	must(restore.Into(h.state(), source.backup(), false))
	h.equal(h.storedLabels(), "prize=spam")
}

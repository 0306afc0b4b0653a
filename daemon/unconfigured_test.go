package daemon

import (
	"fmt"
	"strings"
	"testing"

	"labeltide/daemon/api/wire"
	"labeltide/learn/learntest"
)

func (h *harness) unconfigured() string {
	return fmt.Sprint(must(h.api.Status(h.Context())).Unconfigured)
}

// renameOld renames the feed "old". It waits until the server has noticed that nothing reads the old feed's consumer any more.
func (h *harness) renameOld(r wire.RenameFeed) {
	h.Helper()
	var err error
	eventually(h, "the old feed has stopped", func() bool {
		err = h.api.Post(h.Context(), "old", "rename", r, nil)
		return err == nil || !strings.Contains(err.Error(), "still runs")
	})
	check(h, err)
}

func TestAMistypedFeedNameShowsAndLosesNothing(t *testing.T) {
	h, _, c := withServer(t, "")
	h.start("[feeds.reviews]")
	c.Send("labeltide.in.reviews", "great")
	h.awaitLearned(1, 0)
	h.reload("[feeds.reveiws]")
	c.Send("labeltide.in.reviews", "awful", "lovely")
	eventually(t, "it shows", func() bool {
		return strings.Contains(h.readiness(), "feed reviews: the config does not name it, and 2 messages wait")
	})
	h.equal(h.unconfigured(), "[{reviews 1 0 2}]")
	h.contains(h.get("/metrics"), `labeltide_unconfigured_waiting_messages{feed="reviews"} 2`)
	h.contains(h.api.Post(t.Context(), "reviews", "remove", wire.RemoveFeed{}, nil).Error(), "2 messages that wait")

	h.reload("[feeds.reviews]")
	h.equal(column(c.Lines("LABELTIDE_OUT_reviews", 3), "label"), "positive negative positive")
	h.awaitLearned(3, 0)
	h.contains(h.api.Post(t.Context(), "reviews", "remove", wire.RemoveFeed{Force: true}, nil).Error(), "the config names")
	h.contains(h.api.Post(t.Context(), "reveiws", "rename", wire.RenameFeed{To: "reviews"}, nil).Error(), "has learned from more")
	check(t, h.api.Post(t.Context(), "reveiws", "remove", wire.RemoveFeed{}, nil))
	h.equal(h.unconfigured(), "[]")
	for name := range c.StreamNames(t.Context()).Name() {
		h.equal(strings.Contains(name, "reveiws"), false)
	}
}

func TestARenamedFeedKeepsAllAndAnswersNothingTwice(t *testing.T) {
	const ownSubjects = "input.subjects = ['texts']\noutput.subject = 'answers'\nsubjects.labels = 'truth'\n"
	for name, c := range map[string]struct{ top, settings, texts, labels, results string }{
		"default subjects": {"", "", "labeltide.in.old", "labeltide.labels.old", "LABELTIDE_OUT_new"},
		"own subjects":     {"", ownSubjects, "texts", "truth", "LABELTIDE_OUT_old"},
		"shared":           {"nats = { url = '$URL', replicas = 1 }\n", ownSubjects, "texts", "truth", "LABELTIDE_OUT_old"},
	} {
		t.Run(name, func(t *testing.T) {
			h, _, client := withServer(t, "")
			stream := learntest.NewStream(2, 1)
			labels, probe := []string{"a", "b"}, stream.Take(300)
			h.start(c.top + "[feeds.old]\n" + c.settings + cueSeeds)
			client.Send(c.texts, jsonLines(learntest.Texts(stream.Take(3000)), 0))
			client.Send(c.labels, `{"text":"first","label":"a"}`)
			h.awaitLearned(3000, 1)
			before := h.accuracyOf("old", probe, labels)

			h.reload(c.top + "[feeds.new]\n" + c.settings + cueSeeds)
			client.Send(c.texts, `{"id":"between","text":"c0x1"}`)
			client.Send(c.labels, `{"text":"second","label":"b"}`)
			h.renameOld(wire.RenameFeed{To: "new"})
			eventually(t, "it has caught up", func() bool {
				return h.status().Learned == 3001 && h.status().TrueLabels >= 2
			})
			h.equal(h.taught("new"), "first=a second=b")
			h.contains(h.submit("/v1/feeds/new/classify", "second"), `"label":"b","confidence":0.99`)
			if after := h.accuracyOf("new", probe, labels); after < before-0.015 {
				t.Errorf("accuracy went from %.3f to %.3f", before, after)
			}
			answered := client.Lines("LABELTIDE_OUT_old", 3000)
			if c.results != "LABELTIDE_OUT_old" {
				answered = append(answered, client.Lines(c.results, 1)...)
			}
			h.equal(len(answered), 3001)
			h.equal(h.readiness(), "ready\n")
		})
	}
}

func TestALateRenameKeepsTheTrueLabelsOfBothWithEitherModel(t *testing.T) {
	for keep, learned := range map[string]uint64{"old": 1, "new": 2} {
		t.Run(keep, func(t *testing.T) {
			h, _, c := withServer(t, "")
			label := func(text, label string) string { return fmt.Sprintf(`{"text":%q,"label":%q}`, text, label) }
			h.start("[feeds.old]")
			c.Send("labeltide.in.old", "one")
			c.Send("labeltide.labels.old", label("invoice", "billing"), label("both", "positive"), label("private", "positive"))
			h.awaitLearned(1, 3)
			h.reload("[feeds.new]")
			c.Send("labeltide.in.new", "two", "private")
			c.Send("labeltide.labels.new", label("both", "negative"))
			h.awaitLearned(2, 1)
			check(t, h.api.Post(t.Context(), "new", "forget", wire.Forget{Text: "private"}, nil))
			h.contains(h.taught("old"), "invoice=billing")
			h.contains(h.api.Post(t.Context(), "old", "rename", wire.RenameFeed{To: "new"}, nil).Error(), "--keep-model new or --keep-model old")

			h.renameOld(wire.RenameFeed{To: "new", KeepModel: keep})
			eventually(t, "it has the label", func() bool {
				return strings.Contains(h.submit("/v1/feeds/new/classify", "invoice"), `"label":"billing"`)
			})
			h.equal(h.taught("new"), "both=negative invoice=billing")
			h.equal(h.status().Learned >= learned, true)
			h.contains(fmt.Sprint(h.api.Post(t.Context(), "old", "rename", wire.RenameFeed{To: "new"}, nil)), "renamed already")
		})
	}
}

func TestARenameSoonAfterACrashAnswersNothingTwice(t *testing.T) {
	for name, c := range map[string]struct{ settings, subject string }{
		"default subjects": {"", "labeltide.in.old"},
		"own subjects":     {"\ninput.subjects = ['texts']", "texts"},
	} {
		t.Run(name, func(t *testing.T) {
			h, _, client := withServer(t, "")
			h.start("[feeds.old]" + c.settings)
			check(t, h.stop())
			client.Send(c.subject, "one", "two", "three")
			consumer := must(client.Consumer(t.Context(), "LABELTIDE_IN_old", "labeltide-old"))
			for range 3 { // They go to a daemon that dies.
				must(consumer.Next())
			}
			h.start("[feeds.old]" + c.settings)
			h.awaitLearned(3, 0)

			h.reload("[feeds.new]" + c.settings)
			h.renameOld(wire.RenameFeed{To: "new"})
			client.Send(strings.Replace(c.subject, "old", "new", 1), `{"id":"last","text":"four"}`)
			h.equal(column(client.Lines("LABELTIDE_OUT_new", 1), "id"), "last")
			h.awaitLearned(4, 0)
		})
	}
}

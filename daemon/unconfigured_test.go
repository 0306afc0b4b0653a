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
			eventually(t, "it is renamed", func() bool { return h.api.Post(t.Context(), "old", "rename", wire.RenameFeed{To: "new"}, nil) == nil })
			eventually(t, "it has caught up", func() bool {
				return h.status().Learned == 3001 && strings.Count(h.get("/v1/feeds/new/labels"), `"text"`) == 2
			})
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

package daemon

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"labeltide/daemon/api/wire"
	"labeltide/daemon/config"
	"labeltide/learn/learntest"
	"labeltide/state"
)

// traces stops the daemon, and lists the places in its state file that have a text.
func (h *harness) traces(text string) (places []string) {
	check(h, h.stop())
	if bytes.Contains(must(os.ReadFile(filepath.Join(h.state(), state.FileName))), []byte(text)) {
		places = append(places, "the file")
	}
	store := must(state.Open(h.state()))
	defer store.Close()
	feed := store.Feed("default")
	for _, m := range must(feed.Manifests()) {
		for name, part := range must(feed.Load(m)) {
			if bytes.Contains(part, []byte(text)) {
				places = append(places, fmt.Sprint(name, " of ", m.ID))
			}
		}
	}
	return places
}

func TestForgetLeavesNoTrace(t *testing.T) {
	const private, labelled = "my number is 555 0100 c0x1", "call me at 555 0199 c1x1"
	for _, name := range []string{"auto", "sentistream", "cst"} {
		t.Run(name, func(t *testing.T) {
			h, _, c := withServer(t, "")
			stream := learntest.NewStream(2, 1)
			h.file("l.jsonl", labelLines(stream.Take(100), stream.Labels()))
			toml := fmt.Sprintf("[feeds.default]\nmethod = %q\nlabelled = 'l.jsonl'\nstep = 50\nask_share = 1", name)
			h.start(toml)
			c.Send(in, `{"id":"p","text":"`+private+`"}`)
			c.Send(labelsIn, fmt.Sprintf(`{"text":%q,"target":"x","label":%q}`, labelled, stream.Labels()[1]))
			h.awaitLearned(1, 1)
			if h.traces(private) == nil || h.traces(labelled) == nil {
				t.Fatal("there is nothing to forget")
			}
			h.start(toml)
			c.Send(in, jsonLines(learntest.Texts(stream.Take(60)), 0))
			h.awaitLearned(61, 1)
			h.restart(toml)
			h.contains(h.submit(feedAPI+"forget", `{"id":"p"}`), "and 0 true labels")
			h.contains(h.submit(feedAPI+"forget", `{"text":"`+labelled+`"}`), "and 1 true labels")
			h.contains(h.post("forget", wire.Forget{ID: "p"}).Error(), "name it by its text")
			h.contains(h.post("forget", wire.Forget{Text: learntest.NewStream(2, 1).Take(1)[0].Text}).Error(), "line 1 of")
			h.equal(strings.Contains(column(c.Lines("LABELTIDE_ASK_default", 1), "text"), private), false)
			h.equal(fmt.Sprint(h.traces(private), h.traces(labelled)), "[] []")
			h.start(toml)
			var kept []wire.Checkpoint
			check(t, h.api.Get(t.Context(), "default", "checkpoints", &kept))
			h.equal(kept[2].Records, uint64(61))
			check(t, h.post("rollback", wire.Rollback{To: kept[2].ID})) // It is from before.
			h.equal(fmt.Sprint(h.traces(private), h.traces(labelled)), "[] []")
		})
	}
}

func TestTextsExpireOnAnIdleFeedAndTrueLabelsStay(t *testing.T) {
	h, _, c := withServer(t, "")
	stream := learntest.NewStream(2, 1)
	h.file("l.jsonl", labelLines(stream.Take(100), stream.Labels()))
	const toml = "[feeds.default]\nmethod = 'cst'\nlabelled = 'l.jsonl'\nstep = 50\nask_share = 1"
	h.start(toml)
	c.Send(in, "a passing remark", jsonLines(learntest.Texts(stream.Take(60)), 0), "a passing remark, later")
	c.Send(labelsIn, fmt.Sprintf(`{"text":"a lasting label","label":%q}`, stream.Labels()[1]))
	h.awaitLearned(62, 1)
	if len(h.traces("a passing remark")) < 2 {
		t.Fatal("it should be in the buffer, and wait for a step")
	}
	h.adjust = func(c *config.Config) { c.Feeds["default"].KeepTexts.Duration = 2 * time.Second }
	h.start(toml)
	eventually(t, "the streams are empty, and the checkpoints have aged", func() bool {
		var kept []wire.Checkpoint
		check(t, h.api.Get(t.Context(), "default", "checkpoints", &kept))
		return c.Info("LABELTIDE_IN_default").State.Msgs+c.Info("LABELTIDE_ASK_default").State.Msgs == 0 && kept[len(kept)-1].ID > 10
	})
	h.equal(fmt.Sprint(h.traces("a passing remark")), "[]")
	h.contains(fmt.Sprint(h.traces("a lasting label")), "self-training")
	h.equal(strings.Contains(h.logged(), "remark") || strings.Contains(h.logged(), "lasting") || strings.Contains(h.logged(), "gap"), false)
}

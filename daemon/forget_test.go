package daemon

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"labeltide/daemon/api/wire"
	"labeltide/daemon/config"
	"labeltide/daemon/restore"
	"labeltide/internal/slow"
	"labeltide/learn/learntest"
	"labeltide/state"
)

// traces stops the daemon, and lists the places in its state file that have a text.
func (h *harness) traces(text string) []string { return h.tracesIn(state.FileName, text) }

func (h *harness) tracesIn(name, text string) (places []string) {
	check(h, h.stop())
	content, dir := must(os.ReadFile(filepath.Join(h.state(), name))), h.TempDir()
	if bytes.Contains(content, []byte(text)) {
		places = append(places, "the file")
	}
	check(h, os.WriteFile(filepath.Join(dir, state.FileName), content, 0o600))
	store := must(state.Open(dir))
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
	slow.Test(t)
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
			h.contains(h.submit(feedAPI+"forget", `{"text":"`+labelled+`"}`), "and 1 true label for")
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
	slow.Test(t)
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

// filesWith lists the files of the state folder that have a text, while the daemon runs.
func (h *harness) filesWith(text string) (paths []string) {
	_ = filepath.WalkDir(h.state(), func(path string, _ fs.DirEntry, _ error) error { // Files come and go.
		if content, _ := os.ReadFile(path); bytes.Contains(content, []byte(text)) {
			paths = append(paths, strings.TrimPrefix(path, h.state()))
		}
		return nil
	})
	return paths
}

// scatter puts a text into every kind of place that the state folder has, and returns the config.
func scatter(t *testing.T, text string) (*harness, string) {
	const toml = "[feeds.default]\nask_share = 1\ninput.keep = ['text']\n[feeds.twin]\ninput.subjects = ['labeltide.in.default']\n"
	h := withEmbedded(t, toml)
	c := h.client()
	c.Send(in, fmt.Sprintf(`{"id":"p","text":%q}`+"\n"+`{"id":"neighbour","text":"an innocent text"}`, text))
	c.Send(in, fmt.Sprintf(`{"body":%q}`+"\n"+`{"body":"an innocent slip"}`, text))
	c.Send(labelsIn, fmt.Sprintf(`{"text":%q,"label":"positve"}`, text))
	h.awaitLearned(2, 0)
	c.Lines(letters, 3)

	backup := h.backup()
	check(t, h.stop())
	must(restore.Into(h.state(), backup, false))
	return h, toml
}

func TestForgetReachesEveryByteOfTheFolderAndNothingElse(t *testing.T) {
	const number, private = "555 0100 4242", `my "number" is 555 0100 4242`
	h, toml := scatter(t, private)
	h.start(toml)
	h.teach(h.api.Token, fmt.Sprintf(`{"text":%q,"label":"negative"}`, private))
	for i := range 3 { // The label's message is purged, and stays in its block.
		h.teach(h.api.Token, fmt.Sprintf(`{"text":"text %d","label":"negative"}`, i))
		check(t, h.post("freeze", wire.Freeze{}))
	}
	h.contains(fmt.Sprint(h.filesWith(number)), "state.db", "_IN_", "_OUT_", "_ASK_default", "_DEAD_default", "_DEAD_twin", "_LABELS_")
	for _, unknown := range []string{"never sent", number, private + "!"} {
		h.contains(fmt.Sprint(h.post("forget", wire.Forget{Text: unknown})), "holds no such text")
	}

	h.contains(h.submit(feedAPI+"forget", `{"id":"p"}`), "and 1 true label for")
	h.equal(fmt.Sprint(h.filesWith(number)), "[]")
	receipt := h.teach(h.api.Token, `[{"id":"p","label":"negative"},{"id":"neighbour","label":"negative"}]`)
	h.equal(fmt.Sprint(receipt.Stored, receipt.Refused[0].Line), "1 1")
	c := h.client()
	h.contains(column(c.Lines(results, 2), "fields"), "map[] map[text:an innocent text]")
	h.contains(column(c.Lines(letters, 2), "data"), "an innocent slip")
	c.Send(in, "it goes on")
	h.awaitLearned(3, 5)
	h.equal(fmt.Sprint(h.traces(number), h.tracesIn("state.db.replaced-1", number)), "[] []")
}

func TestKeepTextsReachesEveryByteOfTheFolder(t *testing.T) {
	slow.Test(t)
	const private = "my number is 555 0100 4242"
	h, toml := scatter(t, private)
	if h.tracesIn("state.db.replaced-1", private) == nil {
		t.Fatal("the replaced file should have it")
	}
	h.adjust = func(c *config.Config) {
		for _, feed := range c.Feeds {
			feed.KeepTexts.Duration = 2 * time.Second
		}
	}
	h.start(toml)
	c := h.client()
	eventually(t, "it has gone", func() bool {
		// Later messages keep each stream's block alive. The server is away for a moment now and then.
		check(t, c.Conn().Publish(in, []byte(fmt.Sprintf(`{"text":"later %d"}`+"\n{}", time.Now().UnixNano()))))
		check(t, c.Conn().Publish(labelsIn, []byte("{}")))
		time.Sleep(100 * time.Millisecond)
		return h.filesWith(private) == nil && h.checkpoints()[0].Time.After(time.Now().Add(-time.Second))
	})
	h.contains(h.logged(), "to remove deleted messages")
	h.equal(fmt.Sprint(h.tracesIn("state.db.replaced-1", private)), "[]")
}

func TestATextThatIsSentAsALabelStaysPrivateAndCanBeDeleted(t *testing.T) {
	const private = "Sam 5550100"
	h := withEmbedded(t, "")
	h.teach(h.api.Token, fmt.Sprintf(`{"text":"zebra crossing","label":%q}`, private))
	h.teach(h.api.Token, `[{"text":"a","label":"billing"},{"text":"b","label":"billing"},{"text":"c","label":"billing"}]`)
	h.restart("")
	_, metrics := h.http("GET", "/metrics", "", "")
	h.contains(metrics, `label="%new"`, `label="billing"`)
	h.equal(strings.Contains(metrics, private), false)

	check(t, h.post("relabel", wire.Relabel{Action: "delete", From: private}))
	check(t, h.post("relabel", wire.Relabel{Action: "delete", From: "billing"}))
	_, metrics = h.http("GET", "/metrics", "", "")
	h.equal(strings.Contains(metrics, "%new") || strings.Contains(metrics, "billing"), false)
	h.equal(fmt.Sprint(h.filesWith(private), h.filesWith(strings.ToLower(private))), "[] []")
	h.contains(h.get(feedAPI+"log"), `delete of \"billing\"`, `delete of \"(deleted label 1)\"`)
	check(t, h.post("rollback", wire.Rollback{}))
	h.restart("")
	h.equal(h.labels(), "negative positive")
}

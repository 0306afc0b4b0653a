package daemon

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"labeltide/learn/learntest"
	"labeltide/state"
)

// testdata/format-N.db.zst is the backup of a daemon with these feeds. Each had fixtureRecords and fixtureLabels of an
// invented stream, and "late" pinned. A file that is committed is never written again.
const (
	fixtureConfig = `
[feeds]
a = { labels = ["class00", "class01"] }
b = { labels = ["class00", "class01"], method = "sentistream" }
c = { labels = ["class00", "class01"], method = "cst", step = 100 }`
	fixtureRecords, fixtureLabels = 260, 80
)

func writeFixture(t *testing.T, path string) {
	h := newHarness(t, "")
	h.start(fixtureConfig)
	for _, feed := range []string{"a", "b", "c"} {
		stream, api := learntest.NewStream(2, 1), "/v1/feeds/"+feed+"/"
		h.submit(api+"labels", labelLines(stream.Take(fixtureLabels), stream.Labels()))
		h.submit(api+"texts", jsonLines(learntest.Texts(stream.Take(fixtureRecords)), 0))
		eventually(t, "it has learned", func() bool { return must(h.api.Feed(t.Context(), feed)).Learned == fixtureRecords })
		h.submit(api+"lexicon", `{"action":"pin","word":"late","label":"class01"}`)
	}
	check(t, h.stop())
	store := must(state.Open(h.state()))
	defer store.Close()
	for _, feed := range []string{"a", "b", "c"} {
		check(t, store.Feed(feed).Drop(func(*state.Manifest) bool { return true }))
	}
	packer := must(zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedBestCompression)))
	check(t, os.WriteFile(path, packer.EncodeAll(must(io.ReadAll(must(store.Copy()))), nil), 0o600))
	t.Fatal("wrote ", path, ": commit it")
}

func TestStateOfEveryFormatOpensWhole(t *testing.T) {
	t.Parallel()
	for format := 1; format <= state.Format; format++ {
		path := fmt.Sprintf("testdata/format-%d.db.zst", format)
		file, err := os.Open(path)
		if err != nil && format == state.Format {
			writeFixture(t, path)
		}
		check(t, err)
		h, unpacker := newHarness(t, ""), must(zstd.NewReader(file))
		must(state.Restore(h.state(), unpacker))
		unpacker.Close()
		check(t, file.Close())
		h.start(fixtureConfig)
		for _, s := range must(h.api.Status(t.Context())).Feeds {
			stream, api := learntest.NewStream(2, 2), "/v1/feeds/"+s.Name+"/"
			examples, right := stream.Take(200), 0
			for i, line := range slices.Collect(strings.Lines(h.submit(api+"classify", jsonLines(learntest.Texts(examples), 0)))) {
				right += strings.Count(line, `"label":"`+stream.Labels()[examples[i].Class])
			}
			if s.Learned != fixtureRecords || strings.Count(h.get(api+"labels"), `"text"`) != fixtureLabels || right < 160 {
				t.Errorf("format %d, feed %s: %d records, %d right", format, s.Name, s.Learned, right)
			}
			h.contains(h.get(api+"lexicon"), `{"word":"late","label":"class01","origin":"pinned"}`)
			h.submit(api+"texts", jsonLines(learntest.Texts(examples), 0))
			eventually(t, "it learns on", func() bool { return must(h.api.Feed(t.Context(), s.Name)).Learned == fixtureRecords+200 })
		}
		h.equal(strings.Contains(h.logged(), "promotion") || strings.Contains(h.logged(), "WARN"), false)
	}
}

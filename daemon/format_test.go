package daemon

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"labeltide/daemon/restore"

	"github.com/klauspost/compress/zstd"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	bolt "go.etcd.io/bbolt"
)

// These tests open state that released versions wrote. testdata/README.md describes the files.

// A fixture is the JSON beside a released state file: what the release showed of it.
type fixture struct {
	name string

	LLM    string // the host and port that the stored settings name, if any
	Probes []fixtureText
	Feeds  map[string]fixtureFeed
}

type fixtureText struct {
	Text  string `json:"text"`
	Label string `json:"label,omitempty"`
}

type fixtureFeed struct {
	Facts       fixtureFacts
	Checkpoints []uint64 // their ids, newest first
	Answers     []string // to the probes
	// The answers to a second request, where a teacher may see every text. It sees only one of the first, to be timed.
	WithTeacher []string
	RollbackTo  uint64   // an earlier checkpoint, or 0
	RolledBack  []string // the answers after that
}

// fixtureFacts are what must be exactly as it was.
type fixtureFacts struct {
	Method              string
	Frozen              bool
	Learned, TrueLabels uint64
	Labels              []string
	Stored              []fixtureText // true labels
	Lexicon             []fixtureWord
}

type fixtureWord struct{ Word, Label, Origin string }

func TestReleasedStateOpensWhole(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"format-1", "format-1-encoder", "format-1-llm", "format-1-edited"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := newHarness(t, "")
			f := readFixture(t, name)
			llmHost := startCueLLM(t)
			f.restore(h, llmHost)
			h.start(f.config(h, llmHost))
			f.mustHaveCheckpoints(h)
			f.mustBeWhole(h)
			mustNotRetrainOrWarn(h)
		})
	}
}

func TestReleasedPublicationIsTakenUpWhole(t *testing.T) {
	t.Parallel()
	for _, folder := range []string{"empty", "restored"} {
		t.Run(folder, func(t *testing.T) {
			h, _, _ := withServer(t, "")
			f := readFixture(t, "format-1-shared")
			if folder == "restored" {
				f.restore(h, "")
			}
			f.publish(h)
			h.start(f.config(h, ""))
			for name := range f.Feeds {
				eventually(t, "the daemon is the learner", func() bool {
					status, err := h.api.Feed(t.Context(), name)
					check(t, err)
					return status.Learner == "" && status.Learned > 0
				})
			}
			f.mustBeWhole(h)
			mustNotRetrainOrWarn(h)
		})
	}
}

func readTestdata(tb testing.TB, path ...string) []byte {
	tb.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", filepath.Join(path...)))
	check(tb, err)
	return data
}

func readFixture(t *testing.T, name string) *fixture {
	f := &fixture{name: name}
	check(t, json.Unmarshal(readTestdata(t, name+".json"), f))
	if len(f.Feeds) == 0 || len(f.Probes) == 0 {
		t.Fatal(name, "has no feeds or no probes")
	}
	return f
}

func (f *fixture) config(h *harness, llmHost string) string {
	testdata, err := filepath.Abs("testdata")
	check(h, err)
	return strings.NewReplacer("$TESTDATA", testdata, "$LLM", llmHost).Replace(string(readTestdata(h, f.name+".toml")))
}

// restore puts the state file into the harness's state folder.
func (f *fixture) restore(h *harness, llmHost string) {
	unpacker, err := zstd.NewReader(nil)
	check(h, err)
	defer unpacker.Close()
	file, err := unpacker.DecodeAll(readTestdata(h, f.name+".db.zst"), nil)
	check(h, err)
	if f.LLM != "" {
		file = withLLMHost(h, file, f.LLM, llmHost)
	}
	_, err = restore.Into(h.state(), bytes.NewReader(file), false)
	check(h, err)
}

// withLLMHost changes the LLM's host and port in a file of format 1 to others of the same length. They are part of a
// model's identity, and the test's server gets whichever port is free.
func withLLMHost(h *harness, file []byte, from, to string) []byte {
	path := filepath.Join(h.TempDir(), "state.db")
	check(h, os.WriteFile(path, file, 0o600))
	db, err := bolt.Open(path, 0o600, nil)
	check(h, err)
	castagnoli := crc32.MakeTable(crc32.Castagnoli)
	check(h, db.Update(func(tx *bolt.Tx) error {
		feeds := tx.Bucket([]byte("feeds"))
		return feeds.ForEachBucket(func(feed []byte) error {
			manifests := feeds.Bucket(feed).Bucket([]byte("manifests"))
			key, value := manifests.Cursor().First() // Each feed of this fixture has one checkpoint.
			manifest := bytes.ReplaceAll(value[:len(value)-crc32.Size], []byte(from), []byte(to))
			checksum := crc32.Checksum(slices.Concat(key, manifest), castagnoli)
			return manifests.Put(key, binary.BigEndian.AppendUint32(manifest, checksum))
		})
	}))
	check(h, db.Close())
	file, err = os.ReadFile(path)
	check(h, err)
	return file
}

// startCueLLM starts an OpenAI-style server that tells two classes apart by the cue words in a prompt's last text. It
// returns its host, with a port of five digits.
func startCueLLM(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		request, _ := io.ReadAll(r.Body) // Without it, the answer is the first class.
		text := request[max(0, bytes.LastIndex(request, []byte("Text:"))):]
		label := "class00"
		if bytes.Count(text, []byte("c1x")) > bytes.Count(text, []byte("c0x")) {
			label = "class01"
		}
		fmt.Fprintf(w, `{"choices": [{"message": {"content": %q}}]}`, label)
	}))
	t.Cleanup(server.Close)
	address, err := url.Parse(server.URL)
	check(t, err)
	return fmt.Sprintf("%s:%05s", address.Hostname(), address.Port())
}

// publish gives the harness's NATS server the claims and the objects that the release left on its own.
func (f *fixture) publish(h *harness) {
	conn, err := nats.Connect(h.url)
	check(h, err)
	defer conn.Close()
	js, err := jetstream.New(conn)
	check(h, err)
	for feed := range f.Feeds {
		bucket := "LABELTIDE_" + feed
		claims, err := js.CreateKeyValue(h.Context(), jetstream.KeyValueConfig{Bucket: bucket})
		check(h, err)
		objects, err := js.CreateObjectStore(h.Context(), jetstream.ObjectStoreConfig{Bucket: bucket})
		check(h, err)
		claim := readTestdata(h, f.name, feed+".claim.json")
		var published struct{ Objects map[string]string }
		check(h, json.Unmarshal(claim, &published))
		for role, name := range published.Objects {
			_, err := objects.PutBytes(h.Context(), name, readTestdata(h, f.name, feed+"."+role+".zst"))
			check(h, err)
		}
		_, err = claims.Put(h.Context(), "learner", claim)
		check(h, err)
	}
}

func (f *fixture) mustHaveCheckpoints(h *harness) {
	for name, want := range f.Feeds {
		got := checkpointIDs(h, name)
		for _, id := range want.Checkpoints {
			if !slices.Contains(got, id) {
				h.Errorf("feed %s has the checkpoints %v, and had %v", name, got, want.Checkpoints)
			}
		}
	}
}

var retrainedOrWarned = regexp.MustCompile(`.*(promotion|level=WARN|level=ERROR).*`)

func mustNotRetrainOrWarn(h *harness) {
	for _, line := range retrainedOrWarned.FindAllString(h.logged(), -1) {
		h.Error("the log has:", line)
	}
}

// mustBeWhole compares each feed with what the release showed, and has it learn on.
func (f *fixture) mustBeWhole(h *harness) {
	for name, want := range f.Feeds {
		if got := factsOf(h, name); !reflect.DeepEqual(got, want.Facts) {
			h.Errorf("feed %s is\n%+v\nand was\n%+v", name, got, want.Facts)
		}
		f.mustAgree(h, name, want.Answers)
		if want.WithTeacher != nil {
			f.mustAgree(h, name, want.WithTeacher)
		}
		if want.RollbackTo != 0 {
			h.submit("/v1/feeds/"+name+"/rollback", fmt.Sprintf(`{"to": %d}`, want.RollbackTo))
			f.mustAgree(h, name, want.RolledBack)
		}
		f.mustLearnOn(h, name)
	}
}

func (f *fixture) mustAgree(h *harness, feed string, want []string) {
	same := 0
	for i, answer := range f.answers(h, feed) {
		if answer == want[i] {
			same++
		}
	}
	if 100*same < 97*len(want) {
		h.Errorf("feed %s gives %d of the release's %d answers", feed, same, len(want))
	}
}

func (f *fixture) mustLearnOn(h *harness, feed string) {
	const taught = 10
	api := "/v1/feeds/" + feed + "/"
	before, err := h.api.Feed(h.Context(), feed)
	check(h, err)
	if before.Frozen {
		h.submit(api+"freeze", `{"frozen": false}`)
	}
	h.submit(api+"labels", fixtureLines(h, f.Probes[:taught], true))
	h.submit(api+"texts", fixtureLines(h, f.Probes, false))
	eventually(h, "feed "+feed+" has learned on", func() bool {
		now, err := h.api.Feed(h.Context(), feed)
		check(h, err)
		return now.Learned == before.Learned+uint64(len(f.Probes)) && now.TrueLabels == before.TrueLabels+taught &&
			now.Snapshot > before.Snapshot
	})
}

// answers returns the label that a feed gives each probe.
func (f *fixture) answers(h *harness, feed string) (labels []string) {
	for line := range strings.Lines(h.submit("/v1/feeds/"+feed+"/classify", fixtureLines(h, f.Probes, false))) {
		var result struct{ Label string }
		check(h, json.Unmarshal([]byte(line), &result))
		labels = append(labels, result.Label)
	}
	return labels
}

func factsOf(h *harness, feed string) fixtureFacts {
	status, err := h.api.Feed(h.Context(), feed)
	check(h, err)
	facts := fixtureFacts{
		Method: status.Method, Frozen: status.Frozen, Learned: status.Learned, TrueLabels: status.TrueLabels,
		Labels: slices.Sorted(slices.Values(status.Labels)),
	}
	check(h, json.Unmarshal([]byte(h.get("/v1/feeds/"+feed+"/labels")), &facts.Stored))
	check(h, json.Unmarshal([]byte(h.get("/v1/feeds/"+feed+"/lexicon")), &facts.Lexicon))
	slices.SortFunc(facts.Stored, func(a, b fixtureText) int { return cmp.Compare(a.Text, b.Text) })
	slices.SortFunc(facts.Lexicon, func(a, b fixtureWord) int {
		return cmp.Or(cmp.Compare(a.Word, b.Word), cmp.Compare(a.Label, b.Label))
	})
	return facts
}

func checkpointIDs(h *harness, feed string) (ids []uint64) {
	var checkpoints []struct{ ID uint64 }
	check(h, json.Unmarshal([]byte(h.get("/v1/feeds/"+feed+"/checkpoints")), &checkpoints))
	for _, checkpoint := range checkpoints {
		ids = append(ids, checkpoint.ID)
	}
	return ids
}

func fixtureLines(tb testing.TB, texts []fixtureText, labelled bool) string {
	var lines strings.Builder
	for _, text := range texts {
		if !labelled {
			text.Label = ""
		}
		check(tb, json.NewEncoder(&lines).Encode(text))
	}
	return lines.String()
}

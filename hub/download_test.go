package hub_test

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"labeltide/hub"
	"labeltide/hub/hubtest"
	"labeltide/learn/encoder/bert"
)

// A fakeHub serves a folder as acme/tiny, with the weights behind a redirect as the real hub has them.
type fakeHub struct {
	*httptest.Server
	dir string

	mu      sync.Mutex
	ranges  []string // of the requests for the weights
	mishaps []string // what happens to the next of those
}

func newFakeHub(t *testing.T, mishaps ...string) (*fakeHub, *hub.Client) {
	t.Helper()
	h := &fakeHub{dir: hubtest.Folder(t), mishaps: mishaps}
	h.Server = httptest.NewServer(h)
	t.Cleanup(h.Close)
	return h, &hub.Client{Endpoint: h.URL, Token: "secret", Cache: t.TempDir()}
}

func (h *fakeHub) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	name := path.Base(r.URL.Path)
	if strings.Contains(r.URL.Path, "1_Pooling") {
		name = path.Join("1_Pooling", name)
	}
	data, err := os.ReadFile(filepath.Join(h.dir, name))
	w.Header().Set("X-Repo-Commit", strings.Repeat("c", 40))
	switch {
	case r.URL.Path == "/storage/model.safetensors":
		h.serveWeights(w, r, data)
	case !strings.HasPrefix(r.URL.Path, "/acme/tiny/resolve/") || r.Header.Get("Authorization") != "Bearer secret":
		w.WriteHeader(http.StatusUnauthorized)
	case err != nil:
		w.WriteHeader(http.StatusNotFound)
	case name == "model.safetensors":
		w.Header().Set("X-Linked-Etag", fmt.Sprintf(`"%x"`, sha256.Sum256(data)))
		w.Header().Set("X-Linked-Size", fmt.Sprint(len(data)))
		http.Redirect(w, r, "/storage/"+name, http.StatusFound)
	default:
		w.Header().Set("Etag", fmt.Sprintf(`"%x"`, sha1.Sum(fmt.Appendf(nil, "blob %d\x00%s", len(data), data))))
		http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(data))
	}
}

func (h *fakeHub) serveWeights(w http.ResponseWriter, r *http.Request, data []byte) {
	h.mu.Lock()
	defer h.mu.Unlock()
	mishap := ""
	if h.ranges = append(h.ranges, r.Header.Get("Range")); len(h.mishaps) > 0 {
		mishap, h.mishaps = h.mishaps[0], h.mishaps[1:]
	}
	switch mishap {
	case "break":
		w.Header().Set("Content-Length", fmt.Sprint(len(data)))
		_, _ = w.Write(data[:1000])
		return
	case "flip":
		data[len(data)-1] ^= 1
	case "whole":
		r.Header.Del("Range")
	}
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
}

func TestADownloadResumesAndIsVerified(t *testing.T) {
	for mishaps, want := range map[string]string{"break": ",bytes=1000-", "flip": ",", "break whole": ",bytes=1000-"} {
		t.Run(mishaps, func(t *testing.T) {
			t.Parallel()
			h, client := newFakeHub(t, strings.Fields(mishaps)...)
			e := must(client.Encoder(t.Context(), "acme/tiny"))
			if e.Close(); e.Digest != must(load(h.dir)).Digest || strings.Join(h.ranges, ",") != want {
				t.Errorf("it asked for the ranges %q", h.ranges)
			}
		})
	}
}

func TestTheCacheNeedsNoNetworkAndPullMendsIt(t *testing.T) {
	h, client := newFakeHub(t)
	dir, folder := must(client.Pull(t.Context(), "acme/tiny")), t.TempDir()
	must(0, hub.CopyFolder(folder, dir))
	for _, damaged := range []string{dir, folder} {
		edit(damaged, "model.safetensors", func(b []byte) []byte { b[len(b)-4] ^= 1; return b })
		if _, err := load(damaged); err == nil || !strings.Contains(err.Error(), "checksum") {
			t.Fatal("a flipped bit gives", err)
		}
	}
	must(client.Pull(t.Context(), "acme/tiny"))
	h.Close()
	must(client.Encoder(t.Context(), "acme/tiny")).Close()
}

func TestWhyAModelCannotBeHad(t *testing.T) {
	h, client := newFakeHub(t)
	edit(h.dir, "config.json", replace(`"bert"`, `"t5"`))
	for name, want := range map[string]string{"acme/tiny": `"t5" model`, "acme/other": "HF_TOKEN", "../../etc/x": "no such folder", "a/b/c": "no such folder"} {
		if _, err := client.Encoder(t.Context(), name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", name, err, want)
		}
	}
	client.Offline = true
	if _, err := client.Encoder(t.Context(), "acme/tiny"); err == nil || !strings.Contains(err.Error(), "HF_HUB_OFFLINE") || h.ranges != nil {
		t.Error(err, h.ranges)
	}
}

func TestATokenizerIsRefusedBeforeTheWeightsCome(t *testing.T) {
	h, client := newFakeHub(t)
	edit(h.dir, "tokenizer.json", replace(`"BertPreTokenizer"`, `"Whitespace"`))
	if _, err := client.Encoder(t.Context(), "acme/tiny"); err == nil || !strings.Contains(err.Error(), "as BERT's does") || h.ranges != nil {
		t.Error(err, h.ranges)
	}
}

func TestACacheThatTransformersFilledGetsItsPoolingFiles(t *testing.T) {
	h, client := newFakeHub(t)
	must(client.Pull(t.Context(), "acme/tiny"))
	must(0, os.RemoveAll(filepath.Join(client.Cache, "models--acme--tiny", ".no_exist"))) // transformers never asks for them.
	edit(h.dir, "modules.json", content(`[{"type": "sentence_transformers.models.Pooling"}]`))
	edit(h.dir, "1_Pooling/config.json", content(`{"pooling_mode_cls_token": true}`))

	client.Offline = true
	if _, err := client.Encoder(t.Context(), "acme/tiny"); err == nil || !strings.Contains(err.Error(), "how it is pooled") {
		t.Error("without them, and offline:", err)
	}
	for _, client.Offline = range []bool{false, true} {
		e := must(client.Encoder(t.Context(), "acme/tiny"))
		if e.Close(); e.Pooling != bert.First || len(h.ranges) != 1 {
			t.Errorf("it pools by %v, after %d downloads of the weights", e.Pooling, len(h.ranges))
		}
	}
}

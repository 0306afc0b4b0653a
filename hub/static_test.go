package hub_test

import (
	"bytes"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"labeltide/hub"
	"labeltide/kernels"
	"labeltide/kernels/cpu"
	"labeltide/learn/encoder/bert"
	"labeltide/learn/encoder/bert/berttest"
)

func TestVectorsAreDistilledOnceUnlessTheirFileIsDamaged(t *testing.T) {
	config := berttest.Tiny
	config.Vocabulary = 1 << 14 // large enough to be worth a file
	encoder := must(bert.NewEncoder(berttest.Random(config, "cat"), cpu.New(1), kernels.F32))
	client := &hub.Client{Assets: t.TempDir()}
	var log bytes.Buffer
	vectors := func(wantDistilled int) []byte {
		t.Helper()
		v := must(client.Vectors(t.Context(), encoder, "digest", slog.New(slog.NewTextHandler(&log, nil))))
		if distilled := strings.Count(log.String(), "distilling"); distilled != wantDistilled {
			t.Errorf("they were distilled %d times, want %d", distilled, wantDistilled)
		}
		return v.Bytes()
	}
	first := vectors(1)
	cached := vectors(1)
	if err := os.Truncate(must(filepath.Glob(client.Assets + "/labeltide/*.vectors"))[0], 100); err != nil {
		t.Fatal(err)
	}
	if !bytes.Equal(cached, first) || !bytes.Equal(vectors(2), first) {
		t.Error("the vectors have changed")
	}
}

package hub_test

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"labeltide/hub"
	"labeltide/kernels"
	"labeltide/kernels/cpu"
	"labeltide/kernels/devicetest"
	"labeltide/learn/encoder/bert"
	"labeltide/learn/encoder/bert/berttest"
	"labeltide/learn/tokenizer"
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

// staticFolder has a table of two rows in int8, which five tokens share with weights of their own.
func staticFolder(t *testing.T, mapping []int64) string {
	t.Helper()
	dir := t.TempDir()
	header := `{"embeddings":{"dtype":"I8","shape":[2,2],"data_offsets":[0,4]},"mapping":{"dtype":"I64","shape":[5],"data_offsets":[4,44]},` +
		`"weights":{"dtype":"F64","shape":[5],"data_offsets":[44,84]}}`
	data := append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header...)
	for _, values := range []any{[]int8{100, 0, 0, -100}, mapping, []float64{9, 9, 1, 1, 4}} {
		data = must(binary.Append(data, binary.LittleEndian, values))
	}
	edit(dir, "model.safetensors", content(string(data)))
	edit(dir, "config.json", content(`{"model_type": "model2vec"}`))
	edit(dir, "tokenizer.json", content(string(must(json.Marshal(tokenizer.BERTFile(strings.Fields("[PAD] [UNK] cat dog wolf")))))))
	return dir
}

func TestAStaticModel(t *testing.T) {
	e := must(hub.OpenEncoder(staticFolder(t, []int64{0, 0, 0, 1, 1})))
	defer e.Close()
	vectors := must(e.StaticVectors())
	var got []float32
	for _, token := range vectors.Append(nil, "Cat and wolf") {
		x := make([]float32, vectors.Dim)
		vectors.Read(x, token)
		got = append(got, x...)
	}
	devicetest.MustBeClose(t, "the vectors", got, []float32{math.Sqrt2 / 2, 0, 0, -2 * math.Sqrt2}, 1e-5)

	damaged := must(hub.OpenEncoder(staticFolder(t, []int64{0, 0, 0, 1, 2})))
	defer damaged.Close()
	if _, err := damaged.StaticVectors(); err == nil {
		t.Error("a row beyond the table was taken")
	}
}

package hub_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"labeltide/hub"
	"labeltide/hub/hubtest"
	"labeltide/kernels"
	"labeltide/kernels/cpu"
	"labeltide/learn/encoder/bert"
)

func load(dir string) (*hub.Encoder, error) {
	e, err := hub.OpenEncoder(dir)
	if err == nil {
		defer e.Close()
		_, err = bert.NewEncoder(&e.Pretrained, cpu.New(1), kernels.F32)
	}
	return e, err
}

func replace(old, with string) func([]byte) []byte {
	return func(data []byte) []byte { return bytes.Replace(data, []byte(old), []byte(with), 1) }
}

func content(s string) func([]byte) []byte { return func([]byte) []byte { return []byte(s) } }

func edit(dir, name string, change func([]byte) []byte) {
	path := filepath.Join(dir, name)
	data, _ := os.ReadFile(path)
	if must(0, os.MkdirAll(filepath.Dir(path), 0o700)); change == nil {
		must(0, os.Remove(path))
	} else {
		must(0, os.WriteFile(path, change(data), 0o600))
	}
}

func TestADamagedOrUnsupportedModelNamesTheCause(t *testing.T) {
	for _, c := range []struct {
		file   string
		change func([]byte) []byte
		want   string
	}{
		{"config.json", nil, "not a model's folder"},
		{"config.json", content("{"), "config.json is damaged"},
		{"config.json", replace(`"bert"`, `"deberta"`), `"deberta" model`},
		{"config.json", replace(`{`, `{"hidden_act": "relu",`), "activation"},
		{"config.json", replace(`"num_attention_heads": 2`, `"num_attention_heads": 5`), "no encoder has"},
		{"config.json", replace(`"num_hidden_layers": 2`, `"num_hidden_layers": 3`), "encoder.layer.2"},
		{"config.json", replace(`"intermediate_size": 1024`, `"intermediate_size": 512`), "has the shape"},
		{"tokenizer.json", nil, "neither tokenizer.json nor vocab.txt"},
		{"tokenizer.json", content(`{"model": {"type": "WordLevel"}}`), "only WordPiece"},
		{"tokenizer.json", replace(`"[UNK]": 1`, `"x1": 1`), "lacks [UNK]"},
		{"1_Pooling/config.json", content(`{"pooling_mode_max_tokens": true}`), "pooling is max_tokens"},
		{"modules.json", content(`[{"type": "sentence_transformers.models.Dense"}]`), "Dense module"},
		{"model.safetensors", nil, "has no model.safetensors"},
		{"model.safetensors", content(""), "damaged"},
		{"model.safetensors", content("version https://git-lfs.github.com/spec/v1\n"), "Git LFS pointer"},
		{"model.safetensors", func(b []byte) []byte { return b[:len(b)/2] }, "cut short"},
		{"model.safetensors", replace(`"F32"`, `"I32"`), "type I32"},
		{"model.safetensors", func(b []byte) []byte { copy(b[len(b)/2:], bytes.Repeat([]byte{0xff}, 8)); return b }, "values that no weight has"},
		{"SHA256SUMS", content(strings.Repeat("0", 64) + "  model.safetensors\n"), "checksum"},
	} {
		dir := hubtest.Folder(t)
		edit(dir, c.file, c.change)
		if _, err := load(dir); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.file, err, c.want)
		}
	}
}

func TestWhatAFolderDeclares(t *testing.T) {
	dir := hubtest.Folder(t)
	plain := must(load(dir))
	edit(dir, "1_Pooling/config.json", content(`{"pooling_mode_cls_token": true, "pooling_mode_mean_tokens": false}`))
	edit(dir, "sentence_bert_config.json", content(`{"max_seq_length": 32}`))
	edit(dir, "README.md", content(`Each input starts with "query: " or "passage: ".`))
	edit(dir, "tokenizer.json", nil)
	edit(dir, "vocab.txt", content("[PAD]\r\n[UNK]\r\n[CLS]\r\n[SEP]\r\nHello\r\n"))
	edit(dir, "tokenizer_config.json", content(`{"do_lower_case": false, "strip_accents": null}`))
	e := must(load(dir))
	if ids := e.Tokenizer.Append(nil, "Hello hello"); e.Pooling != bert.First || e.MaxTokens != 32 || e.Prefix != "query: " || ids[0] != 4 || ids[1] != 1 {
		t.Errorf("got %v, %d, %q, %v", e.Pooling, e.MaxTokens, e.Prefix, ids)
	}
	if plain.Pooling != bert.Undeclared || plain.Prefix != "" || plain.Digest == e.Digest {
		t.Errorf("the plain model has %v, %q and the digest %s", plain.Pooling, plain.Prefix, plain.Digest)
	}
}

func FuzzEncoderFolder(f *testing.F) {
	dir, names := hubtest.Folder(f, "a"), []string{"config.json", "tokenizer.json", "tokenizer_config.json", "modules.json"}
	good := make([][]byte, len(names))
	for i, name := range names {
		good[i], _ = os.ReadFile(filepath.Join(dir, name))
		f.Add(uint8(i), good[i])
	}
	f.Fuzz(func(t *testing.T, which uint8, content []byte) {
		i := int(which) % len(names)
		path := filepath.Join(dir, names[i])
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
		e, err := hub.OpenEncoder(dir)
		if err == nil {
			if e.MaxTokens < 1 {
				t.Error("it reads no token")
			}
			e.Close()
		}
		if os.Remove(path); good[i] != nil {
			_ = os.WriteFile(path, good[i], 0o600)
		}
	})
}

// Checkpoints store the digest, so it must never change for the same files.
func TestTheDigestIsPinned(t *testing.T) {
	for _, c := range []struct{ file, content, want string }{
		{"README.md", "", "56885d32420dd21e109564a78953a99b"},
		{"README.md", `"query: " and "passage: "`, "e996a382f2367f3ca24df9b68c7e7d61"},
		{"1_Pooling/config.json", `{"pooling_mode_mean_tokens": true}`, "1f850d64455ada9898d193adb36fac6d"},
		{"1_Pooling/config.json", `{"pooling_mode_cls_token": true}`, "d90e9dbdf28c3a1e337a4623e51c3845"},
	} {
		dir := hubtest.Folder(t, "word")
		edit(dir, c.file, content(c.content))
		// Random weights may round differently on another processor, so the file holds none.
		edit(dir, "model.safetensors", content("\x02\x00\x00\x00\x00\x00\x00\x00{}"))
		e := must(hub.OpenEncoder(dir))
		if e.Digest != c.want {
			t.Errorf("with %s in %s the digest is %s, want %s", c.content, c.file, e.Digest, c.want)
		}
		must(0, e.Close())
	}
}

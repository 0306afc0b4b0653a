package tokenizer

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func build(tb testing.TB, file *File) *Tokenizer {
	tb.Helper()
	tokenizer, err := New(file)
	if err != nil {
		tb.Fatal(err)
	}
	return tokenizer
}

func parse(tb testing.TB, content string) *File {
	tb.Helper()
	var file File
	if err := json.Unmarshal([]byte(content), &file); err != nil {
		tb.Fatal(err)
	}
	return &file
}

func (t *Tokenizer) piecesOf(text string) string {
	var pieces []string
	for _, id := range t.Append(nil, text) {
		pieces = append(pieces, t.Pieces[id])
	}
	return strings.Join(pieces, " ")
}

func mustCut(t *testing.T, tokenizer *Tokenizer, cases map[string]string) {
	t.Helper()
	for text, want := range cases {
		for range 2 { // The second time it may come from the cache.
			if got := tokenizer.piecesOf(text); got != want {
				t.Errorf("%q gives %q, want %q", text, got, want)
			}
		}
	}
}

func smallWordPiece(lowercase bool) *File {
	file := BERTFile(strings.Fields("[UNK] [SEP] [ ] sep un ##believ ##able ##a unb cafe café ! ' s 中 文 ## # a ##b i ##\u0307 ᄒ ##ᅡ"))
	file.Override(map[string]any{"do_lower_case": lowercase})
	file.Model.MaxWordRunes = 12
	return file
}

func TestWordPiece(t *testing.T) {
	mustCut(t, build(t, smallWordPiece(false)), map[string]string{"café Café": "café [UNK]"})
	mustCut(t, build(t, smallWordPiece(true)), map[string]string{
		"Unable's!":            "un ##able ' s !",
		"unbelievable":         "[UNK]", // the longest piece leads nowhere
		"CAFÉ\u00a0cafe\u0301": "cafe cafe",
		"a中文a":                 "a 中 文 a",
		"a\x00\u200b\xffb\ta":  "a ##b a",
		"하":                    "ᄒ ##ᅡ",
		"aaaaaaaaaaaaa":        "[UNK]",
		"[SEP] ##a":            "[ sep ] # # a",
		" \n":                  "",
	})
}

func TestAddedWords(t *testing.T) {
	file := smallWordPiece(true)
	file.Added = []Added{
		{ID: 25, Content: "Covid", Normalised: true},
		{ID: 26, Content: "AB", SingleWord: true},
		{ID: 1, Content: "[SEP]", Special: true},
	}
	mustCut(t, build(t, file), map[string]string{"aCÓVIDa": "a Covid a", "AB! ab ABa": "AB ! a ##b a ##b ##a", "[SEP]": "[ sep ]"})
}

func FuzzTheShortcutForASCII(f *testing.F) {
	f.Add("Unable's café! a\x01b aaaaaaaaaaaaa 中a")
	tokenizers := []*Tokenizer{build(f, smallWordPiece(false)), build(f, smallWordPiece(true))}
	f.Fuzz(func(t *testing.T, text string) {
		for _, tokenizer := range tokenizers {
			got := tokenizer.Append(nil, text)
			if want := tokenizer.model.(*wordPiece).appendUnicode(nil, text); !slices.Equal(got, want) {
				t.Errorf("%q gives %v, and the general path %v", text, got, want)
			}
		}
	})
}

func smallBPE() *File {
	merges := []string{"#version: 0.2", "a a", "Ġ a", "b c", "a b", "aa aa", "' s", "Ġ Ġ", "Ġa bc"}
	ids := map[string]int{"<s>": 0, "</s>": 1}
	for _, char := range byteChars {
		ids[string(char)] = len(ids)
	}
	for _, merge := range merges[1:] {
		ids[strings.ReplaceAll(merge, " ", "")] = len(ids)
	}
	vocabulary, _ := json.Marshal(ids)
	return RoBERTaFile(vocabulary, merges)
}

func TestBPE(t *testing.T) {
	tokenizer := build(t, smallBPE())
	mustCut(t, tokenizer, map[string]string{
		"abc abc": "a bc Ġabc", "aaaaa": "aaaa a", "a's 's": "a 's Ġ ' s", "a   a  ": "a ĠĠ Ġa ĠĠ", "a\n\na1é": "a Ċ Ċ a 1 Ã ©", "</s>": "< / s >", "": "",
	})
	if want := (Frame{Opens: 0, Ends: 1, Between: []int32{1, 1}}); !slices.Equal(tokenizer.Between, want.Between) || tokenizer.Opens != want.Opens {
		t.Errorf("the frame is %v, want %v", tokenizer.Frame, want)
	}
	prefix, following := tokenizer.Following("b: ")
	if got := following.Append(prefix, "abc"); !slices.Equal(got, tokenizer.Append(nil, "b: abc")) {
		t.Errorf("after a prefix it gives %v", got)
	}
}

// BPE loses nothing, and does what its definition says: it merges the pair of the lowest rank, the leftmost first.
func FuzzBPE(f *testing.F) {
	rng := rand.New(rand.NewPCG(1, 1))
	for range 300 {
		var text []byte
		for range rng.IntN(40) {
			text = append(text, "aaabc '\xc3\xa9s"[rng.IntN(10)])
		}
		f.Add(string(text))
	}
	tokenizer := build(f, smallBPE())
	model := tokenizer.model.(*bpe)
	f.Fuzz(func(t *testing.T, text string) {
		var want []int32
		for rest := text; rest != ""; rest = rest[firstWordBytes(rest):] {
			want = append(want, model.mergePlainly(rest[:firstWordBytes(rest)])...)
		}
		got := tokenizer.Append(nil, text)
		var spelled string
		for _, id := range got {
			spelled += model.spelling(tokenizer.Pieces[id])
		}
		if !slices.Equal(got, want) || spelled != text {
			t.Errorf("%q gives %v, which spells %q; want %v", text, got, spelled, want)
		}
	})
}

func (b *bpe) mergePlainly(word string) (ids []int32) {
	for _, char := range []byte(word) {
		ids = append(ids, b.byteIDs[char])
	}
	for {
		var best merge
		at := -1
		for i := 1; i < len(ids); i++ {
			if m, exists := b.merges[pair{ids[i-1], ids[i]}]; exists && (at < 0 || m.rank < best.rank) {
				best, at = m, i-1
			}
		}
		if at < 0 {
			return ids
		}
		ids = slices.Replace(ids, at, at+2, best.id)
	}
}

// xToAB is a map of characters with one entry.
func xToAB() string {
	const leaf, offsetOne = 1 << 8, 1 << 10
	units := make([]uint32, 256)
	units['x'] = 'x' | leaf | offsetOne
	units['x'^1] = 1 << 31
	data, _ := binary.Append(nil, binary.LittleEndian, append([]uint32{4 * 256}, units...))
	return base64.StdEncoding.EncodeToString(append(data, "ab\x00"...))
}

const metaspace = `{"type": "Metaspace", "replacement": "▁"}`

func smallUnigram(splitter string) string {
	return `{"added_tokens": [{"id": 0, "content": "<s>", "special": true}, {"id": 1, "content": "</s>", "special": true}],
		"normalizer": {"type": "Sequence", "normalizers": [
			{"type": "Precompiled", "precompiled_charsmap": "` + xToAB() + `"}, {"type": "Replace", "pattern": {"Regex": "-{2,}"}, "content": " "}]},
		"pre_tokenizer": ` + splitter + `,
		"model": {"unk_id": 2, "vocab": [["<s>", 0], ["</s>", 0], ["<unk>", 0], ["▁", -2], ["a", -3], ["b", -3], ["▁a", -3], ["▁ab", -9], ["bc", -4], ["s", -3]]}}`
}

func TestUnigram(t *testing.T) {
	whole := build(t, parse(t, smallUnigram(`{"type": "Sequence", "pretokenizers": [{"type": "WhitespaceSplit"}, `+metaspace+`]}`)))
	mustCut(t, whole, map[string]string{
		"ab abc": "▁a b ▁a bc", " a \t\u2003a ": "▁a ▁a", "a😡😡b": "▁a <unk> b", "<s>": "▁ <unk> s <unk>", "x--a": "▁a b ▁a", "▁a▁": "▁a ▁", "": "",
	})
	mustCut(t, build(t, parse(t, smallUnigram(metaspace))), map[string]string{" a  b ": "▁a ▁ ▁ b ▁"})
}

func FuzzFile(f *testing.F) {
	for _, file := range []*File{smallWordPiece(true), smallBPE(), parse(f, smallUnigram(metaspace))} {
		data, _ := json.Marshal(file)
		f.Add(data, "A x\u0301 \xff text")
	}
	f.Fuzz(func(t *testing.T, data []byte, text string) {
		var file File
		if json.Unmarshal(data, &file) != nil {
			return
		}
		tokenizer, err := New(&file)
		if err != nil {
			return
		}
		for _, id := range tokenizer.Append(nil, text) {
			if id < 0 || int(id) >= len(tokenizer.Pieces) {
				t.Errorf("it gives the id %d, of %d pieces", id, len(tokenizer.Pieces))
			}
		}
	})
}

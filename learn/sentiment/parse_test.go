package sentiment

import (
	"strings"
	"testing"
	"testing/fstest"

	"labeltide/learn/text"
)

func sumBy(t *testing.T, b *builder, s string) float32 {
	t.Helper()
	l, err := b.finish()
	if err != nil {
		t.Fatal(err)
	}
	r := reader{lexicon: l, raw: s}
	r.read(text.Append(nil, s), nil)
	return r.sum
}

const sample = `# A comment.
filler: the
negation 0: not
$pet: cat|big_dog
1 not 3: fed $pet
2: walked * far, =pleased
`

func TestFormat(t *testing.T) {
	b := newBuilder()
	if err := b.addFile(sample); err != nil {
		t.Fatal(err)
	}
	for s, want := range map[string]float32{
		"fed cat": 1, "fed the big dog": 1, "fed a cat": 0, "fed. Cat": 0, "hasn't fed the cat": 3,
		"walked really very far": 2, "Pleased": 2, "please": 0, "please, pleased": 2,
	} {
		if got := sumBy(t, b, s); got != want {
			t.Errorf("%q: %v, want %v", s, got, want)
		}
	}
}

var badLines = map[string]string{
	"good":                                 `no ": "`,
	"much: good":                           "not a weight",
	"NaN: good":                            "not a weight",
	"1 not 9: good":                        "not a weight",
	"1: $missing":                          "not defined",
	"1: good, , fine":                      "no words",
	"1: ---":                               "finds no word",
	"1: =good|fine":                        "cannot have choices",
	"1: " + strings.Repeat("a|b|c|d ", 12): "full",
}

func TestErrorsNameTheLine(t *testing.T) {
	for line, want := range badLines {
		_, err := load(fstest.MapFS{"data/x.txt": {Data: []byte("\n" + line)}})
		if err == nil || !strings.HasPrefix(err.Error(), "data/x.txt: line 2: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v, want %q", line, err, want)
		}
	}
}

func FuzzAddFile(f *testing.F) {
	f.Add(sample)
	for line := range badLines {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, content string) {
		b := newBuilder()
		if err := b.addFile(content); err != nil {
			if !strings.HasPrefix(err.Error(), "line ") {
				t.Errorf("the error names no line: %v", err)
			}
			return
		}
		if isFinite := abs(sumBy(t, b, content)) < 1e30; !isFinite {
			t.Error("the sum is not finite")
		}
	})
}

package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"labeltide/daemon/modelfile"
	"labeltide/hub/hubtest"
	"labeltide/internal/slow"
	"labeltide/learn"
	"labeltide/learn/learntest"
	"labeltide/learn/text"
)

func examplesFile(t *testing.T, examples []learn.Example, labels []string) string {
	t.Helper()
	var lines strings.Builder
	for _, e := range examples {
		fmt.Fprintf(&lines, "{\"text\":%q,\"label\":%q}\n", e.Text, labels[e.Class])
	}
	return write(t, "examples.jsonl", lines.String())
}

// shareRight has classify label some examples.
func shareRight(t *testing.T, examples []learn.Example, labels []string, flags ...string) float64 {
	t.Helper()
	out := mustInvoke(t, "", append([]string{"classify", examplesFile(t, examples, labels)}, flags...)...)
	right := 0
	for i, line := range strings.Split(strings.TrimSpace(out), "\n") {
		if gjson.Get(line, "label").Str == labels[examples[i].Class] {
			right++
		}
	}
	return float64(right) / float64(len(examples))
}

func trained(t *testing.T, args ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "trained.model")
	mustInvoke(t, "", append([]string{"train", "-o", path}, args...)...)
	return path
}

func mustRefuse(t *testing.T, want string, args ...string) {
	t.Helper()
	if _, err := invoke(t, "a text\n", args...); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("%v: got %v, want %q", args, err, want)
	}
}

func TestAModelFileAnswersAsItsRunDidAndHoldsNoTexts(t *testing.T) {
	slow.Test(t)
	stream := learntest.NewStream(3, 1)
	labels := stream.Labels()
	taught := stream.Take(90)
	texts := stream.Take(400)
	labelled := examplesFile(t, taught, labels)
	fresh := examplesFile(t, append(stream.Take(50), taught[0]), labels)
	encoder := hubtest.Folder(t, learntest.Pieces()...)
	for _, method := range []string{
		"--min-confidence 0.6", "--teacher-share 1 --encoder " + encoder, "--method sentistream", "--method cst --model han",
		"--method ast", "--method bst --model bert --layers 0 --encoder " + encoder,
	} {
		flags := append(strings.Fields(method), "--labelled", labelled)
		first := mustInvoke(t, "", slices.Concat([]string{"classify", "--frozen", fresh}, flags)...)
		if got := mustInvoke(t, "", "classify", "--frozen", "--from", trained(t, flags...), fresh); got != first {
			t.Errorf("%s: the file gives\n%.300s\nand the run\n%.300s", method, got, first)
		}

		flags = append(flags, examplesFile(t, texts, labels))
		whole := trained(t, append(flags, "--with-texts")...)
		bare := trained(t, flags...)
		adapted := mustInvoke(t, "", "classify", "--frozen", "--from", whole, fresh)
		if got := mustInvoke(t, "", "classify", "--frozen", "--from", bare, fresh); got != adapted || got == first {
			t.Errorf("%s: without texts it gives\n%.300s\nand with them\n%.300s", method, got, adapted)
		}
		if holdsAny(t, bare, slices.Concat(taught, texts)) || !holdsAny(t, whole, taught) {
			t.Errorf("%s: the texts are in the wrong file", method)
		}
	}
}

// holdsAny looks for the start of each text, as words or as the hashes of its tokens.
func holdsAny(t *testing.T, path string, examples []learn.Example) bool {
	t.Helper()
	file, err := modelfile.Open(path)
	check(t, err)
	for name, part := range file.Parts {
		if len(part) > 1<<20 && name != "truth" { // These are tables of weights.
			continue
		}
		for i := 0; i < len(examples); i += 7 {
			hashed := map[string][]byte{}
			check(t, learn.Encode(hashed, "", text.Append(nil, examples[i].Text)[:6]))
			if bytes.Contains(part, []byte(examples[i].Text[:25])) || bytes.Contains(part, hashed[""][3:]) {
				return true
			}
		}
	}
	return false
}

func TestAModelWithoutTextsKeepsWhatItKnewWhenItIsTaughtMore(t *testing.T) {
	stream := learntest.NewStream(3, 1)
	stream.Scrambled = true
	labels := stream.Labels()
	isLast := func(e learn.Example) bool { return e.Class == 2 }
	old := slices.DeleteFunc(stream.Take(450), isLast)
	oldTest := slices.DeleteFunc(stream.Take(300), isLast)
	model := trained(t, "--labelled", examplesFile(t, old, labels))

	stream.Drift = 100 // Every cue is new, and so is the last label.
	for range 2 {
		model = trained(t, "--from", model, "--labelled", examplesFile(t, stream.Take(150), labels))
		kept := shareRight(t, oldTest, labels, "--frozen", "--from", model)
		learned := shareRight(t, stream.Take(300), labels, "--frozen", "--from", model)
		if kept < 0.9 || learned < 0.8 {
			t.Errorf("it has %.2f of the old texts right, and %.2f of the new", kept, learned)
		}
	}
}

func TestWhyAModelFileCannotBeUsed(t *testing.T) {
	stream := learntest.NewStream(2, 1)
	labelled := examplesFile(t, stream.Take(40), stream.Labels())
	encoder := hubtest.Folder(t)
	model := trained(t, "--method", "cst", "--model", "bert", "--layers", "0", "--encoder", encoder, "--labelled", labelled)
	mustRefuse(t, "--with-texts", "classify", "--from", model, "--labelled", labelled, "-")
	mustRefuse(t, "--with-texts", "classify", "--from", model, "--frozen=false", "-")
	mustRefuse(t, "is not a file that", "classify", "--from", labelled, "-")

	data, err := os.ReadFile(model)
	check(t, err)
	mustRefuse(t, "cut short", "classify", "--from", write(t, "short", string(data[:len(data)/2])), "-")
	data[len(data)/2] ^= 1
	mustRefuse(t, "damaged", "classify", "--from", write(t, "flipped", string(data)), "-")

	check(t, os.WriteFile(filepath.Join(encoder, "sentence_bert_config.json"), []byte(`{"max_seq_length": 20}`), 0o600))
	mustRefuse(t, "has changed since", "classify", "--from", model, "-")
}

func TestAModelFileNamesNoAddressOrPathButItsEncoder(t *testing.T) {
	file, err := modelfile.Open(trained(t))
	check(t, err)
	file.Config = "llm = 'http://127.0.0.1:1'\nlabelled = '/nowhere'\n" + file.Config
	var changed bytes.Buffer
	check(t, file.Write(&changed, ""))
	if out := mustInvoke(t, "awful\n", "classify", "--from", write(t, "changed", changed.String()), "-"); !strings.Contains(out, `"label":"negative"`) {
		t.Error(out)
	}
}

func TestAClassifierTeachesWithItsOwnLabels(t *testing.T) {
	stream := learntest.NewStream(3, 1)
	own := []string{"LABEL_0", "LABEL_1", "LABEL_2"}
	encoder := []string{"--encoder", hubtest.Classifier(t, learntest.Pieces(), own, stream.Take(300))}
	test := stream.Take(8000)
	if all := shareRight(t, test[:200], own, append(encoder, "--teacher-share", "1", "--frozen")...); all < 0.85 {
		t.Errorf("by itself it has %.2f right", all)
	}
	if tenth := shareRight(t, test, own, encoder...); tenth < 0.85 {
		t.Errorf("with its student it has %.2f right", tenth)
	}

	merged := []string{"x", "y", "y"}
	mapped := slices.Concat(encoder, strings.Fields("--teacher-share 1 --label-map label_0=x --label-map LABEL_1=y --label-map LABEL_2=y"))
	if right := shareRight(t, test[:200], merged, mapped...); right < 0.85 {
		t.Errorf("under other names it has %.2f right", right)
	}
	corrected := []string{"LABEL_0", "LABEL_2", "LABEL_1"}
	labelled := []string{"--teacher-share", "1", "--labelled", examplesFile(t, stream.Take(300), corrected)}
	if right := shareRight(t, test[:200], corrected, slices.Concat(encoder, labelled)...); right < 0.8 {
		t.Errorf("after true labels that contradict it, it has %.2f right", right)
	}

	classify := slices.Clip(append([]string{"classify", "-"}, encoder...))
	mustRefuse(t, "(LABEL_0, LABEL_1, LABEL_2) are not among the feed's (a, b)", append(classify, "--labels", "a,b")...)
	mustRefuse(t, `"LABEL_9" is not one of its labels`, append(classify, "--label-map", "LABEL_9=a")...)
	mustInvoke(t, "a text\n", append(classify, "--labels", "a,b", "--ignore-head")...)
	mustInvoke(t, "a text\n", append(classify, "--labels", "label_0,label_1", "--label-map", "LABEL_2=")...)
}

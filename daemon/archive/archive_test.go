package archive

import (
	"bytes"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"labeltide/daemon/api/wire"
	"labeltide/daemon/results"
	"labeltide/ingest/jetstream"
	"labeltide/ingest/record"
	"labeltide/learn"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var labels = []string{"billing", "delay", "other"}

func unchanged(labels []string, _ int) []string { return labels }

// A fixture is an archive, and all that was put into it.
type fixture struct {
	*Archive
	*testing.T
	added []results.Outcome
}

func open(t *testing.T, maxBytes int64) *fixture {
	a, _, err := Open(Options{Dir: t.TempDir(), MaxBytes: maxBytes, Keep: time.Hour, Log: slog.New(slog.NewTextHandler(t.Output(), nil))})
	check(t, err)
	return &fixture{Archive: a, T: t}
}

// add gives a text a class, or with 3 none.
func (f *fixture) add(text string, class int, confidence float32, written int64, fields string) {
	number := len(f.added)
	p := &learn.Prediction{Input: learn.Input{Text: text}, Answer: learn.Answer{Class: class % 3, Scores: make([]float32, 3)}}
	p.Scores[p.Class] = confidence
	outcome := results.Outcome{
		Record:     &record.Record{ID: fmt.Sprint("r", number), Text: text, Fields: []byte(fields)},
		Prediction: p,
		Classes:    []int{class},
		Place:      results.Place{Written: written, Stored: int64(number / 7), Index: number % 7},
	}
	if class == 3 {
		outcome.Classes = nil
		outcome.Reason = "low confidence"
	}
	f.added = append(f.added, outcome)
	f.Add(&Batch{Outcomes: []results.Outcome{outcome}, Labels: labels, Last: jetstream.Cursor{Sequence: uint64(number)}})
}

var vocabulary = strings.Fields("refund train ticket lost bag rude agent late parcel broken app login")

func (f *fixture) addRandom(rng *rand.Rand, count int) {
	for range count {
		words := make([]string, 1+rng.IntN(12))
		for i := range words {
			words[i] = vocabulary[rng.IntN(len(vocabulary))]
		}
		f.add(strings.Join(words, " "), rng.IntN(4), rng.Float32(), rng.Int64N(2000)-1000, fmt.Sprintf(`"shop":%d`, rng.IntN(3)))
		if rng.IntN(1500) == 0 {
			check(f.T, f.Flush())
		}
	}
}

// ids reads every page.
func (f *fixture) ids(query wire.Query, pageSize int) (ids []string) {
	pick := &Pick{Query: query, Count: pageSize}
	for {
		picked := must(f.Pick(f.Context(), pick, unchanged))
		for _, hit := range picked.Hits {
			ids = append(ids, hit.Result.ID)
			pick.Before = &hit.Rank
		}
		if picked.Before == uint64(len(picked.Hits)) {
			if picked.Matches != uint64(len(ids)) {
				f.Errorf("the pages have %d results, of %d matches", len(ids), picked.Matches)
			}
			return ids
		}
	}
}

func randomQuery(rng *rand.Rand) (q wire.Query) {
	maybe := func() bool { return rng.IntN(3) == 0 }
	for maybe() || q.Words == "" && maybe() {
		q.Words += " " + vocabulary[rng.IntN(len(vocabulary))]
	}
	if maybe() {
		q.Label = append(slices.Clone(labels), wire.NoLabel)[rng.IntN(4)]
	}
	if maybe() {
		q.MinConfidence = rng.Float32() / 2
		q.MaxConfidence = new(0.5 + rng.Float32()/2)
	}
	if maybe() {
		q.From = time.Unix(0, -rng.Int64N(1000))
		q.To = time.Unix(0, rng.Int64N(1000))
	}
	if maybe() {
		q.Fields = []wire.Field{{Name: "shop", Value: "1"}}
	}
	return q
}

func meets(o *results.Outcome, q *wire.Query) bool {
	label := wire.NoLabel
	if len(o.Classes) > 0 {
		label = labels[o.Classes[0]]
	}
	lacks := func(word string) bool { return !slices.Contains(strings.Fields(o.Record.Text), word) }
	confidence := o.Prediction.Confidence()
	return !slices.ContainsFunc(strings.Fields(q.Words), lacks) &&
		(q.Label == "" || q.Label == label) &&
		confidence >= q.MinConfidence && (q.MaxConfidence == nil || confidence <= *q.MaxConfidence) &&
		q.Has(time.Unix(0, o.Place.Written)) &&
		(q.Fields == nil || string(o.Record.Fields) == `"shop":1`)
}

func TestASearchFindsWhatAPlainLoopDoesInOrder(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	f := open(t, 4<<20)
	f.addRandom(rng, 9000)
	slices.SortFunc(f.added, func(a, b results.Outcome) int { return b.Place.Compare(a.Place) })
	for range 40 {
		query := randomQuery(rng)
		var want []string
		for i := range f.added {
			if meets(&f.added[i], &query) {
				want = append(want, f.added[i].Record.ID)
			}
		}
		if got := f.ids(query, 200+rng.IntN(2000)); !slices.Equal(got, want) {
			t.Fatalf("%+v: got %d results, want %d", query, len(got), len(want))
		}
	}
	if segments := must(listSegments(f.options.Dir)); len(segments) < 2 {
		t.Errorf("the results should have filled more than %d segments", len(segments))
	}
}

func TestWordsAreFoundAsAPersonMeansThem(t *testing.T) {
	f := open(t, 16<<20)
	for _, text := range []string{
		"I am NOT happy with the Refunds", "happy, not sad", "@United lost my bag", "@delta lost order 100023", "order 10023 is late",
		"see https://a.example/x", "see https://b.example/y", "火车又晚点了", "bad \xff bytes 😡",
	} {
		f.add(text, 0, 1, int64(-len(f.added)), "")
	}
	for words, want := range map[string]string{
		"refund": "r0", "not happy": "r0 r1", `"not happy"`: "r0", "“not happy” refund": "r0", "hap": "",
		"@united": "r2", "united": "r2", "lost": "r2 r3", "100023": "r3", "10023": "r4", "https://b.example/y": "r6", "晚点": "r7", "😡": "r8", "%": "",
	} {
		if got := strings.Join(f.ids(wire.Query{Words: words}, 10), " "); got != want {
			t.Errorf("%s finds %q, want %q", words, got, want)
		}
	}
}

func (f *fixture) files() (all []byte) {
	for _, s := range must(listSegments(f.options.Dir)) {
		all = append(all, must(os.ReadFile(s.path))...)
	}
	return all
}

func TestTheOldestResultsGoWhenItIsFull(t *testing.T) {
	const maxBytes = 2 << 20
	rng := rand.New(rand.NewPCG(3, 4))
	f := open(t, maxBytes)
	for range 60 {
		f.addRandom(rng, rng.IntN(1500))
		check(t, f.Flush())
		if size := len(f.files()); size > maxBytes {
			t.Fatalf("it takes %d bytes", size)
		}
	}
	kept := f.ids(wire.Query{}, 50_000)
	if len(kept) < 3000 || len(kept) == len(f.added) {
		t.Fatalf("it keeps %d of %d", len(kept), len(f.added))
	}
	var latest []string
	for _, o := range f.added[len(f.added)-len(kept):] {
		latest = append(latest, o.Record.ID)
	}
	if !slices.Equal(slices.Sorted(slices.Values(kept)), slices.Sorted(slices.Values(latest))) {
		t.Error("it does not keep the latest")
	}
	_, last, err := Open(f.options)
	if err != nil || last.Sequence != uint64(len(f.added)-1) {
		t.Errorf("it resumes after %v: %v", last, err)
	}
}

func TestErasingLeavesNoByteAndAllElse(t *testing.T) {
	const private = "call me on 555 0100"
	f := open(t, 16<<20)
	for i := range 6 {
		f.add(private, 0, 1, 0, `"shop":1`)
		f.add("harmless", 1, 1, 0, fmt.Sprintf(`"quote":%q`, private))
		f.addRandom(rand.New(rand.NewPCG(5, uint64(i))), 300)
		check(t, f.Flush()) // It writes the open block again, and frees pages that have the text.
	}
	has := func(data []byte) bool { return bytes.Contains(data, []byte(private)) }
	erased := must(f.Erase(Unwanted{
		Text:     func(text string) bool { return text == private },
		InFields: has,
		Label:    func(name string) bool { return name == "billing" },
	}))
	if erased != 12 || has(f.files()) || bytes.Contains(f.files(), []byte("billing")) {
		t.Errorf("it has erased %d results, or left bytes", erased)
	}
	f.add("later", 1, 1, 0, "")
	if all, harmless := f.ids(wire.Query{}, 5000), f.ids(wire.Query{Words: "harmless", Label: "delay"}, 10); len(all) != len(f.added)-6 || len(harmless) != 6 {
		t.Errorf("%d and %d are left of %d", len(all), len(harmless), len(f.added))
	}
}

func TestDamageNeverGivesAWrongResult(t *testing.T) {
	rng := rand.New(rand.NewPCG(6, 7))
	f := open(t, 16<<20)
	f.addRandom(rng, 300)
	texts := map[string]string{}
	for _, o := range f.added {
		texts[o.Record.ID] = o.Record.Text
	}
	check(t, f.Flush())
	path := must(listSegments(f.options.Dir))[0].path
	whole := must(os.ReadFile(path))
	discarded := 0
	for range 100 {
		damaged := slices.Clone(whole)
		for range 5 {
			damaged[rng.IntN(len(damaged))] ^= 1 << rng.IntN(8)
		}
		check(t, os.WriteFile(path, damaged, 0o600))
		picked := must(f.Pick(t.Context(), &Pick{Count: 300}, unchanged))
		for _, hit := range picked.Hits {
			if hit.Result.Text != texts[hit.Result.ID] {
				t.Fatalf("it gives %+v", hit.Result)
			}
		}
		if len(picked.Hits) == 0 {
			discarded++
		}
	}
	if discarded == 0 {
		t.Error("no damage was met")
	}
}

func TestADrawGivesEachResultTheSameChance(t *testing.T) {
	const records, draws, each = 200, 500, 20
	f := open(t, 16<<20)
	f.addRandom(rand.New(rand.NewPCG(8, 9)), records)
	counts := map[string]float64{}
	for seed := range uint64(draws) {
		for _, hit := range must(f.Pick(t.Context(), &Pick{Count: each, Seed: 1 + seed}, unchanged)).Hits {
			counts[hit.Result.ID]++
		}
	}
	const expected = draws * each / records
	var chiSquare float64
	for _, o := range f.added {
		chiSquare += (counts[o.Record.ID] - expected) * (counts[o.Record.ID] - expected) / expected
	}
	if chiSquare > 250 { // Its mean is 180, and its deviation 18.
		t.Errorf("chi-square is %.0f", chiSquare)
	}
}

package learn

import (
	"errors"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"labeltide/internal/codec"
	"labeltide/learn/text"
)

// A recorder is a method that notes the texts of its steps, and makes a new model after each.
type recorder struct {
	Method // It has no use for the rest.
	limits StepLimits
	steps  []string
	model  *fixedModel
}

type fixedModel struct{ scores []float32 }

func (*fixedModel) Votes() int       { return 0 }
func (*fixedModel) Voters() []string { return nil }

func (m *fixedModel) Predict(batch []Prediction) {
	for i := range batch {
		copy(batch[i].Scores, m.scores)
	}
}

func (r *recorder) Model() Model                     { return r.model }
func (r *recorder) NextStep() StepLimits             { return r.limits }
func (r *recorder) Save() map[string]any             { return map[string]any{"steps": &r.steps} }
func (r *recorder) Load(decode Decoder) error        { return decode("steps", &r.steps) }
func (*recorder) Inherit(*Heritage, []Example) error { return nil }
func (*recorder) Sharpness() float32                 { return 1 }
func (*recorder) Damping() Damping                   { return nil }
func (*recorder) Stats() Stats                       { return Stats{} }
func (*recorder) Age()                               {}
func (*recorder) Forget([]Example)                   {}

func (r *recorder) Step(records []Prediction) []Event {
	var texts []string
	for _, p := range records {
		texts = append(texts, p.Text)
	}
	r.steps = append(r.steps, strings.Join(texts, "|"))
	r.model = &fixedModel{r.model.scores}
	return []Event{{Kind: "step"}}
}

func newRecorder(limits StepLimits) (*recorder, *Engine) {
	r := &recorder{limits: limits, model: &fixedModel{[]float32{0.7, 0.3}}}
	return r, NewEngine(r, []string{"a", "b"}, 1, 0)
}

// records makes one for each text. Its time is its place.
func records(texts ...string) []Prediction {
	batch := make([]Prediction, len(texts))
	for i, text := range texts {
		batch[i].Input = Input{Text: text, Time: int64(i)}
	}
	return batch
}

func TestAStepEndsAtItsFirstLimit(t *testing.T) {
	for _, c := range []struct {
		limits StepLimits
		want   []string
	}{
		{StepLimits{Records: 2, Bytes: 100}, []string{"one|two", "three|four"}},
		{StepLimits{Records: 9, Bytes: 7}, []string{"one|two|three", "four|five"}},
		{StepLimits{Records: 9, Bytes: 100, Span: 3}, []string{"one|two", "three|four"}},
	} {
		for _, size := range []int{1, 3, 9} {
			r, engine := newRecorder(c.limits)
			for batch := range slices.Chunk(records("one", "two", "ONE", "three", " ", "four", "five"), size) {
				engine.Learn(batch)
			}
			if !slices.Equal(r.steps, c.want) {
				t.Errorf("%+v in batches of %d: the steps are %q", c.limits, size, r.steps)
			}
		}
	}
}

func TestAnEventsPlaceDoesNotDependOnBatches(t *testing.T) {
	for _, size := range []int{1, 3, 9} {
		_, engine := newRecorder(StepLimits{Records: 2, Bytes: 100})
		for batch := range slices.Chunk(records("one", "two", "ONE", "three", " ", "four", "five"), size) {
			engine.Learn(batch)
		}
		var places []int
		for _, event := range engine.Events() {
			places = append(places, event.After)
		}
		if !slices.Equal(places, []int{2, 6}) {
			t.Errorf("in batches of %d, the events come after %v", size, places)
		}
	}
}

func TestAFrozenEngineOnlyNotesWhatItHasSeen(t *testing.T) {
	r, engine := newRecorder(StepLimits{Records: 1, Bytes: 100})
	engine.Frozen = true
	for range 2 {
		if engine.HasSeen("one", "") {
			t.Error("a text is marked before it has come")
		}
	}
	engine.Learn(records("one", "two"))
	if r.steps != nil || !engine.HasSeen("One", "") || engine.HasSeen("one", "target") {
		t.Errorf("the steps are %q, or the marks are wrong", r.steps)
	}
}

func TestAgeingEndsAStepBeforeItsRecordsAreDropped(t *testing.T) {
	dozen := strings.Fields("a b c d e f g h i j k l")
	for _, c := range []struct {
		texts []string
		span  int64
		want  int // calls of Age
	}{{dozen, 0, 2}, {dozen[:2], 0, Ages}, {dozen, 100, Ages}} {
		r, engine := newRecorder(StepLimits{Records: 100, Bytes: 100, Span: c.span})
		engine.Learn(records(c.texts...))
		calls := 0
		for ; r.steps == nil && calls <= Ages; calls++ {
			engine.Age()
		}
		if calls != c.want || r.steps[0] != strings.Join(c.texts, "|") {
			t.Errorf("%+v: after %d calls the steps are %q", c, calls, r.steps)
		}
	}
}

func TestPendingRecordsOutliveACheckpointUnlessForgotten(t *testing.T) {
	limits := StepLimits{Records: 100, Bytes: 100}
	_, engine := newRecorder(limits)
	engine.Learn(records("bad \xff bytes", "Secret  text", "up +20%"))
	engine.Forget([]Example{{Text: "secret text"}})
	engine.Forget([]Example{{Text: "up -20%"}})
	parts, err := engine.Save()
	r, loaded := newRecorder(limits)
	if err = errors.Join(err, loaded.Load(parts), codec.CheckTags(engineState{})); err != nil {
		t.Fatal(err)
	}
	loaded.EndStep()
	if !slices.Equal(r.steps, []string{"bad \xff bytes|up +20%"}) {
		t.Errorf("the steps are %q", r.steps)
	}
	delete(parts, "steps")
	if err := loaded.Load(parts); !errors.Is(err, ErrNoPart) {
		t.Errorf("without a part: %v", err)
	}
}

func TestRulesPinAndBan(t *testing.T) {
	word := func(s string) text.Token {
		token, err := RuleWord(s)
		if err != nil {
			t.Fatal(err)
		}
		return token
	}
	_, engine := newRecorder(StepLimits{})
	engine.SetRules(NewRules(map[text.Token]int{word("late"): 1, word("spam"): Banned}))
	batch := records("it is late", "it is not late", "Spam, late")
	engine.Snapshot().Fill(batch)
	if batch[0].Class != 1 || batch[1].Class != 0 || len(batch[2].Doc) != 1 || batch[2].Allowed().Text != " , late" {
		t.Errorf("%+v", batch)
	}
	if _, err := RuleWord("two words"); err == nil {
		t.Error("two words make a rule")
	}
}

func TestARouterNeverExceedsItsShareAndPrefersCloseCalls(t *testing.T) {
	var router Router
	picked, closeCalls := 0, 0
	for i := range 4000 {
		top := 0.5 + float32(i*37%100)/200
		batch := []Prediction{{Input: Input{Key: uint64(i * 7)}, Answer: Answer{Scores: []float32{top, 1 - top}}}}
		chosen := router.Pick(batch, 0.1, nil)
		picked += len(chosen)
		if top < 0.6 {
			closeCalls += len(chosen)
		}
		if picked > (i+1)/10 {
			t.Fatalf("it picked %d of the first %d", picked, i+1)
		}
	}
	if picked < 360 || closeCalls < picked*2/3 {
		t.Errorf("it picked %d, and %d of them were close calls", picked, closeCalls)
	}
}

func TestAClassMap(t *testing.T) {
	m := ClassMap{To: []int{2, NoClass, 0, 2}, Classes: 3}
	old := []float32{1, 100, 5, 3}
	if sum, mean := m.Sum(old), m.Mean(old); !slices.Equal(sum, []float32{5, 0, 4}) || !slices.Equal(mean, []float32{5, 3, 2}) || !m.Merges() {
		t.Errorf("the sum is %v and the mean %v", sum, mean)
	}
	m.Weights = []float32{1, 1, 1, 0.001}
	if mean := m.Mean(old); math.Abs(float64(mean[2])-1) > 0.01 || m.Merges() {
		t.Errorf("with a class that hardly counts, the mean is %v", mean)
	}
	got := Reclass([]Example{{Class: 1}, {Class: 3}}, m, func(e *Example) *int { return &e.Class })
	if !reflect.DeepEqual(got, []Example{{Class: 2}}) {
		t.Error(got)
	}
}

func TestALabelSetIgnoresCaseAndOrder(t *testing.T) {
	set, err := NewLabelSet([]string{"Spam", " ham", "SPAM.", "2.0"})
	if err != nil || !slices.Equal(set.Names, []string{"2.0", "ham", "Spam"}) {
		t.Fatal(set, err)
	}
	if class, known := set.Class("2"); class != 0 || !known {
		t.Error("2 is not 2.0")
	}
	for _, labels := range [][]string{{"one", "ONE"}, {"a", " "}, {"a", "\xff"}, {"a", strings.Repeat("x", MaxLabelBytes+1)}} {
		if _, err := NewLabelSet(labels); err == nil {
			t.Errorf("%q make a set", labels)
		}
	}
}

// Checkpoints store these keys.
func TestAnExamplesKeyIsPinned(t *testing.T) {
	for e, want := range map[Example]uint64{
		{Text: " Sales\t+20% "}:            0x486ed127b13fb556,
		{Text: "sales +20%", Target: " "}:  0x486ed127b13fb556,
		{Text: "sales +20%", Target: "Q3"}: 0x14334738a7874621,
	} {
		if got := e.Key(); got != want {
			t.Errorf("%+v has the key %#x, want %#x", e, got, want)
		}
	}
}

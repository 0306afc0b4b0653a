package learn

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"labeltide/kernels"
	"labeltide/learn/text"
)

// A Snapshot labels texts with the model of one moment. It is immutable, and safe for concurrent use.
type Snapshot struct {
	ID       uint64 // rises with every change to the model
	Labels   []string
	Voters   []string
	Stats    Stats
	Teachers []*Teacher
	// Thresholds has the least score at which each class is given, if a text may have several. Otherwise it is nil.
	Thresholds []float32
	Overlay

	model     Model
	damping   Damping
	sharpness float32
	cores     int
	rules     *Rules
}

// shareBytes is the amount of text that repays waking another core.
const shareBytes = 32 << 10

func (s *Snapshot) coresFor(batch []Prediction) int {
	return max(1, min(s.cores, len(batch), textBytes(batch)/shareBytes))
}

// Fill predicts a batch in place. It keeps the tokens that are already there.
func (s *Snapshot) Fill(batch []Prediction) {
	kernels.InParts(batch, s.coresFor(batch), func(part []Prediction, _ int) { s.predictPart(part) })
}

// OnCores returns a copy that labels on up to so many cores. Its answers are the same.
func (s *Snapshot) OnCores(cores int) *Snapshot {
	wider := *s
	wider.cores = cores
	return &wider
}

// PredictWith fills in a model's own scores and votes, and no more.
func PredictWith(model Model, classes int, batch []Prediction) {
	tokenize(batch, nil)
	width := classes * (1 + model.Votes())
	scores := make([]float32, len(batch)*width)
	for i := range batch {
		own := scores[i*width : (i+1)*width]
		batch[i].Answer = Answer{Scores: own[:classes], Votes: own[classes:]}
	}
	model.Predict(batch)
}

func (s *Snapshot) predictPart(batch []Prediction) {
	tokenize(batch, s.rules)
	PredictWith(s.model, len(s.Labels), batch)
	var room []int // for the texts' classes
	for i := range batch {
		p := &batch[i]
		p.Snapshot = s.ID
		if s.IsMultiLabel() {
			if cap(room) < len(s.Labels) {
				room = make([]int, 0, len(s.Labels)+2*(len(batch)-i))
			}
			s.chooseSeveral(p, room)
			room = room[len(p.Classes):len(p.Classes)]
		} else {
			s.chooseOne(p)
		}
		mayBeBlank := len(p.Doc) == 0 || p.Target != "" // Otherwise its tokens are the text's.
		if mayBeBlank && strings.TrimSpace(p.Text) == "" {
			p.Class = NoClass
			p.Classes = nil
		}
	}
	for _, filter := range s.Filters {
		filter.Apply(batch)
	}
}

// IsMultiLabel reports whether a text may have any number of labels.
func (s *Snapshot) IsMultiLabel() bool { return s.Thresholds != nil }

func (s *Snapshot) chooseOne(p *Prediction) {
	Sharpen(p.Scores, s.sharpness)
	s.damping.Apply(p.Scores)
	s.rules.tilt(p)
	p.Class, _ = Top(p.Scores)
	if p.Undecided == "" && Lead(p.Scores) == 0 {
		p.Undecided = Tie
	}
}

// chooseSeveral puts the classes into room, which can take them all.
func (s *Snapshot) chooseSeveral(p *Prediction, room []int) {
	p.IsMulti = true
	s.rules.tilt(p)
	p.Margin = 1
	for class, score := range p.Scores {
		threshold := s.Thresholds[class]
		if score >= threshold && p.Undecided == "" {
			room = append(room, class)
		}
		if 2*score > threshold { // Most are far below it, and no close call.
			p.Margin = min(p.Margin, max(score-threshold, threshold-score)/(score+threshold))
		}
	}
	if len(room) == 0 {
		p.Class, _ = Top(p.Scores)
		p.Undecided = cmp.Or(p.Undecided, BelowThreshold)
		return
	}
	p.Classes = slices.Clip(room)
	slices.SortStableFunc(p.Classes, func(a, b int) int { return cmp.Compare(p.Scores[b], p.Scores[a]) })
	p.Class = p.Classes[0]
}

// Sharpen raises scores to a power, and has them sum to 1 again.
func Sharpen(scores []float32, power float32) {
	if power == 1 {
		return
	}
	for class, score := range scores {
		scores[class] = power * float32(math.Log(float64(score)+1e-30))
	}
	kernels.Softmax(scores)
}

// tokenize gives each text its tokens, out of one allocation for the batch.
func tokenize(batch []Prediction, rules *Rules) {
	var tokens text.Doc
	for i := range batch {
		p := &batch[i]
		if p.Doc != nil {
			continue
		}
		if tokens == nil {
			const bytesPerToken = 5
			size := min(textBytes(batch[i:]), len(batch)*text.MaxBytes)
			tokens = make(text.Doc, 0, len(batch)+size/bytesPerToken)
		}
		PrefetchNext(batch, i)
		tokens, p.Key = text.AppendWithKey(tokens, p.Example().Whole())
		p.Doc = slices.Clip(tokens)
		p.hasSentiment = false
		p.Prepared = nil
		rules.ban(p)
		tokens = tokens[len(tokens):]
	}
}

// PrefetchNext starts to load the text after the one at a place. A batch is larger than the cache, and its texts lie apart.
func PrefetchNext(batch []Prediction, place int) {
	if place+1 < len(batch) {
		kernels.PrefetchText(batch[place+1].Text)
	}
}

func textBytes(batch []Prediction) (n int) {
	for i := range batch {
		n += batch[i].bytes()
	}
	return n
}

// Model is for a caller that knows its type.
func (s *Snapshot) Model() Model { return s.model }

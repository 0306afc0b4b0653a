package auto

import (
	"slices"
	"sync"

	"labeltide/kernels"
	"labeltide/learn"
	"labeltide/learn/method/auto/core"
	"labeltide/learn/ngram"
)

// A student is the model that answers for auto.
type student struct {
	space      ngram.Space
	extractors *ngram.Extractors
	voters     []core.Scorer // The anchor's is its word model.
	sources    *sources
	correction correction
	blend      core.Blend
	restrained core.Blend // the same, for the texts that no teacher has seen
	unadapted  core.Blend
	teachers   []*learn.Teacher
	views      core.TeacherViews
	damping    learn.Damping
	known      core.Known
}

// A reader is a scorer that is ready for a batch.
type reader struct {
	weights     ngram.Summer
	contentOnly bool
}

func readersOf(scorers []core.Scorer, tokens int) []reader {
	readers := make([]reader, len(scorers))
	for i, s := range scorers {
		readers[i] = reader{s.Weights.For(tokens), s.ContentOnly}
	}
	return readers
}

func (r *reader) logits(z []float32, f ngram.Features) {
	rows := f.Rows
	if r.contentOnly {
		rows = rows[:f.Content]
	}
	r.weights.Sum(z, rows, f.Scale())
}

func (s *student) Teachers() []*learn.Teacher { return s.teachers }

// Voters names none. The votes are logits, for the next step to learn from, and none is meant to stand alone.
func (*student) Voters() []string { return nil }

func (s *student) Votes() int { return len(s.voters) }

// knownScore is the score of a text's own true label.
const knownScore = 0.99

// Predict takes the whole batch through one part of the model at a time, so that this part's tables stay in the cache.
func (s *student) Predict(batch []learn.Prediction) {
	tokens := tokensOf(batch)
	s.readSentiment(batch)
	s.sumWords(batch, tokens)
	for _, voter := range s.sources.subwords {
		voter.model.Warm(tokens)
	}
	reader := sourceReaders.Get().(*sourceReader)
	defer sourceReaders.Put(reader)
	var corrected []float32
	for i := range batch {
		p := &batch[i]
		learn.PrefetchNext(batch, i)
		hasEvidence := slices.ContainsFunc(p.Votes, isNotZero)
		hasEvidence = s.sources.addTo(p.Vote(core.AnchorVote), reader, &p.Input) || hasEvidence
		inputs := p.Votes
		hasTeacher := s.views.HaveSay(p)
		if s.corrects(p) {
			corrected = append(corrected[:0], p.Votes...)
			hasEvidence = hasEvidence || slices.ContainsFunc(p.Scores, isNotZero)
			if s.correction.refined != nil {
				s.correction.refined.AddByTokens(p.Scores, &reader.Reader, allowedText(&p.Input))
			}
			kernels.AddScaled(corrected[:len(p.Scores)], 1, p.Scores)
			inputs = corrected
		}
		if hasTeacher {
			s.blend.Scores(p.Scores, inputs)
			s.views.Revise(p)
		} else {
			s.restrained.Scores(p.Scores, inputs)
		}
		s.damping.Apply(p.Scores)
		class, isKnown := s.known.LookUp(p)
		if isKnown {
			kernels.Scale(p.Scores, 1-knownScore)
			p.Scores[class] += knownScore
		}
		if !hasEvidence && !hasTeacher && !isKnown {
			p.Undecided = learn.NoEvidence
		}
	}
}

// sumWords sets each text's votes from its words and pairs, and its scores to the correction's logits.
func (s *student) sumWords(batch []learn.Prediction, tokens int) {
	extractor := s.extractors.Get()
	defer s.extractors.Put(extractor)
	voters := readersOf(s.voters, tokens)
	for _, voter := range voters {
		ngram.Warm(voter.weights, tokens)
	}
	for i := range batch {
		p := &batch[i]
		f, has := preparedFeatures(p, s.space)
		if !has {
			f = extractor.Extract(p.Doc)
		}
		for vote := range voters {
			voters[vote].logits(p.Vote(vote), f)
		}
		if s.corrects(p) {
			s.correction.words.Sum(p.Scores, f.Rows, f.Scale())
		}
	}
}

// corrects reports whether the correction applies to a text. Beside a teacher, it would only be its echo.
func (s *student) corrects(p *learn.Prediction) bool {
	return len(s.correction.words) > 0 && !s.views.HaveSay(p)
}

// allowedText is a record's text and target as one, without the words that are banned.
func allowedText(in *learn.Input) string {
	allowed := in.Allowed()
	return allowed.Whole()
}

var sourceReaders = sync.Pool{New: func() any { return new(sourceReader) }}

func isNotZero(x float32) bool { return x != 0 }

func (s *student) Unadapted(p *learn.Prediction) int {
	z := make([]float32, len(p.Scores))
	s.unadapted.Logits(z, p.Votes)
	class, _ := learn.Top(z)
	return class
}

func (s *student) Weigh(weights []float32, e learn.Explained) {
	extractor := s.extractors.Get()
	defer s.extractors.Put(extractor)
	scale := s.restrained.Sharpness * extractor.Extract(e.Doc).Scale()
	add := func(part core.Scorer, weight float32) {
		extractor.Weigh(weights, part.Weights.For(len(e.Doc)), scale*weight, e.Class)
	}
	byAnchor := s.blend.Weights[core.AnchorVote]
	add(s.voters[core.AnchorVote], byAnchor*s.sources.Weights[core.WordSource])
	s.sources.weigh(weights, s.restrained.Sharpness*byAnchor, e)
	add(core.Scorer{Weights: &s.correction.words}, byAnchor)
	if s.correction.refined != nil {
		s.correction.refined.Weigh(weights, s.restrained.Sharpness*byAnchor, e)
	}
	for vote := core.AnchorVote + 1; vote < len(s.voters); vote++ {
		add(s.voters[vote], s.blend.Weights[vote])
	}
}

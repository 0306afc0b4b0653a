package auto

import (
	"labeltide/learn"
	"labeltide/learn/ngram"
	"labeltide/learn/sentiment"
)

// prepared is what a student leaves with a text, for its answer and for the step that learns from it.
type prepared struct {
	ngram.Features
	space ngram.Space // A later model may have more labels, and so fewer rows.
}

// Prepare implements learn.Preparer.
func (s *student) Prepare(batch []learn.Prediction) {
	s.readSentiment(batch)
	extractor := s.extractors.Get()
	defer s.extractors.Put(extractor)
	all := make([]prepared, len(batch))
	store := newFeatureStore(tokensOf(batch))
	for i := range batch {
		all[i] = prepared{store.keep(extractor.Extract(batch[i].Doc)), s.space}
		batch[i].Prepared = &all[i]
	}
}

func (s *student) readSentiment(batch []learn.Prediction) {
	if s.sources.sentiment == nil {
		return
	}
	sentiment.Warm(tokensOf(batch))
	for i := range batch {
		learn.PrefetchNext(batch, i)
		batch[i].Sentiment() // The record keeps it.
	}
}

// preparedFeatures returns a text's features, if it has them for this space.
func preparedFeatures(p *learn.Prediction, space ngram.Space) (f ngram.Features, has bool) {
	own, has := p.Prepared.(*prepared)
	if !has || own.space != space {
		return f, false
	}
	return own.Features, true
}

// A featureStore holds the features of many texts in one allocation.
type featureStore []uint32

func newFeatureStore(tokens int) featureStore {
	const rowsPerToken = 2 // at most: a word and a pair
	return make(featureStore, 0, rowsPerToken*tokens)
}

// keep returns a copy that outlives the extractor's next call.
func (s *featureStore) keep(f ngram.Features) ngram.Features {
	*s = append(*s, f.Rows...)
	f.Rows = (*s)[len(*s)-len(f.Rows):]
	return f
}

// featuresOf returns those of each record.
func featuresOf(records []learn.Prediction, extractor *ngram.Extractor) []ngram.Features {
	all := make([]ngram.Features, len(records))
	var store featureStore
	for i := range records {
		f, has := preparedFeatures(&records[i], extractor.Space)
		if !has {
			if store == nil {
				store = newFeatureStore(tokensOf(records[i:]))
			}
			f = store.keep(extractor.Extract(records[i].Doc))
		}
		all[i] = f
	}
	return all
}

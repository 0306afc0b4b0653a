// Package asking offers a feed's texts for labelling: it draws the random sample, and hands each text to one labeller at a time.
// Every ask is a message in the feed's ask stream.
package asking

import (
	"cmp"
	"slices"
	"time"

	"labeltide/daemon/api/wire"
	"labeltide/daemon/config"
	"labeltide/daemon/results"
	"labeltide/learn"
	"labeltide/state"
)

// randomPart of a feed's asks are drawn at random, to measure it. The others are chosen to teach it.
const randomPart = 0.25

// ChosenShare is the share of a feed's records that its learner asks about.
func ChosenShare(feed *config.Feed) float64 { return (1 - randomPart) * feed.AskShare }

// Chosen returns the asks for the texts that a learner has picked.
func Chosen(predictions []*learn.Prediction, labels []string) (asks []wire.Ask) {
	for _, p := range predictions {
		asks = append(asks, askOf(p, labels))
	}
	return asks
}

func askOf(p *learn.Prediction, labels []string) wire.Ask {
	ask := wire.Ask{ID: p.ID, Text: p.Text, Target: p.Target, Guess: labels[p.Class], Confidence: p.Confidence()}
	for _, class := range p.Classes {
		ask.Guesses = append(ask.Guesses, labels[class])
	}
	ask.Likeliest = likeliest(bestFirst(p.Scores, labels))
	return ask
}

func bestFirst(scores []float32, labels []string) []wire.Score {
	all := make([]wire.Score, len(scores))
	for class, score := range scores {
		all[class] = wire.Score{Label: labels[class], Score: score}
	}
	slices.SortStableFunc(all, func(a, b wire.Score) int { return cmp.Compare(b.Score, a.Score) })
	return all
}

func likeliest(scores []wire.Score) []wire.Score {
	return scores[:min(len(scores), wire.MostLikeliest)]
}

// summed returns the scores that a period's sums include. The estimate of a share sets the two against each other.
func summed(scores []wire.Score) []wire.Score {
	return slices.DeleteFunc(slices.Clone(scores), func(s wire.Score) bool { return s.Score < wire.LeastScore })
}

// drawnAsServed returns the ask for a record that was drawn as a model answered it.
func drawnAsServed(p *learn.Prediction, model *results.Model) wire.Ask {
	ask := askOf(p, model.Labels)
	ask.Sample = &wire.Sample{
		ID:        p.ID,
		Time:      time.Unix(0, p.Written).UTC(),
		Given:     model.GivenLabels(p),
		Scores:    summed(bestFirst(p.Scores, model.Labels)),
		Unadapted: model.UnadaptedLabels(p),
	}
	return ask
}

// drawnFromStore returns the ask for a stored result, which has a score at least.
func drawnFromStore(r *wire.Result, isMultiLabel bool) wire.Ask {
	ask := wire.Ask{ID: r.ID, Text: r.Text, Target: r.Target, Guess: r.Scores[0].Label, Confidence: r.Scores[0].Score}
	if isMultiLabel {
		ask.Guesses = r.Labels
	}
	ask.Likeliest = likeliest(r.Scores)
	ask.Sample = &wire.Sample{ID: r.ID, Time: r.Time, Given: append([]string{}, r.Labels...), Scores: summed(r.Scores)}
	return ask
}

// isAnswered reports whether an ask needs no more label. One of the sample does until its own record is counted, also if its
// text has a label: leaving those out would leave out the frequent texts and the corrected ones.
func isAnswered(store *state.Feed, ask *wire.Ask) (bool, error) {
	label, has, err := store.LabelOf(ask.Text, ask.Target)
	if ask.Sample == nil {
		return has, err
	}
	return label.HasDraw(state.RecordKey(ask.Sample.ID, ask.Sample.Time)), err
}

package archive

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"labeltide/daemon/api/wire"
	"labeltide/daemon/results"
	"labeltide/learn"
)

// How a result goes into a block, and comes out of it.

func (b *block) add(o *results.Outcome, writer *wordWriter) {
	r, p := o.Record, o.Prediction
	b.columns[idColumn].addString(r.ID)
	b.columns[textColumn].addString(r.Text)
	b.columns[targetColumn].addString(r.Target)
	b.columns[fieldsColumn].addBytes(r.Fields)
	b.columns[reasonColumn].addString(o.Reason)

	classes := &b.columns[classColumn]
	for _, class := range o.Classes {
		classes.data = order.AppendUint32(classes.data, uint32(class))
	}
	classes.endCell()

	words := &b.columns[wordColumn]
	words.data = writer.appendAll(words.data, p)
	words.endCell()

	var confidence float32
	if p.Class != learn.NoClass {
		confidence = p.Confidence()
		b.addScores(p)
	}
	b.columns[scoreColumn].endCell()
	b.addRow(o.Place, confidence)
}

func (b *block) addScores(p *learn.Prediction) {
	scores := &b.columns[scoreColumn]
	for class, score := range p.Scores {
		if score >= wire.LeastScore || class == p.Class {
			scores.data = order.AppendUint32(scores.data, uint32(class))
			scores.data = order.AppendUint32(scores.data, math.Float32bits(score))
		}
	}
}

// A namedBlock is a stored one, with today's name of each of its classes. That of a deleted label is empty.
type namedBlock struct {
	*storedBlock
	names []string
}

// appendLabels adds those that a result has today. Two of its classes may have been merged.
func (b *namedBlock) appendLabels(labels []string, row int) []string {
	for cell := b.cell(classColumn, row); len(cell) > 0; cell = cell[4:] {
		name := b.names[order.Uint32(cell)]
		if name != "" && !slices.Contains(labels, name) {
			labels = append(labels, name)
		}
	}
	return labels
}

func (b *namedBlock) scores(row int) []wire.Score {
	scores := []wire.Score{}
	for cell := b.cell(scoreColumn, row); len(cell) > 0; cell = cell[8:] {
		name := b.names[order.Uint32(cell)]
		score := math.Float32frombits(order.Uint32(cell[4:]))
		if merged := slices.IndexFunc(scores, func(s wire.Score) bool { return s.Label == name }); merged >= 0 {
			scores[merged].Score = min(1, scores[merged].Score+score)
		} else if name != "" {
			scores = append(scores, wire.Score{Label: name, Score: score})
		}
	}
	slices.SortStableFunc(scores, func(a, b wire.Score) int { return cmp.Compare(b.Score, a.Score) })
	return scores
}

// result returns one that shares no memory with the file.
func (b *namedBlock) result(row int) *wire.Result {
	result := &wire.Result{
		ID:         string(b.cell(idColumn, row)),
		Time:       time.Unix(0, b.place(row).Written).UTC(),
		Text:       string(b.cell(textColumn, row)),
		Target:     string(b.cell(targetColumn, row)),
		Labels:     b.appendLabels([]string{}, row),
		Scores:     b.scores(row),
		Confidence: b.confidence(row),
		Reason:     string(b.cell(reasonColumn, row)),
	}
	if len(result.Labels) == 0 && result.Reason == "" {
		result.Reason = "its label was deleted"
	}
	if fields := b.cell(fieldsColumn, row); len(fields) > 0 {
		result.Fields = []byte(strings.ToValidUTF8(asObject(fields), "\uFFFD"))
	}
	return result
}

func asObject(members []byte) string { return "{" + string(members) + "}" }

package learn

import (
	"slices"

	"labeltide/learn/text"
)

// A Layer lies over any method. It follows the same true labels and records, and may withhold the method's answers or report
// on the stream. Only the engine's owner calls it, and always after the method.
type Layer interface {
	// Teach is given true labels, among them texts that have none of the classes. before is the snapshot that had not seen them.
	Teach(examples []Example, before *Snapshot)
	// Reteach makes these the true labels.
	Reteach(truth []Example)
	// Observe takes each record that is no repeat, also while the engine is frozen. It leaves the layer's filter as it is.
	Observe(p *Prediction) []Event
	// Step is given the records of a step, as they were answered.
	Step(records []Prediction) []Event
	// Age is as the engine's.
	Age()
	// Forget drops the text that has a fingerprint.
	Forget(fingerprint uint64)
	TextShedder
	// Lay adds what it contributes to a snapshot. A filter that has not changed is the same pointer as before.
	Lay(o *Overlay)
	// Save adds its part of a checkpoint, and Load takes that back.
	Save(parts map[string]any)
	Load(decode Decoder) error
	// Inherit takes what still holds of another engine's layer. Reteach follows.
	Inherit(h *Heritage) error
}

// An Overlay is what layers add to a snapshot.
type Overlay struct {
	Filters  []Filter
	Held     *HeldPrecision // or nil
	Subjects []Subject      // the newest last
}

// A Filter withholds some answers of a batch. It is immutable, and safe for concurrent use.
type Filter interface {
	Apply(batch []Prediction)
}

// HeldPrecision says how a feed meets the precision that it was asked for. All are shares from 0 to 1.
type HeldPrecision struct {
	Target     float32 `cbor:"Target"`
	Threshold  float32 `cbor:"Threshold"` // the least confidence of a student's answer that is given
	Answered   float32 `cbor:"Answered"`  // of the recent answers
	TrueLabels int     `cbor:"TrueLabels"`
}

// A Subject is a group of like texts that is new to the feed.
type Subject struct {
	ID       int       `cbor:"ID"`
	Words    []string  `cbor:"Words"`
	Texts    int       `cbor:"Texts"`    // that it had when it was found,
	Among    int       `cbor:"Among"`    // among so many records
	Examples []Excerpt `cbor:"Examples"` // the most typical first
}

// An Excerpt is a record that a layer holds.
type Excerpt struct {
	Number      int    `cbor:"Number,omitempty"` // among a subject's examples, from 1. It stays when another is dropped
	ID          string `cbor:"ID"`
	Text        string `cbor:"Text"` // or its start and end, if it is long
	Target      string `cbor:"Target"`
	Fingerprint uint64 `cbor:"Fingerprint"` // of the whole text
	Age         uint8  `cbor:"Age"`         // see Engine.Age
}

// IsWhole reports whether nothing of the text was cut.
func (e *Excerpt) IsWhole() bool { return text.Fingerprint(e.Text) == e.Fingerprint }

// A Trial is an answer to a text whose true label the model had not seen.
type Trial struct {
	Confidence float32 `cbor:"Confidence"`
	IsRight    bool    `cbor:"IsRight"`
	HasTeacher bool    `cbor:"HasTeacher"`
	Weight     float32 `cbor:"Weight"` // up to 1, which is for a recent label
}

// OwnConfidence is for trials that are of the whole model.
func OwnConfidence(p *Prediction, class int) float32 { return p.Scores[class] }

// A Validator is a Method that can try its present model on true labels that it held out.
type Validator interface {
	// Trials also returns the number of true labels behind them.
	Trials() (trials []Trial, labels int)
	// AsTried returns a function for the confidence that an answer would have had as a trial. That is not the answer's own if
	// trials leave out a part of the model which has learned from their labels.
	AsTried() func(p *Prediction, class int) float32
}

// AddLayers lays them over the method, in order. Call it before the engine learns or loads anything.
func (e *Engine) AddLayers(layers ...Layer) {
	e.layers = append(e.layers, layers...)
	e.snapshot = nil
}

// Layers is for a caller that knows their types. After it has changed one, it calls Refresh.
func (e *Engine) Layers() []Layer { return e.layers }

// Refresh has the next snapshot show what layers report now.
func (e *Engine) Refresh() { e.snapshot = nil }

func (e *Engine) overlay() (o Overlay) {
	for _, layer := range e.layers {
		layer.Lay(&o)
	}
	return o
}

// forMethod sets apart the texts whose last word is that they have none of the classes.
func forMethod(examples []Example) (labelled, none []Example) {
	if !slices.ContainsFunc(examples, func(e Example) bool { return e.isNoneOfThese() }) {
		return examples, nil
	}
	latest, _ := Distinct(examples, (*Example).Key)
	for _, e := range latest {
		if e.isNoneOfThese() {
			none = append(none, e)
		} else {
			labelled = append(labelled, e)
		}
	}
	return labelled, none
}

// fitting returns the records that a method may learn from.
func fitting(records []Prediction) []Prediction {
	isUnlike := func(p Prediction) bool { return p.Undecided == Unlike }
	if !slices.ContainsFunc(records, isUnlike) {
		return records
	}
	return slices.DeleteFunc(slices.Clone(records), isUnlike)
}

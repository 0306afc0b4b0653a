package record

import "strconv"

// A Result is what goes out for one record.
type Result struct {
	ID       string
	Class    int   // negative for no label
	Classes  []int // all that the text has, the best first, if IsMulti
	IsMulti  bool
	Scores   []float32
	Reason   string // why there is no label
	Snapshot uint64
	By       string
	Fields   []byte   // as in Record
	Why      []Reason // left out if nil
}

// A Reason is a word that spoke for a result's label.
type Reason struct {
	Word   string
	Weight float32
}

// An Encoder writes results for one label set.
type Encoder struct {
	labels []string // as JSON
	// scores is the member "scores" with all at zero, and scoreAt the place of each in it.
	scores  []byte
	scoreAt []int
}

// NewEncoder returns an encoder for these labels, by class.
func NewEncoder(labels []string) *Encoder {
	e := &Encoder{scores: []byte(`,"scores":{`)}
	for class, label := range labels {
		e.labels = append(e.labels, string(AppendString(nil, label)))
		if class > 0 {
			e.scores = append(e.scores, ',')
		}
		e.scores = append(e.scores, e.labels[class]+":"...)
		e.scoreAt = append(e.scoreAt, len(e.scores))
		e.scores = append(e.scores, zeroScore...)
	}
	e.scores = append(e.scores, '}')
	return e
}

// Append adds a result to b as a line of JSON.
func (e *Encoder) Append(b []byte, r *Result) []byte {
	b = append(b, `{"id":`...)
	b = AppendString(b, r.ID)
	if r.Class < 0 {
		b = append(b, `,"label":null,"reason":`...)
		b = AppendString(b, r.Reason)
	} else {
		b = append(b, `,"label":`...)
		b = append(b, e.labels[r.Class]...)
	}
	if r.IsMulti {
		b = e.appendClasses(b, r.Classes)
	}
	if r.Scores != nil {
		b = e.appendScores(b, r.Scores)
	}
	b = append(b, `,"snapshot":`...)
	b = strconv.AppendUint(b, r.Snapshot, 10)
	b = append(b, `,"by":"`...)
	b = append(b, r.By...)
	b = append(b, '"')
	if r.Why != nil {
		b = appendWhy(b, r.Why)
	}
	if r.Fields != nil {
		b = append(b, `,"fields":`...)
		b = appendObject(b, r.Fields)
	}
	return append(b, "}\n"...)
}

func (e *Encoder) appendClasses(b []byte, classes []int) []byte {
	b = append(b, `,"labels":[`...)
	for i, class := range classes {
		if i > 0 {
			b = append(b, ',')
		}
		b = append(b, e.labels[class]...)
	}
	return append(b, ']')
}

// appendScores writes the confidence, which is the highest score, and then each label's score.
func (e *Encoder) appendScores(b []byte, scores []float32) []byte {
	b = append(b, `,"confidence":`+zeroScore...)
	confidenceAt := len(b) - len(zeroScore)
	start := len(b)
	b = append(b, e.scores...)
	var confidence float32
	for class, score := range scores {
		putScore(b[start+e.scoreAt[class]:], score)
		if score > confidence {
			confidence = score
		}
	}
	putScore(b[confidenceAt:], confidence)
	return b
}

const zeroScore = "0.0000"

// putScore writes a probability over a zeroScore. It runs for every label of every result, so it avoids strconv.
func putScore(b []byte, score float32) {
	n := uint32(score*10000 + 0.5)
	digits := (*[len(zeroScore)]byte)(b)
	digits[0] = '0' + byte(n/10000%10)
	*(*[2]byte)(digits[2:]) = digitPairs[n/100%100]
	*(*[2]byte)(digits[4:]) = digitPairs[n%100]
}

var digitPairs = func() (table [100][2]byte) {
	for n := range byte(len(table)) {
		table[n] = [2]byte{'0' + n/10, '0' + n%10}
	}
	return table
}()

func appendWhy(b []byte, why []Reason) []byte {
	b = append(b, `,"why":[`...)
	for i, reason := range why {
		if i > 0 {
			b = append(b, ',')
		}
		b = append(b, `{"word":`...)
		b = AppendString(b, reason.Word)
		b = append(b, `,"weight":`...)
		b = strconv.AppendFloat(b, float64(reason.Weight), 'f', 2, 32)
		b = append(b, '}')
	}
	return append(b, ']')
}

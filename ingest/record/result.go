package record

import (
	"strconv"

	"github.com/tidwall/gjson"
)

// A Result is what goes out for one record.
type Result struct {
	ID       string
	Class    int // negative for no label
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
}

// NewEncoder returns an encoder for these labels, by class.
func NewEncoder(labels []string) *Encoder {
	e := &Encoder{}
	for _, label := range labels {
		e.labels = append(e.labels, string(AppendString(nil, label)))
	}
	return e
}

// Append adds a result to b as a line of JSON.
func (e *Encoder) Append(b []byte, r *Result) []byte {
	b = AppendString(append(b, `{"id":`...), r.ID)
	if r.Class < 0 {
		b = AppendString(append(b, `,"label":null,"reason":`...), r.Reason)
	} else {
		b = append(append(b, `,"label":`...), e.labels[r.Class]...)
	}
	if r.Scores != nil {
		top := r.Scores[0]
		for _, score := range r.Scores {
			top = max(top, score)
		}
		b = append(appendScore(append(b, `,"confidence":`...), top), `,"scores":{`...)
		for class, score := range r.Scores {
			b = append(appendScore(append(append(b, e.labels[class]...), ':'), score), ',')
		}
		b[len(b)-1] = '}'
	}
	b = strconv.AppendUint(append(b, `,"snapshot":`...), r.Snapshot, 10)
	b = append(append(append(b, `,"by":"`...), r.By...), '"')
	if r.Why != nil {
		var items []byte
		for _, reason := range r.Why {
			items = AppendString(append(appendComma(items), `{"word":`...), reason.Word)
			items = append(strconv.AppendFloat(append(items, `,"weight":`...), float64(reason.Weight), 'f', 2, 32), '}')
		}
		b = append(append(append(b, `,"why":[`...), items...), ']')
	}
	if r.Fields != nil {
		b = append(append(append(b, `,"fields":{`...), r.Fields...), '}')
	}
	return append(b, "}\n"...)
}

// appendScore writes a probability with four decimals.
func appendScore(b []byte, score float32) []byte {
	n := uint32(score*10000 + 0.5)
	return append(b, '0'+byte(n/10000%10), '.', '0'+byte(n/1000%10), '0'+byte(n/100%10), '0'+byte(n/10%10), '0'+byte(n%10))
}

// AppendString adds s to b as a JSON string. Invalid UTF-8 becomes U+FFFD.
func AppendString(b []byte, s string) []byte { return gjson.AppendJSONString(b, s) }

func appendComma(b []byte) []byte {
	if len(b) > 0 {
		b = append(b, ',')
	}
	return b
}

// AppendRecord adds a record to b as a line of JSON in the default shape.
func AppendRecord(b []byte, r *Record) []byte {
	var members []byte
	for _, field := range [][2]string{{"id", r.ID}, {"label", r.Label}, {"target", r.Target}, {"time", r.Time}} {
		if field[1] != "" {
			members = AppendString(append(AppendString(appendComma(members), field[0]), ':'), field[1])
		}
	}
	if r.Explain {
		members = append(appendComma(members), `"explain":true`...)
	}
	if r.IsNew {
		members = append(appendComma(members), `"new":true`...)
	}
	if r.Fields != nil {
		members = append(appendComma(members), `"fields":{`...)
		members = append(members, r.Fields...)
		members = append(members, '}')
	}
	if r.HasText {
		members = AppendString(append(appendComma(members), `"text":`...), r.Text)
	}
	return append(append(append(b, '{'), members...), "}\n"...)
}

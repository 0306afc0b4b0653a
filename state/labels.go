package state

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	bolt "go.etcd.io/bbolt"

	"labeltide/internal/verdict"
)

var labelsBucket = []byte("labels")

// A Label is a true label. Labels are kept apart from checkpoints, and outlive any model.
type Label struct {
	Text   string `cbor:"Text"`
	Target string `cbor:"Target"`
	Label  string `cbor:"Label"`
	Time   int64  `cbor:"Time"` // when it was given, in Unix nanoseconds
	// Verdict stands in for Label where the text has several labels, or none, or only some were judged.
	Verdict *Verdict `cbor:"Verdict,omitempty"`
	// First is when the text got its first label, if this one has replaced that.
	First int64 `cbor:"First,omitempty"`
	// Draws are the records with this text that are in the feed's random sample. They outlive a correction.
	Draws []Draw `cbor:"Draws,omitempty"`
}

// FirstTime is when the text got its first label.
func (l Label) FirstTime() int64 { return cmp.Or(l.First, l.Time) }

// A Verdict says which labels a text has.
type Verdict = verdict.Verdict[string]

// Judged returns a label's verdict, or else its name as one.
func (l Label) Judged() Verdict {
	if l.Verdict != nil {
		return *l.Verdict
	}
	return Verdict{Yes: []string{l.Label}}
}

// Names lists every label that it says yes or no to.
func (l Label) Names() []string {
	v := l.Judged()
	return slices.Concat(v.Yes, v.No)
}

// Equal reports whether two labels say the same of the same text, at the same time.
func (l Label) Equal(other Label) bool {
	return l.Text == other.Text && l.Target == other.Target && l.Time == other.Time && l.Judged().Equal(other.Judged()) &&
		l.First == other.First && slices.EqualFunc(l.Draws, other.Draws, Draw.equal)
}

// Renamed gives each name in a label its new one. An empty one deletes it. isKept is false if that leaves nothing that was said.
func (l Label) Renamed(rename func(string) string) (renamed Label, isKept bool) {
	l.Draws = slices.Clone(l.Draws)
	for i := range l.Draws {
		l.Draws[i] = l.Draws[i].Renamed(rename)
	}
	if l.Verdict == nil {
		l.Label = rename(l.Label)
		return l, l.Label != ""
	}
	l.Verdict = new(verdict.Map(*l.Verdict, func(old string) (string, bool) {
		name := rename(old)
		return name, name != ""
	}))
	return l, !l.Verdict.IsBlank()
}

func (l *Label) key() []byte {
	id := IdentifyText(l.Text, l.Target)
	return id[:]
}

// A TextID stands for a text and its target, without their words.
type TextID [16]byte

// IdentifyText is equal for texts that differ only in letter case and white space, which to a model are the same text too.
func IdentifyText(text, target string) TextID {
	folded := appendFolded(nil, target)
	folded = append(folded, 0)
	folded = appendFolded(folded, text)
	sum := sha256.Sum256(folded)
	return TextID(sum[:len(TextID{})])
}

// appendFolded adds a text's words in lower case, each followed by one space.
func appendFolded(folded []byte, text string) []byte {
	for word := range strings.FieldsSeq(text) {
		for word != "" {
			r, size := utf8.DecodeRuneInString(word)
			if r == utf8.RuneError {
				folded = append(folded, word[:size]...)
			} else {
				folded = utf8.AppendRune(folded, unicode.ToLower(unicode.ToUpper(r))) // σ and ς have one upper case.
			}
			word = word[size:]
		}
		folded = append(folded, ' ')
	}
	return folded
}

// rekeyLabels moves labels from the keys of format 1, which knew a text by its exact spelling.
func (f *Feed) rekeyLabels(tx *bolt.Tx) error {
	var labels []Label
	if err := f.eachLabel(tx, func(l Label) { labels = append(labels, l) }); err != nil || labels == nil {
		return err
	}
	if err := f.keepOnly(tx, labelsBucket, nil); err != nil {
		return err
	}
	if err := f.amendCensus(tx, func(h *holding) { h.Labels = 0 }); err != nil {
		return err
	}
	_, err := f.putLabels(tx, labels)
	return err
}

// PutLabels stores labels, and reports which are the first for their text and target. Of two, the later stays,
// or is laid over the earlier if it judges only some labels. Storing them again, as after a crash, reports the same.
func (f *Feed) PutLabels(labels []Label, with ...Change) (first []bool, err error) {
	store := func(tx *bolt.Tx) (err error) {
		first, err = f.putLabels(tx, labels)
		return err
	}
	err = f.Apply(append(with, store)...)
	return first, err
}

func (f *Feed) putLabels(tx *bolt.Tx, labels []Label) (first []bool, err error) {
	keys := make([][]byte, len(labels))
	order := make([]int, len(labels))
	for i := range labels {
		keys[i] = labels[i].key()
		order[i] = i
	}
	// bbolt splits a page only on commit, so many inserts in random order would take quadratic time.
	slices.SortStableFunc(order, func(a, b int) int { return slices.Compare(keys[a], keys[b]) })

	first = make([]bool, len(labels))
	bucket := f.bucket(tx, labelsBucket)
	added := 0
	for place, i := range order {
		var old Label
		label := labels[i]
		value := bucket.Get(keys[i])
		switch {
		case value == nil:
			first[i] = true
			added++
		case decode(keys[i], value, &old) == nil: // What is damaged is replaced.
			isRepeat := place > 0 && bytes.Equal(keys[order[place-1]], keys[i])
			first[i] = !isRepeat && old.FirstTime() == label.Time
			label = old.joinedBy(label)
		}
		if err := put(bucket, keys[i], &label); err != nil {
			return nil, err
		}
	}
	return first, f.amendCensus(tx, func(h *holding) { h.Labels += added })
}

// joinedBy returns what holds of a stored label's text, once another label has come for it.
func (l Label) joinedBy(other Label) Label {
	joined := other
	if l.Time > other.Time {
		joined = l
	} else if other.Verdict != nil {
		joined.Verdict = new(l.Judged().Then(*other.Verdict))
	}
	if first := min(l.FirstTime(), other.FirstTime()); first < joined.Time {
		joined.First = first
	}
	joined.Draws = withDraws(l.Draws, other.Draws)
	return joined
}

// Settled is a time, in Unix nanoseconds, up to which the stored labels are all that count. The label stream is not read
// again before it, since it may have only some of them.
func (f *Feed) Settled() Note[int64] { return Note[int64]{f, "settled"} }

// Settle returns the change that moves Settled on to a time.
func (f *Feed) Settle(upTo int64) Change {
	return f.Settled().Update(func(settled int64) int64 { return max(settled, upTo) })
}

// adoptLabels stores labels that come from elsewhere than the label stream.
func (f *Feed) adoptLabels(tx *bolt.Tx, labels []Label) error {
	if len(labels) == 0 {
		return nil
	}
	if _, err := f.putLabels(tx, labels); err != nil {
		return err
	}
	newest := slices.MaxFunc(labels, func(a, b Label) int { return cmp.Compare(a.Time, b.Time) })
	return f.Settle(newest.Time)(tx)
}

// Delete returns the change that deletes each label that matches.
func (f *Feed) Delete(matches func(Label) bool) Change {
	return f.rewriteLabels(func(l Label) (Label, bool) { return l, !matches(l) })
}

// RenameLabel returns the change that replaces each name that matches in the labels, or deletes it if the new one is empty.
func (f *Feed) RenameLabel(matches func(name string) bool, to string) Change {
	rename := func(name string) string {
		if matches(name) {
			return to
		}
		return name
	}
	return f.rewriteLabels(func(l Label) (Label, bool) { return l.Renamed(rename) })
}

// rewriteLabels returns the change that replaces or deletes each label. It writes only what differs.
func (f *Feed) rewriteLabels(rewrite func(Label) (l Label, isKept bool)) Change {
	return func(tx *bolt.Tx) error {
		changed := map[string]Label{} // by stored key, since a replaced file may still have those of format 1
		var deleted []string
		err := f.each(tx, labelsBucket, func(key, value []byte) error {
			var old Label
			if err := decode(key, value, &old); err != nil {
				return err
			}
			if l, isKept := rewrite(old); !isKept {
				deleted = append(deleted, string(key))
			} else if !l.Equal(old) {
				changed[string(key)] = l
			}
			return nil
		})
		err = errors.Join(err, f.amendCensus(tx, func(h *holding) { h.Labels -= len(deleted) }))
		bucket := f.bucket(tx, labelsBucket)
		for _, key := range deleted {
			err = errors.Join(err, bucket.Delete([]byte(key)))
		}
		for key, l := range changed {
			err = errors.Join(err, put(bucket, []byte(key), l))
		}
		return err
	}
}

// SetLabels returns the change that makes these the feed's labels. It writes only what differs.
func (f *Feed) SetLabels(labels []Label) Change {
	return func(tx *bolt.Tx) error {
		missing := map[TextID]Label{}
		for _, l := range labels {
			if id := IdentifyText(l.Text, l.Target); l.Time >= missing[id].Time {
				missing[id] = l
			}
		}
		keepWanted := f.rewriteLabels(func(l Label) (Label, bool) {
			id := IdentifyText(l.Text, l.Target)
			wanted, isWanted := missing[id]
			delete(missing, id)
			return wanted, isWanted
		})
		if err := keepWanted(tx); err != nil {
			return err
		}
		_, err := f.putLabels(tx, slices.Collect(maps.Values(missing)))
		return err
	}
}

// Labels returns the feed's labels, oldest first.
func (f *Feed) Labels() (labels []Label, err error) {
	err = f.view(func(tx *bolt.Tx) error { return f.eachLabel(tx, func(l Label) { labels = append(labels, l) }) })
	slices.SortStableFunc(labels, func(a, b Label) int { return cmp.Compare(a.Time, b.Time) })
	return labels, err
}

func (f *Feed) eachLabel(tx *bolt.Tx, do func(Label)) error {
	return f.each(tx, labelsBucket, func(key, value []byte) error {
		var label Label
		err := decode(key, value, &label)
		if err == nil {
			do(label)
		}
		return err
	})
}

// HasLabel reports whether a text has a true label.
func (f *Feed) HasLabel(text, target string) (bool, error) {
	_, has, err := f.LabelOf(text, target)
	return has, err
}

// LabelOf returns a text's true label, if it has one.
func (f *Feed) LabelOf(text, target string) (label Label, has bool, err error) {
	id := IdentifyText(text, target)
	labels, err := f.LabelsOf([]TextID{id})
	label, has = labels[id]
	return label, has, err
}

// LabelsOf returns the true labels of those of some texts that have one.
func (f *Feed) LabelsOf(texts []TextID) (map[TextID]Label, error) {
	labels := map[TextID]Label{}
	return labels, f.view(func(tx *bolt.Tx) error {
		bucket := f.bucket(tx, labelsBucket)
		for _, id := range texts {
			if bucket == nil || bucket.Get(id[:]) == nil {
				continue
			}
			var label Label
			if err := decode(id[:], bucket.Get(id[:]), &label); err != nil {
				return err
			}
			labels[id] = label
		}
		return nil
	})
}

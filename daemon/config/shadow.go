package config

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/fxamacker/cbor/v2"

	"labeltide/hub/llm"
)

const shadowKey = "shadow"

// modelKeys are the keys and tables that a shadow may have: those that shape a feed's answers, and not their form or their way.
var modelKeys = []string{
	"from", "method", "model", "labelled", "labelled_input", "seed_words", "descriptions", "seed", "frozen", "sentistream",
	"encoder", "bert", "llm", "prompt", "llm_share", "teacher_share", "step", "buffer", "epochs", "min_confidence",
	"min_precision", "allow_none",
}

func isModelKey(key string) bool {
	table, _, _ := strings.Cut(key, ".")
	return slices.Contains(modelKeys, table)
}

// noteShadowKeys tells each feed which keys its shadow's table has.
func (c *Config) noteShadowKeys(keys []key) {
	const depth = 3 // feeds.NAME.shadow
	for _, k := range keys {
		if len(k.path) <= depth || k.path[0] != "feeds" || !strings.EqualFold(k.path[2], shadowKey) {
			continue
		}
		feed := c.Feeds[k.path[1]]
		feed.ShadowKeys = append(feed.ShadowKeys, strings.ToLower(strings.Join(k.path[depth:], ".")))
	}
}

func (c *Config) checkShadow(check *checker, f *Feed) {
	if f.Shadow == nil || check.err != nil {
		return
	}
	check.that(c.NATS.Replicas == 0, shadowKey, "cannot run on a feed that daemons share: try the candidate as a second feed on the same input")
	check.that(len(f.ShadowKeys) > 0, shadowKey, "must have the settings in which the candidate differs")
	for _, key := range f.ShadowKeys {
		check.that(isModelKey(key), shadowKey+"."+key, "is not a setting of the model: a shadow may have %s", strings.Join(modelKeys, ", "))
	}
	if check.err != nil {
		return
	}
	candidate, err := f.Candidate()
	check.works(shadowKey+".from", err)
	if err == nil {
		own := checker{prefix: check.prefix + shadowKey + "."}
		candidate.check(&own)
		check.err = own.err
	}
}

// Check returns the first of a feed's own settings that is wrong.
func (f *Feed) Check() error {
	var check checker
	f.check(&check)
	return check.err
}

// WithoutShadow returns a copy that has none.
func (f *Feed) WithoutShadow() *Feed {
	copied := *f
	copied.Shadow = nil
	copied.ShadowKeys = nil
	return &copied
}

// Candidate returns the settings of a feed that has a shadow, with those of a new model file and then the shadow's laid over them.
func (f *Feed) Candidate() (*Feed, error) {
	candidate := f.WithoutShadow()
	if f.Shadow.From != "" && absolute(f.Shadow.From) != absolute(f.From) {
		candidate.BERT = BERT{} // The file has all of it, and must not write into the feed's map.
		if err := candidate.startFrom(f.Shadow.From); err != nil {
			return nil, err
		}
		if candidate.MultiLabel != f.MultiLabel {
			return nil, errors.New("the model file and the feed must agree on multi_label")
		}
	}
	own := f.Shadow.settings()
	for key, setting := range candidate.settings() {
		if f.shadowNames(key, setting) {
			setting.Set(own[key])
		}
	}
	return candidate, nil
}

// shadowNames reports whether the shadow's table has a setting. One that is a map may be written by its members.
func (f *Feed) shadowNames(key string, setting reflect.Value) bool {
	return slices.ContainsFunc(f.ShadowKeys, func(named string) bool {
		return named == key || setting.Kind() == reflect.Map && strings.HasPrefix(named, key+".")
	})
}

// A Change gives one setting another value. Both values are CBOR.
type Change struct {
	Key  string `cbor:"Key"`
	From []byte `cbor:"From"`
	To   []byte `cbor:"To"`
}

// Changes are those of a feed's model, in the order of their keys.
type Changes []Change

// Equal reports whether two lists make the same changes.
func (c Changes) Equal(other Changes) bool {
	return slices.EqualFunc(c, other, func(a, b Change) bool {
		return a.Key == b.Key && bytes.Equal(a.From, b.From) && bytes.Equal(a.To, b.To)
	})
}

// ChangesTo returns what turns the settings of a feed's model into another's.
func (f *Feed) ChangesTo(other *Feed) (changes Changes) {
	from := f.encodedModel()
	to := other.encodedModel()
	for _, key := range slices.Sorted(maps.Keys(from)) {
		if !bytes.Equal(from[key], to[key]) {
			changes = append(changes, Change{Key: key, From: from[key], To: to[key]})
		}
	}
	return changes
}

// DescribeChangesTo returns a line for each of those.
func (f *Feed) DescribeChangesTo(other *Feed) (lines []string) {
	from := f.Describe()
	to := other.Describe()
	for _, change := range f.ChangesTo(other) {
		lines = append(lines, DescribeChange(change.Key, from[change.Key], to[change.Key]))
	}
	return lines
}

// DescribeChange is how logs and screens write one.
func DescribeChange(key, from, to string) string {
	return fmt.Sprintf("%s: %.200q → %.200q", key, from, to)
}

// WithPromoted returns a copy of a feed as its config has it, with the changes that a promotion has made. Each holds for as long
// as the config has the value that it replaced. Whoever writes another there has the last word.
func (f *Feed) WithPromoted(changes Changes) *Feed {
	promoted := *f
	written := f.encodedModel()
	settings := promoted.settings()
	for _, change := range changes {
		if !bytes.Equal(written[change.Key], change.From) {
			continue
		}
		value := reflect.New(settings[change.Key].Type())
		if cbor.Unmarshal(change.To, value.Interface()) == nil {
			settings[change.Key].Set(value.Elem())
			promoted.Promoted = append(promoted.Promoted, change)
		}
	}
	return &promoted
}

var canonical, _ = cbor.CanonicalEncOptions().EncMode()

// encodedModel returns the settings of a feed's model by their keys. They do not depend on the folder that the daemon runs in.
func (f *Feed) encodedModel() map[string][]byte {
	copied := *f
	copied.From = absolute(f.From)
	copied.Prompt.Template = absolute(f.Prompt.Template)
	copied.Labelled = nil
	for _, path := range f.Labelled {
		copied.Labelled = append(copied.Labelled, absolute(path))
	}
	if !llm.IsURL(f.LLM) {
		copied.LLM = absolute(f.LLM)
	}
	copied.Encoder = f.absoluteEncoder()

	encoded := map[string][]byte{}
	for key, value := range copied.settings() {
		if isModelKey(key) {
			encoded[key], _ = canonical.Marshal(value.Interface()) // Settings are plain values.
		}
	}
	return encoded
}

func (f *Feed) absoluteEncoder() string {
	if _, err := os.Stat(f.Encoder); err != nil { // It is a name on the hub.
		return f.Encoder
	}
	return absolute(f.Encoder)
}

func absolute(path string) string {
	whole, err := filepath.Abs(path)
	if path == "" || err != nil {
		return path
	}
	return whole
}

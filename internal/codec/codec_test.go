package codec

import (
	"errors"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/fxamacker/cbor/v2"
)

type leaf struct {
	Text string `cbor:"Text"`
	New  int    `cbor:"New,omitempty"`
}

type base struct {
	Count int `cbor:"Count"`
}

type pair struct {
	_    struct{} `cbor:",toarray"`
	Key  uint64
	Leaf leaf
}

type tree struct {
	base
	Leaves  []*leaf         `cbor:"List"`
	ByName  map[string]leaf `cbor:"ByName"`
	Pair    pair            `cbor:"Pair"`
	Random  *rand.PCG       `cbor:"Random"`
	Numbers []float32       `cbor:"Numbers"`
	Scratch int             `cbor:"-"`
}

type object = map[string]any

func TestBothEncodingsLoad(t *testing.T) {
	want := tree{
		base: base{-3}, Leaves: []*leaf{{"bad \xff", 1}, nil}, ByName: map[string]leaf{"a": {Text: strings.Repeat("x", 70_000)}},
		Pair: pair{Key: 1 << 63}, Random: rand.NewPCG(1, 2), Numbers: []float32{-1, 0.1},
	}
	for _, options := range []cbor.EncOptions{{}, {String: cbor.StringToByteString, FieldName: cbor.FieldNameToByteString}} {
		mode, _ := options.EncMode()
		data, _ := mode.Marshal(want)
		var got tree
		if err := Unmarshal(data, &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%+v: the value differs, with the error %v", options, err)
		}
	}
}

func TestAMissingFieldIsNamed(t *testing.T) {
	for path, damage := range map[string]func(object){
		"":            func(o object) { o["Unknown"] = object{"a": []int{1}} },
		"Count":       func(o object) { delete(o, "Count") },
		"Numbers":     func(o object) { delete(o, "Numbers") },
		"List.Text":   func(o object) { o["List"] = []object{{"Text": ""}, {"text": ""}} },
		"ByName.Text": func(o object) { o["ByName"] = object{"a": nil} },
		"Pair.Text":   func(o object) { o["Pair"] = []any{1, object{"New": 1}} },
	} {
		stored := object{"Count": 1, "List": nil, "ByName": nil, "Pair": []any{1, object{"Text": ""}}, "Random": nil, "Numbers": nil}
		damage(stored)
		data, _ := cbor.Marshal(stored)
		err := Unmarshal(data, new(tree))
		missing, _ := errors.AsType[*MissingFieldError](err)
		if path == "" && err != nil || path != "" && (missing == nil || missing.Path != path) {
			t.Errorf("without %q: %v", path, err)
		}
	}
}

func TestCheckTags(t *testing.T) {
	if err := CheckTags(&tree{}); err != nil {
		t.Error(err)
	}
	type bare struct {
		Plain   int
		Unnamed int `cbor:",omitempty"`
	}
	err := CheckTags(map[int][]*bare{})
	if err == nil || !strings.Contains(err.Error(), "Plain") || !strings.Contains(err.Error(), "Unnamed") {
		t.Error(err)
	}
}

// Whatever loads has its required fields, and nothing panics.
func FuzzUnmarshal(f *testing.F) {
	whole, _ := cbor.Marshal(tree{Leaves: []*leaf{{}}, ByName: map[string]leaf{"a": {}}})
	f.Add(whole)
	f.Add([]byte("\xbf\x64List\x9f\xbf\x64Text\x7f\x61a\xff\xff\xff\xff")) // of indefinite lengths
	f.Fuzz(func(t *testing.T, data []byte) {
		if Unmarshal(data, new(tree)) == nil && !strings.Contains(string(data), "Numbers") {
			t.Errorf("%q was accepted", data)
		}
	})
}

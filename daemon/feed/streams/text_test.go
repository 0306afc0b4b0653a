package streams

import (
	"encoding/json"
	"testing"
	"unicode/utf8"
)

func TestWhereATextIs(t *testing.T) {
	const text = Text(`Call "Sam" on 5550100`)
	for data, want := range map[string]bool{
		` call  "sam" on 5550100 `:                           true,
		`{"a":[{"b":"Call \"Sam\" on 5550100"}]}`:            true,
		`{"b":"\u0043all \"Sam\" on 5550100"}`:               true,
		`{"data":"{\"b\":\"Call \\\"Sam\\\" on 5550100\"}"}`: true,
		`{"text": Call "Sam" on 5550100, "id": 1}`:           true,
		`Call "Sam" on 5550100 now`:                          false,
		`{"b":"Call \"Sam\" on 5550100 now"}`:                false,
		`{"b":"Call \"Sam\" on 555010"}`:                     false,
		`"`:                                                  false,
		``:                                                   false,
	} {
		if got := text.IsIn([]byte(data)); got != want {
			t.Errorf("%s: %v", data, got)
		}
	}
}

func FuzzATextIsFoundInItsOwnJSON(f *testing.F) {
	f.Add(`a "b" \ <c>`, "\"{")
	f.Fuzz(func(t *testing.T, text, other string) {
		data, err := json.Marshal(map[string]string{"a": other, "text": text})
		if err == nil && utf8.ValidString(text) && !Text(text).IsIn(data) {
			t.Errorf("%q is not found in %s", text, data)
		}
	})
}

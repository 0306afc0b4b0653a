package record

import (
	"encoding/json"
	"maps"
	"strings"
	"testing"
	"unicode/utf8"
)

func FuzzScannerAgreesWithTheStandardLibrary(f *testing.F) {
	for _, seed := range []string{
		``, `{}`, ` [ ] `, `{"a":1,}`, `[1,]`, `{1:2}`, `{"a" 1}`, `{"a":1}x`, `[1}`, `-`, `01`, `-0.5e+3`, `1.`, `1e`, `1e+-1`, `nul`, `truefalse`,
		`{"a":{"b":[true,false,null]}, "\u0061" : "again"}`, `{"text":"a \"long\" text! #with\nsome \\ escapes \/ \u00e9 and é in it"}`,
		`{"a":"\ud83d\ude00 \ud83d \ude00 \ud83d\u0041 \ud83d\ud83d\ude00 \u0000"}`, `"\x"`, `"\u12"`, `"\u+123"`, `"\u1_23"`, `"open`,
		"\"a text with a raw\ttab in the middle of it\"", "\"a text with \xff\xa2\xdc bytes beyond ASCII\"",
		strings.Repeat("[", mostDepth) + strings.Repeat("]", mostDepth), strings.Repeat("[", mostDepth+1) + strings.Repeat("]", mostDepth+1),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, raw string) {
		if got, want := IsJSON(raw), json.Valid([]byte(raw)); got != want {
			t.Fatalf("%q is valid: %v, want %v", raw, got, want)
		}
		var want map[string]json.RawMessage
		isObject := json.Unmarshal([]byte(raw), &want) == nil && want != nil
		var s scanner
		if s.scanObject(raw) != isObject {
			t.Fatalf("%q is an object: %v, want %v", raw, !isObject, isObject)
		}
		if !isObject || !utf8.ValidString(raw) {
			return
		}
		got := map[string]written{}
		for _, m := range s.members {
			got[m.name.text()] = m.value
		}
		isSame := func(got written, want json.RawMessage) bool {
			var text string
			isString := want[0] == '"' && json.Unmarshal(want, &text) == nil
			return got.raw == string(want) && (!isString || got.text() == text)
		}
		if !maps.EqualFunc(got, want, isSame) {
			t.Fatalf("%q has the members %v, want %s", raw, got, want)
		}
	})
}

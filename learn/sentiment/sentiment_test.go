package sentiment

import (
	"testing"

	"labeltide/learn/text"
)

func score(s string) Reading { return Score(s, text.Append(nil, s)) }

func TestEveryApostropheNegates(t *testing.T) {
	for _, format := range [][2]string{{"It isn", "t good"}, {"I don", "t recommend it"}, {"I can", "t recommend it"}} {
		want := score(format[0] + "'" + format[1])
		if want.Polarity > -1 {
			t.Errorf("%q: %+v, want negative", format, want)
		}
		for _, apostrophe := range []string{"’", "‘", "`", "´", "ʼ", "＇", ""} {
			s := format[0] + apostrophe + format[1]
			if got := score(s); got != want {
				t.Errorf("%q: %+v, want %+v", s, got, want)
			}
		}
	}
}

package show

import "testing"

func TestOnlyOneIsSingular(t *testing.T) {
	for number, want := range []string{"0 true labels", "1 true label", "2 true labels"} {
		if got := Counted(number, "true label"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

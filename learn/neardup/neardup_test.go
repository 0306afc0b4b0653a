package neardup_test

import (
	"fmt"
	"testing"

	"labeltide/learn/learntest"
	"labeltide/learn/neardup"
	"labeltide/learn/text"
)

func TestAdvertsCountOnceAmongOtherTexts(t *testing.T) {
	var index neardup.Index
	stream := learntest.NewStream(2, 1)
	newAdverts, mistaken := 0, 0
	for n := range 5000 {
		advert := fmt.Sprintf("Cheap watches for sale today only, call %d now and ask for seller%d", n, n%97)
		if !index.Again(text.Append(nil, advert), "") {
			newAdverts++
		}
		if index.Again(text.Append(nil, stream.Text(n%2)), "") {
			mistaken++
		}
	}
	if newAdverts > 10 || mistaken > 5 {
		t.Errorf("%d adverts were new, and %d other texts were not", newAdverts, mistaken)
	}
}

func TestWhatIsNoRepeat(t *testing.T) {
	const signature = ". Kind regards from the whole customer care team at Example Outdoor Supplies, open weekdays nine till five"
	for name, c := range map[string]struct{ first, second, target string }{
		"short texts":    {"great food", "awful food", ""},
		"another target": {"prices keep rising while wages stay flat", "prices keep rising while wages stay flat", "the mayor"},
		"a signature": {
			"Your tent left our warehouse early Monday morning inside two large green boxes" + signature,
			"Sadly those hiking boots sold out, though smaller sizes return late next spring" + signature, "",
		},
	} {
		var index neardup.Index
		if index.Again(text.Append(nil, c.first), "") || index.Again(text.Append(nil, c.second), c.target) {
			t.Errorf("%s made a repeat", name)
		}
	}
}

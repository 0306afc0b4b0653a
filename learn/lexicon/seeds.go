package lexicon

import "strings"

// Seeds returns the built-in seed words of a label, if it has any. They are table 5 of the SentiStream paper
// (Wu et al., 2023).
func Seeds(label string) []string {
	switch label {
	case "positive":
		return strings.Fields(`brilliant bliss excellent fantastic super masterpiece admire cool amuse love wonderful
			best great rejoice beautiful awesome fun`)
	case "negative":
		return strings.Fields(`terrible awful unwatchable bad disgust boring stupid bullshit abuse outrage rubbish
			worst awkward disappointing fraud`)
	}
	return nil
}

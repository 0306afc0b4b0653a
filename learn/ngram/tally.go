package ngram

import "math"

// A tally is how often a feature was observed with a class, and how often that was expected. Tallies are most of a feed's
// memory, so each count has 16 bits, and a tally fills one word of a Table. Such a word is moved, and never computed with.
//
// A count is stored as the float32 of count+tallyFloor, less the bits of tallyFloor and rounded to 11 bits of mantissa. That
// reaches 16 million, within 1 part in 4,096. It is enough because a step is summed in float32 first, and counts fade within
// some 300 steps.
const (
	tallyFloor     = 1.0 / (1 << 8)
	tallyFloorBits = (127 - 8) << 23
	droppedBits    = 23 - 11
)

func packTally(observed, expected float32) float32 {
	return math.Float32frombits(packCount(observed) | packCount(expected)<<16)
}

func unpackTally(word float32) (observed, expected float32) {
	both := math.Float32bits(word)
	return unpackCount(both & math.MaxUint16), unpackCount(both >> 16)
}

// packCount takes a count that is not negative.
func packCount(count float32) uint32 {
	const half = 1 << (droppedBits - 1)
	return min(math.MaxUint16, (math.Float32bits(count+tallyFloor)-tallyFloorBits+half)>>droppedBits)
}

func unpackCount(packed uint32) float32 {
	return math.Float32frombits(packed<<droppedBits+tallyFloorBits) - tallyFloor
}

// addToTallies adds scale times what a step has observed of a feature. shares are those of the classes in that step.
func addToTallies(tallies []float32, scale float32, fresh, shares []float32) {
	var texts float32
	for _, count := range fresh {
		texts += count
	}
	for class, tally := range tallies {
		observed, expected := unpackTally(tally)
		tallies[class] = packTally(observed+scale*fresh[class], expected+scale*texts*shares[class])
	}
}

func scaleTallies(tallies Table, factor float32) {
	for i, tally := range tallies {
		observed, expected := unpackTally(tally)
		tallies[i] = packTally(observed*factor, expected*factor)
	}
}

// packTallies takes rows of float32, each with all of the observed counts and then the expected ones.
func packTallies(plain Table, classes int) Table {
	tallies := make(Table, len(plain)/2)
	for row := range uint32(len(tallies) / classes) {
		counts := plain.row(row, 2*classes)
		for class := range classes {
			tallies.row(row, classes)[class] = packTally(counts[class], counts[classes+class])
		}
	}
	return tallies
}

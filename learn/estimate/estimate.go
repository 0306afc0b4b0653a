// Package estimate says what a random sample of true labels tells of a whole feed, with 95% intervals.
// README.md has the method.
package estimate

import "math"

// z is the 97.5th percentile of the normal distribution.
const z = 1.959964

// An Interval is an estimate, with bounds that hold the truth 95 times in 100, and the number of labels that it rests on.
type Interval struct {
	Value, Low, High float64
	Count            int
}

// Proportion estimates a share from the hits among so many random draws. With none, it is anywhere from 0 to 1.
func Proportion(hits, count int) Interval {
	if count == 0 {
		return Interval{High: 1}
	}
	return bounded(float64(hits)/float64(count), float64(count), 0, count)
}

// Difference estimates by how much one model's accuracy exceeds another's on the same texts, from -1 to 1. Of count texts, it
// alone was right on gained, and the other alone on lost. This is the interval of Bonett and Price, who add one text to each.
func Difference(gained, lost, count int) Interval {
	if count == 0 {
		return Interval{Low: -1, High: 1}
	}
	n := float64(count + 2)
	gain := float64(gained+1) / n
	loss := float64(lost+1) / n
	centre := gain - loss
	margin := z * math.Sqrt((gain+loss-centre*centre)/n)
	return Interval{
		Value: float64(gained-lost) / float64(count),
		Low:   max(-1, centre-margin),
		High:  min(1, centre+margin),
		Count: count,
	}
}

// bounded gives a share the interval of Agresti and Coull, who add about two hits and two misses. worth is the size of a plain
// sample that would tell as much. doubt is the variance of what no sample would reduce, as a multiple of one draw's.
func bounded(share, worth, doubt float64, count int) Interval {
	share = min(1, max(0, share))
	t := studentsT(min(worth, float64(count)))
	n := worth + t*t
	centre := (share*worth + t*t/2) / n
	margin := t * math.Sqrt(centre*(1-centre)*(1/n+doubt))
	return Interval{Value: share, Low: max(0, min(share, centre-margin)), High: min(1, max(share, centre+margin)), Count: count}
}

// studentsT is z as a small sample needs it: Student's t, to the first order in the sample's size.
func studentsT(size float64) float64 { return z + (z*z*z+z)/(4*max(1, size)) }

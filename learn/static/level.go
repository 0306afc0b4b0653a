package static

import (
	"math"
	"slices"

	"labeltide/kernels"
)

// level shrinks the few directions in which some centred vectors vary far more than in any other, as the output of a fine-tuned
// classifier does between its labels. A slight lean of every token in such a direction would drown the rest of a text.
func level(vectors [][]float32) {
	const (
		mostDirections = 32
		dominantShare  = 0.12 // of all variance
		levelledShare  = 0.02 // of that in the other directions
	)
	sample := everyNth(vectors, 1+len(vectors)/4000)
	for range min(mostDirections, len(sample[0])/16) {
		direction, along, total := mainDirection(sample)
		if along < dominantShare*total {
			return
		}
		keep := float32(math.Sqrt(float64(levelledShare * (total - along) / along)))
		for _, x := range vectors {
			kernels.AddScaled(x, (keep-1)*kernels.Dot(x, direction), direction)
		}
	}
}

func everyNth(vectors [][]float32, n int) (sample [][]float32) {
	for i := 0; i < len(vectors); i += n {
		sample = append(sample, vectors[i])
	}
	return sample
}

// mainDirection finds it by power iteration. It also returns the sum of squares along it, and that in all directions.
func mainDirection(vectors [][]float32) (direction []float32, along, total float32) {
	const rounds = 12
	next := slices.Clone(vectors[0])
	for range rounds {
		direction = next
		kernels.Scale(direction, 1/length(direction))
		next = make([]float32, len(direction))
		for _, x := range vectors {
			kernels.AddScaled(next, kernels.Dot(x, direction), x)
		}
	}
	for _, x := range vectors {
		total += kernels.Dot(x, x)
	}
	return direction, kernels.Dot(next, direction), total + 1e-20
}

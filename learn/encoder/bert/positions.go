package bert

import (
	"math"

	"labeltide/kernels"
)

// MPNet's bias is the same for all distances from this one on.
const biasReach = 128

// bucketByDistance has MPNet's bucket for each distance from a query to a key, from -biasReach on. Half of the buckets are for
// either side. Half of those are for one near distance each, and the others grow geometrically.
var bucketByDistance = func() (buckets []int32) {
	const side = distanceBuckets / 2
	const exact = side / 2
	for ahead := -biasReach; ahead <= biasReach; ahead++ {
		bucket := max(ahead, -ahead)
		if bucket >= exact {
			const rounding = 1e-9 // 16, 32 and 64 lie just on an edge.
			share := math.Log(float64(bucket)/exact) / math.Log(biasReach/exact)
			bucket = min(side-1, exact+int(share*(side-exact)+rounding))
		}
		if ahead > 0 {
			bucket += side
		}
		buckets = append(buckets, int32(bucket))
	}
	return buckets
}()

// rotaryTables have a row of turns for each position, as kernels' Rotate takes them.
type rotaryTables struct{ global, local kernels.Tensor }

func newRotaryTables(c *Config, device kernels.Device, s kernels.Stream) rotaryTables {
	table := func(isLocal bool) kernels.Tensor {
		t := device.NewTensor(c.Positions, c.Hidden/c.Heads)
		s.Write(t, turns(t.Rows, t.Cols, c.modern.theta(isLocal)))
		return t
	}
	tables := rotaryTables{global: table(false), local: table(true)}
	s.Wait()
	return tables
}

// turns rounds its angles as PyTorch does.
func turns(positions, headSize int, theta float64) []float32 {
	half := headSize / 2
	table := make([]float32, positions*headSize)
	for i := range half {
		frequency := 1 / float32(math.Pow(theta, float64(i)/float64(half)))
		for position := range positions {
			sin, cos := math.Sincos(float64(float32(position) * frequency))
			table[position*headSize+i] = float32(cos)
			table[position*headSize+half+i] = float32(sin)
		}
	}
	return table
}

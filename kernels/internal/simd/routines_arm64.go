package simd

// Available lists the routines that this processor runs, fastest first.
func Available() []Routines { return []Routines{neon{}, Reference{}} }

func prefetch([]float32, []uint32, int) {}

// neon has the products in assembly. Every arm64 processor runs it.
type neon struct{ Reference }

func (neon) Name() string { return "neon" }

// tileNEON computes four rows and 16 columns of c = init + a·b. Strides are in bytes.
//
//go:noescape
func tileNEON(c, init, a *[4]*float32, b *float32, column, aStep, bStride, depth int)

func (n neon) Product(c, init, a, b Matrix) {
	width := c.Cols &^ (LineWords - 1)
	var cs, inits, as [4]*float32
	for top := 0; width > 0 && top < c.Rows; top += len(cs) {
		for i := range cs {
			row := min(top+i, c.Rows-1) // The last tile repeats a row, to the same effect each time.
			cs[i] = c.At(row)
			inits[i] = init.At(row)
			as[i] = a.At(row)
		}
		for column := 0; column < width; column += LineWords {
			tileNEON(&cs, &inits, &as, b.At(0), column*f32, a.Step*f32, b.Stride*f32, a.Cols)
		}
	}
	if width < c.Cols {
		n.Reference.Product(c.ColRange(width, c.Cols), init.ColRange(width, c.Cols), a, b.ColRange(width, c.Cols))
	}
}

func (n neon) Tiles(job TileJob) {
	if job.Precision != F32 {
		n.Reference.Tiles(job)
		return
	}
	job.eachPanel(func(c, init Matrix, panel []float32) { n.Product(c, init, job.A, Dense(panel, job.A.Cols, LineWords)) })
}

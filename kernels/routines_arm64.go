package kernels

func available() []routines { return []routines{neon{}, reference{}} }

func prefetch([]float32, []uint32, int) {}

// neon has the products in assembly. Every arm64 processor runs it.
type neon struct{ reference }

func (neon) name() string { return "neon" }

// tileNEON computes four rows and 16 columns of c = init + a·b. Strides are in bytes.
//
//go:noescape
func tileNEON(c, init, a *[4]*float32, b *float32, column, aStep, bStride, depth int)

func (n neon) product(c, init, a, b matrix) {
	width := c.cols &^ (lineWords - 1)
	var cs, inits, as [4]*float32
	for top := 0; width > 0 && top < c.rows; top += len(cs) {
		for i := range cs {
			row := min(top+i, c.rows-1) // The last tile repeats a row, to the same effect each time.
			cs[i], inits[i], as[i] = c.at(row), init.at(row), a.at(row)
		}
		for column := 0; column < width; column += lineWords {
			tileNEON(&cs, &inits, &as, b.at(0), column*f32, a.step*f32, b.stride*f32, a.cols)
		}
	}
	if width < c.cols {
		n.reference.product(c.colRange(width, c.cols), init.colRange(width, c.cols), a, b.colRange(width, c.cols))
	}
}

func (n neon) tiles(job tileJob) {
	if job.precision != F32 {
		n.reference.tiles(job)
		return
	}
	job.eachPanel(func(c, init matrix, panel []float32) { n.product(c, init, job.a, dense(panel, job.a.cols, lineWords)) })
}

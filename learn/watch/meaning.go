package watch

import "labeltide/kernels"

// Meaning follows the embeddings of the texts that went to an encoder by chance. It sees a change of subject that is
// spread over too many words for their counts to show it.
type Meaning struct {
	Reference Sample `cbor:"Reference"`
	Window    Sample `cbor:"Window"`
}

const (
	meaningWindow = 150
	// Drift is a shift above this. Windows of one stream differ by less than 0.01.
	driftShift = 0.025
)

// compare closes the window if it is full, and returns its MMD as a share of the spread among the reference's texts.
// Encoders differ widely in that spread.
func (m *Meaning) compare() (shift float64) {
	switch {
	case m.Window.N < meaningWindow:
		return 0
	case len(m.Reference.Sum) != len(m.Window.Sum):
		m.Reference = m.Window
	default:
		shift = MMD(&m.Reference, &m.Window) / max(1e-3, 1-m.Reference.likeness())
		if m.Reference.N < referenceWindows*m.Window.N {
			kernels.AddScaled(m.Reference.Sum, 1, m.Window.Sum)
			m.Reference.N += m.Window.N
		}
	}
	m.Window = Sample{}
	return shift
}

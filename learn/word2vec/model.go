package word2vec

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"labeltide/kernels"
	"labeltide/learn/text"
)

// Config holds a model's settings.
type Config struct {
	Dim      int     // a multiple of 32 runs in assembly
	MaxWords int     // the vocabulary's bound
	MinCount int     // sightings before a word is admitted
	Window   int     // the most words on either side that count as context
	Sample   float64 // words more frequent than this share are thinned out
	Rate     float32 // constant, since the stream never ends
	Memory   float64 // counts halve after this many words, so that old words give way
}

// Defaults suit sentiment and topic alike: a wide window brings together words of the same mood, where a narrow one
// would bring together "good" and "bad".
var Defaults = Config{Dim: 32, MaxWords: 50_000, MinCount: 2, Window: 24, Sample: 3e-3, Rate: 0.05, Memory: 4e6}

// State is all that a checkpoint needs.
type State struct {
	Words      []text.Token `cbor:"Words"` // by id
	Counts     []float32    `cbor:"Counts"`
	In         []float32    `cbor:"In"` // (words, Dim)
	Out        []float32    `cbor:"Out"`
	Candidates candidates   `cbor:"Candidates"`
}

// A Model is CBOW with negative sampling.
type Model struct {
	Config
	State State

	index index

	// Reused between calls.
	ids, kept, noise []int32
	ends             []int
	reach            []uint8
	keepBelow        []uint32
}

// New returns a model that knows no word.
func New(config Config) *Model {
	m := &Model{Config: config, State: State{
		Words: []text.Token{0}, Counts: []float32{0},
		In: make([]float32, config.Dim), Out: make([]float32, config.Dim),
		Candidates: make(candidates, 1<<candidateBits),
	}}
	m.Restored()
	return m
}

// Restored is called after State was replaced.
func (m *Model) Restored() { m.index = newIndex(m.State.Words) }

// Passes is the number that suits so many texts: many while a few texts are all that the model has. A vocabulary that has seen
// plenty gains nothing from hearing the same texts again and again.
func (m *Model) Passes(texts int) int {
	const most, few = 20, 2000
	return max(1, most*few/max(few, texts, m.Len()))
}

// Len is the size of the vocabulary.
func (m *Model) Len() int { return len(m.State.Words) - 1 }

// Admit adds a word to the vocabulary, if there is room, and returns its id.
func (m *Model) Admit(word text.Token) int32 {
	if id := m.index.ID(word); id != Unknown || m.Len() >= m.MaxWords {
		return id
	}
	s := &m.State
	id := m.index.add(word.Word())
	s.Words = m.index.words
	s.Counts = append(s.Counts, 0)
	rng := rand.NewPCG(uint64(word.Word()), 0)
	for range m.Dim {
		s.In = append(s.In, float32(int32(rng.Uint64()))/(1<<32)/float32(m.Dim))
		s.Out = append(s.Out, 0)
	}
	return id
}

// Train counts the words of docs, admits new ones, and passes over the docs some number of times.
// Words for which pinned is true are never evicted.
func (m *Model) Train(docs []text.Doc, passes int, pinned func(text.Token) bool, rng *rand.PCG) {
	m.makeRoom(pinned)
	m.count(docs)
	if len(m.ids) == 0 {
		return
	}
	m.prepareSampling(rng)
	pass := kernels.CBOW{In: m.State.In, Out: m.State.Out, Dim: m.Dim, Rate: m.Rate}
	for range passes {
		from := 0
		for _, to := range m.ends {
			m.trainText(&pass, m.ids[from:to], rng)
			from = to
		}
	}
}

func (m *Model) count(docs []text.Doc) {
	s := &m.State
	m.ids = m.ids[:0]
	m.ends = m.ends[:0]
	for _, doc := range docs {
		for _, token := range doc {
			if token.Is(text.Stop) {
				continue
			}
			id := m.index.ID(token)
			if id == Unknown && s.Candidates.sighted(token.Word()) >= m.MinCount {
				id = m.Admit(token)
			}
			if id != Unknown {
				s.Counts[id]++
				m.ids = append(m.ids, id)
			}
		}
		m.ends = append(m.ends, len(m.ids))
	}
	decay := float32(math.Exp2(-float64(len(m.ids)) / m.Memory))
	for id, count := range s.Counts {
		if count > 1e-6 { // Any smaller, and it would end as a slow subnormal number.
			s.Counts[id] *= decay
		}
	}
}

// piece is the most words that are trained on in one call.
const piece = 1024

// prepareSampling works out how likely each word is to be kept, and draws a pool of noise words, each in proportion
// to its count to the power of 3/4. Texts then take their noise from a random place in the pool.
func (m *Model) prepareSampling(rng *rand.PCG) {
	var total, noiseTotal float64
	for _, count := range m.State.Counts {
		root := math.Sqrt(float64(count))
		total += float64(count)
		noiseTotal += root * math.Sqrt(root)
	}
	size := min(1<<18, kernels.Negatives*(len(m.ids)+min(piece, len(m.ids))))
	m.noise = m.noise[:0]
	m.keepBelow = m.keepBelow[:0]
	due := float64(rng.Uint64()>>11) / (1 << 53)
	for id, count := range m.State.Counts {
		root := math.Sqrt(float64(count))
		for due += root * math.Sqrt(root) / noiseTotal * float64(size+1); due >= 1; due-- {
			m.noise = append(m.noise, int32(id))
		}
		keep := 1.0
		if rarity := m.Sample * total / float64(count); rarity < 1 {
			keep = min(1, math.Sqrt(rarity)+rarity)
		}
		m.keepBelow = append(m.keepBelow, uint32(keep*math.MaxUint32))
	}
	for i := range m.noise {
		j := below(uint32(rng.Uint64()), i+1)
		m.noise[i], m.noise[j] = m.noise[j], m.noise[i]
	}
}

// below maps random bits to [0, n).
func below(random uint32, n int) int { return int(uint64(random) * uint64(n) >> 32) }

func (m *Model) trainText(pass *kernels.CBOW, ids []int32, rng *rand.PCG) {
	if m.kept == nil {
		m.kept = make([]int32, piece)
		m.reach = make([]uint8, piece)
	}
	for ids := range slices.Chunk(ids, piece) {
		n := 0
		for _, id := range ids {
			random := rng.Uint64()
			m.kept[n] = id
			m.reach[n] = uint8(1 + below(uint32(random>>32), m.Window))
			if uint32(random) <= m.keepBelow[id] {
				n++
			}
		}
		pass.Train(m.kept[:n], m.reach, m.noise[below(uint32(rng.Uint64()), len(m.noise)-n*kernels.Negatives+1):])
	}
}

// makeRoom evicts the rarest tenth of a vocabulary that is nearly full.
func (m *Model) makeRoom(pinned func(text.Token) bool) {
	if m.Len() < m.MaxWords-m.MaxWords/50 {
		return
	}
	s := &m.State
	var rarest []int
	for id := 1; id < len(s.Words); id++ {
		if !pinned(s.Words[id]) {
			rarest = append(rarest, id)
		}
	}
	slices.SortStableFunc(rarest, func(a, b int) int { return cmp.Compare(s.Counts[a], s.Counts[b]) })
	evicted := make([]bool, len(s.Words))
	for _, id := range rarest[:min(len(rarest), m.MaxWords/10+1)] {
		evicted[id] = true
	}
	var words []text.Token // a new slice, since snapshots share the old one
	for id, word := range s.Words {
		if to := len(words); !evicted[id] {
			words = append(words, word)
			s.Counts[to] = s.Counts[id]
			copy(s.In[to*m.Dim:], s.In[id*m.Dim:][:m.Dim])
			copy(s.Out[to*m.Dim:], s.Out[id*m.Dim:][:m.Dim])
		}
	}
	n := len(words)
	s.Words = words
	s.Counts = s.Counts[:n]
	s.In = s.In[:n*m.Dim]
	s.Out = s.Out[:n*m.Dim]
	m.Restored()
}

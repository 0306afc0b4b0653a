package method

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"sync"

	"labeltide/kernels"
	"labeltide/learn"
	"labeltide/learn/ngram"
	"labeltide/learn/text"
)

// auto serves an n-gram student with two sets of weights. The anchor comes from true labels and a prior, and the
// other set is self-trained on what the anchor, itself and a panel of costlier voters make of the stream.
type auto struct {
	labels     []string
	wordless   []string // the labels that have no prior
	space      ngram.Space
	extractors *sync.Pool
	extractor  ngram.Extractor
	usual      blend // where no true label says otherwise
	panel      *panel
	tutor      *tutor   // or nil
	advisor    *advisor // or nil
	unaided    bool     // only teachers and true labels say what the labels mean
	truth      truth
	counts     *ngram.Counts
	lessons    ngram.Lessons
	trusted    *ngram.Counts // an earlier copy, which the guard can go back to
	state      autoState
}

type autoState struct {
	Random   *rand.PCG `cbor:"Random"`
	Offered  uint64    `cbor:"Offered"`
	Accepted uint64    `cbor:"Accepted"`
	Steps    int       `cbor:"Steps"`
	Fitted   blend     `cbor:"Fitted"`   // on the true labels
	Familiar float32   `cbor:"Familiar"` // from 1 while the stream is like the labelled texts, to 0
	Tide     tide      `cbor:"Tide"`
	Words    []spelled `cbor:"Words"`
}

var autoTraits = Traits{TakesTeachers: true, Adapts: true, KnowsNeutral: true}

func newAuto(settings Settings, env Env) (learn.Method, error) {
	k := len(settings.Labels)
	a := &auto{labels: settings.Labels, wordless: settings.untaught(autoTraits, nil), space: ngram.NewSpace(k), panel: newPanel(settings, env.Device)}
	a.extractor.Space = a.space
	a.extractors = newExtractors(a.space)
	a.usual = blend{Anchor: 1, Self: 10, Bias: make([]float32, k), Sharpness: 0.7}

	a.truth.prior, a.truth.sizes = settings.prior(), make([]int, k)
	if neutral := settings.classOf("neutral"); neutral >= 0 && settings.isSentiment() {
		a.usual.Bias[neutral] = 0.4 // It wins where no word leans far either way.
	}
	if settings.Encoder != "" {
		a.tutor = newTutor(settings, env)
	}
	if settings.LLM != "" {
		alone := settings
		alone.LLM, alone.Encoder = "", ""
		a.advisor, a.unaided = newAdvisor(settings, env), alone.untaught(autoTraits, nil) != nil
	}
	a.state = autoState{Random: rand.NewPCG(settings.Seed, 1), Familiar: 1}
	a.truth.Anchor = ngram.Fit(a.truth.prior, nil, nil)
	a.truth.index()
	a.goBackTo(ngram.NewCounts(a.space))
	return a, nil
}

// reliance is how far the true labels speak for the stream as it is now.
func (a *auto) reliance() float32 { return a.state.Familiar * a.truth.enough(20) }

func (a *auto) blend() blend {
	const (
		modesty     = 0.85 // A stream is always a little harder than the texts that were labelled before it.
		swellWeight = 0.45 // Bayes' rule would say 1, but the mix is only estimated from the answers.
	)
	// In a new domain the self-trained weights count for more, but only where they have proved themselves in the old one.
	abroad := a.usual
	abroad.Self -= a.truth.enough(100) * max(0, abroad.Self-3*a.state.Fitted.Self)
	b := abroad.toward(&a.state.Fitted, a.reliance())
	b.Sharpness *= modesty
	for class := range b.Bias {
		b.Bias[class] += swellWeight * float32(math.Log(float64(a.state.Tide.swell(class)))) / b.Sharpness
		if a.isBlank(class) {
			b.Bias[class] = -6
		}
	}
	return b
}

// isBlank reports whether nothing says what a class means.
func (a *auto) isBlank(class int) bool {
	return slices.Contains(a.wordless, a.labels[class]) && a.truth.sizes[class] == 0
}

func (a *auto) Model() learn.Model {
	s := &student{
		space: a.space, anchor: a.truth.Anchor.Weights, self: a.counts.Share(), lessons: a.lessons.Share(), blend: a.blend(),
		unadapted: a.usual.toward(&a.state.Fitted, a.truth.enough(20)), known: a.truth.known, extractors: a.extractors,
	}
	if a.tutor != nil {
		s.tutor, s.teachers = a.tutor.view(a.reliance()), append(s.teachers, a.tutor.teacher)
	}
	if a.advisor != nil {
		s.advisor, s.teachers = a.advice(), append(s.teachers, a.advisor.teacher)
	}
	return s
}

func (a *auto) Teach(examples []learn.Example) {
	var fresh []*taught
	keys := make([]uint64, len(examples))
	for i, e := range examples {
		doc := text.Append(nil, e.Whole())
		if keys[i] = doc.Key(); len(doc) > 0 {
			example := ngram.Example{Features: a.extractor.Extract(doc).Clone(), Class: e.Class}
			fresh = append(fresh, &taught{example, keys[i], a.state.Offered})
		}
	}
	if a.panel.teach(examples); a.tutor != nil {
		a.tutor.teach(examples, keys)
	}
	if a.truth.add(fresh, a.state.Fitted.Bias, rand.New(a.state.Random)); a.truth.Unfitted == 0 {
		a.refit(a.truth.held(), 30)
	}
}

// refit fits the blends to true labels, and returns them as trials.
func (a *auto) refit(held []*taught, steps int) []trial {
	trials := trialsOf(held, a.counts.Weights)
	if a.state.Fitted.fit(trials, a.truth.mix(), &a.usual, 0.3, steps); a.tutor != nil {
		a.tutor.refit(held, trials, &a.state.Fitted, a.truth.mix(), steps)
	}
	return trials
}

func (a *auto) NextStep() learn.StepLimits { return growingStep(a.state.Offered) }

// Counts fade by fadeBy every fadeSteps steps, which halves them in 200,000 records.
const fadeSteps, fadeBy = 50, 0.84

func (a *auto) Step(records []learn.Prediction) []learn.Event {
	s := &a.state
	s.Steps, s.Offered = s.Steps+1, s.Offered+uint64(len(records))
	s.Tide.observe(records, s.Offered)
	guesses := a.guess(records)
	mix := a.expectedMix()
	align(guesses, mix)
	a.panel.learn(guesses)
	if a.counts.Learn(guesses, a.truth.Anchor, mix); s.Steps%fadeSteps == 0 {
		a.counts.Fade(fadeBy, mix)
	}

	a.learnFromTeachers(records, guesses, mix)

	held := a.truth.held()
	a.familiarise(held, guesses)
	var trials []trial
	if len(held) > 0 && (s.Steps < 30 || s.Steps%4 == 0) {
		trials = a.refit(held, 6)
	}
	a.noteWords(records)
	return a.guard(records, guesses, held[:len(trials)], trials)
}

// guess gives each record a soft pseudo-label. The self-trained weights have less say than they have in an answer, or
// they would drown out the anchor and wander off, and less still where the anchor is at home.
func (a *auto) guess(records []learn.Prediction) []ngram.Guess {
	k, teacher, advice := len(a.labels), a.blend(), a.advice()
	teacher.Self *= 0.45 - 0.3*a.reliance()
	clear(teacher.Bias)
	guesses, probs := make([]ngram.Guess, len(records)), make([]float32, len(records)*k)
	rows := make([]uint32, 0, 2*tokensOf(records))
	for i := range records {
		p, g := &records[i], &guesses[i]
		f := a.extractor.Extract(p.Doc)
		rows = append(rows, f.Rows...)
		// Sharp labels teach more. A long text's are the sharper already.
		sharpness := float32(4 / math.Cbrt(float64(len(f.Rows)+1)/30))
		*g = ngram.Guess{
			Features: ngram.Features{Rows: rows[len(rows)-len(f.Rows):], Content: f.Content}, Probs: probs[i*k:][:k],
			ByAnchor: sharpness * teacher.Anchor, BySelf: sharpness * teacher.Self,
		}
		teacher.logits(g.Probs, p.Vote(0), p.Vote(1))
		if kernels.Scale(g.Probs, sharpness); advice.isTaught(p) {
			addLogs(g.Probs, 2, p.Scores)
		}
	}
	a.panel.vote(records, guesses)
	for _, g := range guesses {
		if kernels.Softmax(g.Probs); learn.Lead(g.Probs) > sure {
			a.state.Accepted++
		}
	}
	return guesses
}

func tokensOf(records []learn.Prediction) (n int) {
	for i := range records {
		n += len(records[i].Doc)
	}
	return n
}

// expectedMix is the mix of the true labels where they apply, and otherwise the LLM's or an even one, moved by any surge.
func (a *auto) expectedMix() []float32 {
	mix, reliance := a.truth.mix(), a.reliance()
	sum, heard := float32(0), []float32(nil)
	if a.unaided && a.knowledge() < 1 {
		heard = a.advisor.mix(a.advice())
	}
	for c := range mix {
		if heard == nil {
			mix[c] = reliance*mix[c] + (1-reliance)/float32(len(mix))
		} else {
			mix[c] = reliance*mix[c] + (1-reliance)*heard[c]
		}
		mix[c] *= a.state.Tide.swell(c)
		if a.isBlank(c) {
			mix[c] = 1e-4
		}
		sum += mix[c]
	}
	kernels.Scale(mix, 1/sum)
	return mix
}

// align rescales pseudo-labels until they have a mix, which keeps one class from feeding on itself. Only the order of
// texts within the step is learned from them. Answers are never aligned, so a real surge shows in full.
func align(guesses []ngram.Guess, mix []float32) {
	factors := make([]float32, len(mix))
	for range 8 {
		clear(factors)
		for _, g := range guesses {
			for c, p := range g.Probs {
				factors[c] += p
			}
		}
		for c := range factors {
			factors[c] = mix[c] * float32(len(guesses)) / (factors[c] + 1e-3)
		}
		for _, g := range guesses {
			var sum float32
			for c := range g.Probs {
				g.Probs[c] = (g.Probs[c] + 1e-9) * factors[c]
				sum += g.Probs[c]
			}
			for c := range g.Probs {
				g.Probs[c] /= sum
			}
		}
	}
}

// familiarise compares how much of the stream's features the anchor has seen with how much of a labelled text's it has
// seen elsewhere.
func (a *auto) familiarise(held []*taught, guesses []ngram.Guess) {
	const sample = 200
	var theirs, ours float32
	held, guesses = held[:min(sample, len(held))], guesses[:min(sample, len(guesses))]
	for _, e := range held {
		theirs += a.truth.Anchor.Coverage(e.Features, 1) / float32(len(held))
	}
	for _, g := range guesses {
		ours += a.truth.Anchor.Coverage(g.Features, 0) / float32(len(guesses))
	}
	if theirs > 0 {
		const foreign, familiar = 0.73, 0.98 // Restaurant reviews know 0.77 as much of film reviews as of their own.
		a.state.Familiar += (min(1, max(0, (ours/theirs-foreign)/(familiar-foreign))) - a.state.Familiar) / 2
	}
}

func (a *auto) Stats() learn.Stats {
	stats, b := a.panel.stats(), a.blend()
	stats.Offered, stats.Accepted, stats.Buffers["true"] = a.state.Offered, a.state.Accepted, len(a.truth.Examples)
	stats.Weights["anchor"], stats.Weights["self-trained"] = b.Anchor, b.Self
	if advice := a.advice(); advice != nil {
		stats.Weights[learn.ByLLM] = advice.weight
	}
	stats.Thresholds = slices.Repeat([]float32{sure}, len(a.labels))
	stats.Words = a.listWords(stats.Words)
	return stats
}

func (a *auto) Save() map[string]any {
	parts := a.panel.save()
	parts["auto"], parts["truth"], parts["counts"], parts["trusted"] = &a.state, &a.truth, a.counts, a.trusted
	if a.tutor != nil {
		parts["tutor"] = &a.tutor.state
	}
	if a.advisor != nil {
		parts["advisor"] = &a.advisor.state
	}
	parts["lessons"] = &a.lessons
	return parts
}

func (a *auto) Load(decode func(string, any) error) error {
	a.state, a.truth = autoState{Random: a.state.Random}, truth{prior: a.truth.prior, sizes: a.truth.sizes}
	a.counts, a.trusted, a.lessons = new(ngram.Counts), new(ngram.Counts), ngram.Lessons{}
	err := errors.Join(a.panel.load(decode), decode("lessons", &a.lessons),
		decode("auto", &a.state), decode("truth", &a.truth), decode("counts", a.counts), decode("trusted", a.trusted))
	if a.truth.index(); a.tutor != nil {
		a.tutor.state = tutorState{}
		err = errors.Join(err, decode("tutor", &a.tutor.state))
	}
	if a.advisor != nil {
		a.advisor.state.Heard = nil
		err = errors.Join(err, decode("advisor", &a.advisor.state))
	}
	return err
}

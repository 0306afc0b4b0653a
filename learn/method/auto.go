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
)

// auto serves an n-gram student with two sets of weights. The anchor comes from true labels and a prior, and the
// other set is self-trained on what the anchor, itself and a panel of costlier voters make of the stream.
type auto struct {
	Identity
	labels     []string
	prior      *ngram.Prior // of the settings
	standing   *standing
	words      []learn.Word // for Stats, or nil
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

	Background []kept `cbor:"Background,omitempty"` // what a newcomer's true labels are contrasted with
	Contrasted int    `cbor:"Contrasted,omitempty"` // how many of those there were when the anchor was last trained
}

var autoTraits = Traits{TakesTeachers: true, Adapts: true, KnowsNeutral: true}

func newAuto(settings Settings, env Env) (learn.Method, error) {
	k := len(settings.Labels)
	a := &auto{Identity: settings.Identity, labels: settings.Labels, prior: settings.prior(), space: ngram.NewSpace(k)}
	a.standing = newStanding(settings.worded(true), settings.hasPretrained())
	a.panel = newPanel(settings, env.Device, a.standing)
	a.extractor.Space = a.space
	a.extractors = newExtractors(a.space)
	a.usual = blend{Anchor: 1, Self: 10, Bias: make([]float32, k), Sharpness: 0.7}

	a.truth.prior, a.truth.sizes = a.prior, make([]int, k)
	if neutral := settings.classOf("neutral"); neutral >= 0 && settings.isSentiment() {
		a.usual.Bias[neutral] = 0.4 // It wins where no word leans far either way.
	}
	if settings.Encoder != "" {
		a.tutor = newTutor(settings, env, a.standing)
	}
	if settings.LLM != "" {
		alone := settings
		alone.LLM, alone.Encoder = "", ""
		a.advisor, a.unaided = newAdvisor(settings, env), alone.untaught(autoTraits, nil) != nil
	}
	a.state = autoState{Random: rand.NewPCG(settings.Seed, 1), Familiar: 1}
	a.truth.Anchor = ngram.Fit(a.truth.prior, nil, ngram.Contrast{}, nil)
	a.truth.index()
	a.goBackTo(ngram.NewCounts(a.space))
	return a, nil
}

// reliance is how far the true labels speak for the stream as it is now.
func (a *auto) reliance() float32 { return a.state.Familiar * a.enough(20) }

// enough rises from 0 toward 1 with the true labels of established classes, and is a half at this many.
func (a *auto) enough(half int) float32 {
	_, examples := a.truth.established(a.standing.newcomers())
	return float32(examples) / float32(examples+half)
}

func (a *auto) held() []*taught { return a.truth.held(a.standing.newcomers()) }

func (a *auto) trueMix() []float32 { return a.truth.mix(a.standing.newcomers()) }

func (a *auto) blend() blend {
	const (
		modesty     = 0.85 // A stream is always a little harder than the texts that were labelled before it.
		swellWeight = 0.45 // Bayes' rule would say 1, but the mix is only estimated from the answers.
	)
	// In a new domain the self-trained weights count for more, but only where they have proved themselves in the old one.
	abroad := a.usual
	abroad.Self -= a.enough(100) * max(0, abroad.Self-3*a.state.Fitted.Self)
	b := abroad.toward(&a.state.Fitted, a.reliance())
	b.Sharpness *= modesty
	for class, isNew := range a.standing.newcomers() {
		if !isNew { // A newcomer has no usual share yet, so it would seem to surge.
			b.Bias[class] += swellWeight * float32(math.Log(float64(a.state.Tide.swell(class)))) / b.Sharpness
		}
		if a.standing.isBlank(class) {
			b.Bias[class] = -6
		}
	}
	return b
}

func (a *auto) Model() learn.Model {
	s := &student{
		space: a.space, anchor: a.truth.Anchor.View(), self: a.counts.Share(), lessons: a.lessons.Share(), blend: a.blend(),
		unadapted: a.usual.toward(&a.state.Fitted, a.enough(20)), known: a.truth.known, damping: a.standing.damping(), extractors: a.extractors,
	}
	if a.tutor != nil {
		s.tutor, s.teachers = a.tutor.view(a.reliance()), append(s.teachers, a.tutor.teacher)
	}
	if a.advisor != nil {
		s.advisor, s.teachers = a.advice(), append(s.teachers, a.advisor.teacher)
	}
	return s
}

// refit fits the blends to true labels, and returns them as trials.
func (a *auto) refit(held []*taught, steps int) []trial {
	trials := trialsOf(held, a.counts.Weights)
	if a.state.Fitted.fit(trials, a.trueMix(), &a.usual, 0.3, steps); a.tutor != nil {
		a.tutor.refit(held, trials, &a.state.Fitted, a.trueMix(), steps)
	}
	return trials
}

func (a *auto) NextStep() learn.StepLimits { return growingStep(a.state.Offered) }

// Counts fade by fadeBy every fadeSteps steps, which halves them in 200,000 records.
const fadeSteps, fadeBy = 50, 0.84

func (a *auto) Step(records []learn.Prediction) []learn.Event {
	s := &a.state
	s.Steps, s.Offered = s.Steps+1, s.Offered+uint64(len(records))
	a.words = nil
	a.truth.Anchor.Merge()
	a.standing.observe(len(records))
	s.Tide.observe(records, s.Offered)
	guesses := a.guess(records)
	mix := a.expectedMix(records)
	align(guesses, mix)
	a.panel.learn(guesses)
	smoothing := a.expectedMix(nil)
	a.counts.Learn(guesses, a.truth.Anchor.Weights, smoothing)
	if s.Steps%fadeSteps == 0 {
		a.counts.Fade(fadeBy, smoothing)
	}

	a.learnFromTeachers(records, guesses, mix)
	a.noteBackground(records)
	a.catchUp()

	held := a.held()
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
	damping := a.standing.damping()
	for _, g := range guesses {
		kernels.Softmax(g.Probs)
		damping.Apply(g.Probs)
		if learn.Lead(g.Probs) > sure {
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
// A newcomer has room to grow beyond its share of some records. Without any it has an equal share.
func (a *auto) expectedMix(records []learn.Prediction) []float32 {
	const least, room = 1e-4, 2
	mix, reliance, newcomers := a.trueMix(), a.reliance(), a.standing.newcomers()
	even := 1 / float32(len(mix))
	otherwise := slices.Repeat([]float32{even}, len(mix))
	if a.unaided && a.knowledge() < 1 {
		otherwise = a.advisor.mix(a.advice())
	}
	var established, taken float32
	for c := range mix {
		switch {
		case newcomers[c] && records == nil:
			mix[c] = even
		case newcomers[c]:
			mix[c] = min(even, max(least, room*provenShare(records, c)))
		case a.standing.isBlank(c):
			mix[c] = least
		default:
			mix[c] = (reliance*mix[c] + (1-reliance)*otherwise[c]) * a.state.Tide.swell(c)
		}
		if newcomers[c] {
			taken += mix[c]
		} else {
			established += mix[c]
		}
	}
	for c := range mix {
		if !newcomers[c] {
			mix[c] *= (1 - taken) / established
		}
	}
	return mix
}

// provenShare is the share of records that were given a class with the anchor's or a teacher's consent. The self-trained
// weights cannot raise it, so a newcomer does not feed on itself.
func provenShare(records []learn.Prediction, class int) float32 {
	given := 0
	for i := range records {
		p := &records[i]
		if p.Class != class {
			continue
		}
		anchors, _ := learn.Top(p.Vote(0))
		if anchors == class || len(p.Embedding)+len(p.Advice) > 0 {
			given++
		}
	}
	return float32(given) / float32(len(records))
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
	if a.words == nil {
		a.words = a.listWords(a.panel.listWords())
	}
	stats.Words = a.words
	return stats
}

func (a *auto) Save() map[string]any {
	a.truth.Anchor.Merge()
	parts := a.panel.save()
	parts[standingPart] = a.standing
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
	if err != nil {
		return err
	}
	a.words = nil
	a.truth.index()
	err = a.standing.load(decode, a.truth.sizes, a.state.Offered)
	a.applyKeptSeeds()
	if a.tutor != nil {
		a.tutor.state = tutorState{}
		err = errors.Join(err, decode("tutor", &a.tutor.state))
	}
	if a.advisor != nil {
		a.advisor.state.Heard = nil
		err = errors.Join(err, decode("advisor", &a.advisor.state))
	}
	return err
}

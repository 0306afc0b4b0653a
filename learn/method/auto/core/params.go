package core

import (
	"labeltide/learn/classmix"
	"labeltide/learn/method/base"
	"labeltide/learn/subword"
)

// Params are all of auto's tuned numbers. One set serves every stream. Those of the models under it, which other methods use
// too, are in the packages ngram, cotrain and base.
type Params struct {
	Steps      base.GrowingSteps
	Answers    AnswerParams
	Fit        FitParams
	Truth      TruthParams
	Sources    SourceParams
	Guesses    GuessParams
	Counts     CountParams
	Mix        MixParams
	CoTrainers CoTrainerParams
	Lessons    LessonParams
	Guard      GuardParams
	Encoder    EncoderParams
	LLM        LLMParams
}

// AnswerParams shape the student's blend. Weights and biases are in logits.
type AnswerParams struct {
	SelfWeight          float32 // of the self-trained logits beside the anchor's 1, where no true label says otherwise
	SentimentSelfWeight float32 // the same, where the anchor has the built-in sentiment and so knows far more
	Sharpness           float32 // multiplies all logits, where no true label says otherwise
	Modesty             float32 // multiplies the sharpness: a stream is a little harder than the texts that were labelled before it
	TrialModesty        float32 // A model that had only the other folds was this much less sure than the one that has all true labels.
	NeutralBias         float32 // lets "neutral" win where no word leans far either way
	BlankBias           float32 // of a class that nothing is known about
	MostGain            float32 // the share of the anchor's doubt that self-training may remove from the confidence
	RestraintSample     int     // texts of a step that this is measured on
	// In a new domain the self-trained weights count up to ProvenTimes what the true labels have fitted. That limit half holds
	// with ProvenLabels of them.
	ProvenTimes  float32
	ProvenLabels int
}

// FitParams say how a blend is fitted to true labels.
type FitParams struct {
	First, Later Pull    // on the weight of its first input, which is an anchor, and on those of the others
	BiasPull     float32 // toward the usual biases
	BiasRate     float32 // damps their steps, since they all move at once
	SharpPull    float32 // toward the usual sharpness
	SharpCurve   float32 // how fast one trial's confidence is taken to rise with the log of the sharpness
	Commonness   float32 // how far the student favours common classes, where 1 is Bayes' rule
	LongSteps    int     // of Newton's method, after the anchor was trained
	ShortSteps   int     // the same, in a step
	EarlySteps   int     // The blend is fitted in each of this many first steps,
	Every        int     // and later in one step of so many.
	MostTrials   int     // the newest true labels that count
	RecentSpan   float64 // records over which a true label's weight falls to 1/e
	OldWeight    float32 // the least that it falls to
}

// A Pull holds one weight of a blend while it is fitted.
type Pull struct {
	Toward   float32 // the share of its usual value that it is pulled to
	Strength float32
	Least    float32
	Doubt    float32 // standard errors by which it must prove itself
}

// TruthParams say how true labels are held, learned and trusted.
type TruthParams struct {
	MostRows        int // features of all examples
	MessageOneIn    int // The anchor is trained from scratch for a message with one in so many of the true labels,
	StepOneIn       int // and at a step when one in so many has come since.
	HalfTrusted     int // with this many, they count half in the blend and the expected mix
	ReplaceWithheld int // with this many, blends are fitted again, however many true labels are withheld
	MixLeaning      int // examples that are added to each class in their mix

	// The stream is foreign when the anchor knows this share as much of its features as of a labelled text's, and familiar at
	// this share. Restaurant reviews know 0.77 as much of film reviews as of their own.
	Foreign, Familiar float32
	SameDomain        float32 // the familiarity down to which it is taken to be of the same domain
	FamiliarSample    int     // texts of each kind that are compared in a step

	BackgroundTexts   int // of the stream, for contrast with a newcomer's examples
	BackgroundPerStep int
	BackgroundTokens  int // of a text
}

// SourceParams say how the anchor's sources are trained and weighed.
type SourceParams struct {
	Subword             subword.Params
	SpelledWords        int                  // Beside the built-in sentiment, characters add nothing to a text with more words.
	MostTexts           int                  // the newest true labels that the subword model is trained on
	Usual               [SourceCount]float32 // their weights, where no true label says otherwise
	WordPull, OtherPull Pull
	// Their weights on a stream that is unlike the labelled texts, with the built-in sentiment and without.
	ForeignSentiment, Foreign [SourceCount]float32
	// The same in another language, where the labels' names have a share of the subword model's say. It takes this share of the stream.
	OtherLanguage                          [SourceCount]float32
	OtherLanguageNames, LeastOtherLanguage float32
	TellingNames                           float32 // how far above guessing the names alone must be on the true labels, to have all of that share
	LeastExamples                          int     // of a class, before its held-out logits mean anything
	Steps                                  int     // of Newton's method
}

// GuessParams shape the soft pseudo-labels.
type GuessParams struct {
	// The self-trained weights have this share of their say in an answer, less SelfCut where the true labels apply in full. With
	// more they would drown out the anchor and wander off.
	SelfShare, SelfCut float32
	// Sharp labels teach more. A text with UsualRows features is sharpened this much. A longer one is the sharper already.
	Sharpness, UsualRows float64
	TeacherSay           float32 // weight of the logs of an answer that a teacher had a hand in
	Sure                 float32 // the lead above which a pseudo-label counts as accepted
	AlignRounds          int
	NewcomerRoom         float32 // times its proven share that a newcomer may have of the pseudo-labels
}

// CountParams are for the self-trained weights.
type CountParams struct {
	FadeBy         float32 // Counts are multiplied by this
	FadeSteps      int     // once in so many steps.
	WordsPerClass  int     // that are listed for an operator
	SpelledPerStep int     // texts in which new ones are looked for
}

// MixParams say how the mix of classes in the stream is estimated.
type MixParams struct {
	Estimate classmix.Params
	HalfFair int // true labels with which the anchor is taken to be half fair
}

// CoTrainerParams say when the lexicon and the HAN vote, and how much that counts.
type CoTrainerParams struct {
	EarlySteps    int     // In this many first steps, and while true labels wait,
	EarlyEvery    int     // they vote and train in one of so many,
	Every         int     // and later in one of so many,
	Tokens        int     // on as many of its texts as fit into this budget,
	TokensPerText int     // where each text costs this much more, however short.
	MostWaiting   int     // true labels that wait for that step
	LeastKappa    float32 // the agreement with the student up to which a module has no say
	SayPerKappa   float32 // and its say for agreement beyond that
	Similarity    float32 // α of SentiStream's algorithm 1
}

// LessonParams say how the student learns the answers that teachers had a hand in.
type LessonParams struct {
	Refine     subword.RefineParams
	LeastScore float32 // Differences between scores below this are not worth learning.
	// They are mostly its closest calls, where the self-trained weights are least right. Lessons are measured against only this
	// share of those, or they would learn to cancel them everywhere.
	SelfShare float32
	MostRows  int // features; a teacher has read little of a longer text
}

// GuardParams say when a step's result is refused.
type GuardParams struct {
	Sample         int     // of the step's texts
	LeastConfident int     // If the anchor is confident of this many,
	ConfidentOneIn int     // the student must be of one in so many as that.
	LeastSurest    int     // If the anchor is surest of this many for a class,
	SurestOneIn    int     // the student must agree on one in so many.
	Deviations     float64 // of McNemar's test; many, since it is made after every step
	LeastFamiliar  float32 // On a stream that is less familiar than this,
	LeastRecency   float32 // only true labels this recent count.
	TrustSteps     int     // between copies of counts that have passed
}

// EncoderParams are for the encoder's heads.
type EncoderParams struct {
	MostUnread         float32    // the share of a text that the encoder may be unable to read
	MostLabels         int        // true labels that are held with their embeddings
	MostPool           int        // texts of the stream, likewise
	LeastPool          int        // before the head trains on them
	Namings            [3]float32 // strengths of the prior from the labels' names, of which cross-validation picks one
	UntaughtBoost      float32    // times the first of them, before any true label
	OtherLanguageNames float32    // their share of the heads' say, in another language than the true labels'
	FewLabels          int        // below which the first is taken untested
	Folds              int
	Penalty            float32 // on the distance from the prior, with two classes
	ClassLeaning       int     // examples that are added to each class when classes are made to count equally
	LongSteps          int     // of gradient descent, after cross-validation
	FoldSteps          int     // the same, within it
	ShortSteps         int     // the same, in a step
	RestoreRounds      int     // of those on the pool, after the heads have started anew

	StudentWeight float32 // of the student's scaled log-scores beside the heads' 1, where no true label says otherwise
	Sharpness     float32 // of that blend, likewise
	Commonness    float32 // as the student's
	Modesty       float32 // likewise
	StudentScale  float32 // brings log-scores to the size of self-trained logits, which FitParams suit

	OthersSay     float32 // weight of another teacher's logs beside the student's scaled ones, in the pool
	PoolSay       float32 // weight of those beside the heads' logits, in a pseudo-label
	PoolSharpness float32
	// A pseudo-label counts this much of a true label, less PoolCut where the true labels apply in full.
	PoolWeight, PoolCut float32
	LeastCommonness     float32 // of a class, times an equal share, when its pseudo-labels are weighed up

	OwnHead OwnHeadParams
}

// OwnHeadParams say how far the head that an encoder came with is believed.
type OwnHeadParams struct {
	Sharpness    float32 // of its logits: a fine-tuned model is too sure of itself, above all on texts unlike its own
	LeastScore   float32 // that it is believed to give
	UnknownBelow float32 // how far the logit of a label that it lacks lies below the mean of the others
	MixStart     float32 // The mix of its answers starts as if this many texts had been of all classes alike,
	MixMemory    float32 // and a text's weight in it falls to 1/e after this many more.
}

// LLMParams say how far the LLM is believed.
type LLMParams struct {
	MostHeard      int     // its latest answers to random texts, which it is judged on
	LeaningStart   int     // Its leaning starts as if this many texts had shown none.
	Scale          float32 // brings its logs to the size of self-trained logits, which FitParams suit
	MostWeight     float32 // that it can prove
	OutrightWeight float32 // where nothing else knows what the labels mean
	LeastWeight    float32 // below which it is ignored
	UsefulWeight   float32 // proved against the encoder, at which it is believed outright
	KnownLabels    int     // true labels a class, with which the model knows enough without it
	MixSharpness   float32 // of its answers, when the mix of classes is estimated from them
	MixStart       int     // That mix starts as if this many texts had been of all classes alike.
}

// DefaultParams returns the numbers that a feed runs with.
func DefaultParams() Params {
	return Params{
		Steps: base.GrowingSteps{First: 50, Largest: 1000, OneIn: 4},
		Answers: AnswerParams{
			SelfWeight: 10, SentimentSelfWeight: 5, Sharpness: 0.7, Modesty: 0.85, TrialModesty: 0.96, NeutralBias: 0.4, BlankBias: -6,
			MostGain: 0.22, RestraintSample: 200, ProvenTimes: 3, ProvenLabels: 100,
		},
		Fit: FitParams{
			// Were the anchor free to shrink, the self-trained weights would take its place, and then feed on themselves.
			First:    Pull{Toward: 1, Strength: 1, Least: 0.9},
			Later:    Pull{Toward: 0.5, Strength: 0.01, Doubt: 1.5},
			BiasPull: 0.5, BiasRate: 0.7, SharpPull: 2, SharpCurve: 0.15, Commonness: 0.3,
			LongSteps: 30, ShortSteps: 4, EarlySteps: 30, Every: 4,
			MostTrials: 2000, RecentSpan: 10_000, OldWeight: 0.1,
		},
		Truth: TruthParams{
			MostRows:     8 << 20, // some 300,000 tweets or 25,000 reviews
			MessageOneIn: 20, StepOneIn: 10, HalfTrusted: 20, ReplaceWithheld: 200, MixLeaning: 2,
			Foreign: 0.73, Familiar: 0.98, SameDomain: 0.55, FamiliarSample: 200,
			BackgroundTexts: 400, BackgroundPerStep: 100, BackgroundTokens: 256,
		},
		Sources: SourceParams{
			Subword: subword.DefaultParams(), SpelledWords: 80, MostTexts: 4000, Usual: [SourceCount]float32{1, 1, 1},
			ForeignSentiment: [SourceCount]float32{0.3, 0.3, 1}, Foreign: [SourceCount]float32{1, 0.3, 0},
			OtherLanguage: [SourceCount]float32{0.1, 1, 1}, OtherLanguageNames: 0.75, TellingNames: 0.25, LeastOtherLanguage: 0.1,
			// Only the word model learns a single label at once, so it always keeps some say.
			WordPull:      Pull{Toward: 1, Strength: 2, Least: 0.3},
			OtherPull:     Pull{Toward: 1, Strength: 2},
			LeastExamples: 3, Steps: 20,
		},
		Guesses: GuessParams{
			SelfShare: 0.45, SelfCut: 0.3, Sharpness: 4, UsualRows: 30, TeacherSay: 2, Sure: 0.5, AlignRounds: 8, NewcomerRoom: 2,
		},
		Counts: CountParams{
			FadeBy: 0.84, FadeSteps: 50, // That halves them in 200,000 records.
			WordsPerClass: 40, SpelledPerStep: 10,
		},
		Mix: MixParams{Estimate: classmix.DefaultParams(), HalfFair: 60},
		CoTrainers: CoTrainerParams{
			EarlySteps: 12, EarlyEvery: 4, Every: 24, Tokens: 50_000, TokensPerText: 20, MostWaiting: 5000, LeastKappa: 0.3, SayPerKappa: 3, Similarity: 0.5,
		},
		Lessons: LessonParams{Refine: subword.DefaultRefineParams(), LeastScore: 0.01, SelfShare: 0.5, MostRows: 8192},
		Guard: GuardParams{
			Sample: 400, LeastConfident: 30, ConfidentOneIn: 20, LeastSurest: 25, SurestOneIn: 5, Deviations: 3,
			LeastFamiliar: 0.9, LeastRecency: 0.5, TrustSteps: 20,
		},
		Encoder: EncoderParams{
			MostUnread: 0.4, MostLabels: 4000, MostPool: 3000, LeastPool: 30,
			Namings: [3]float32{8, 3, 0}, UntaughtBoost: 1.5, OtherLanguageNames: 0.4, FewLabels: 40, Folds: 4, Penalty: 0.95, ClassLeaning: 2,
			LongSteps: 100, FoldSteps: 40, ShortSteps: 15, RestoreRounds: 3,
			StudentWeight: 5, Sharpness: 1.3, Commonness: 0.47, Modesty: 0.93, StudentScale: 0.06,
			OthersSay: 0.18, PoolSay: 10.0 / 3, PoolSharpness: 3, PoolWeight: 0.26, PoolCut: 0.1, LeastCommonness: 0.1,
			OwnHead: OwnHeadParams{Sharpness: 0.5, LeastScore: 1e-4, UnknownBelow: 1, MixStart: 10, MixMemory: 500},
		},
		LLM: LLMParams{
			MostHeard: 500, LeaningStart: 10, Scale: 0.06, MostWeight: 2, OutrightWeight: 1.5, LeastWeight: 0.1, UsefulWeight: 0.3,
			KnownLabels: 5, MixSharpness: 2, MixStart: 10,
		},
	}
}

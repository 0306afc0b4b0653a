package multilabel

import (
	"labeltide/learn/logistic"
	"labeltide/learn/method/base"
	"labeltide/learn/onevsrest"
	"labeltide/learn/subword"
)

// Params are all of the method's tuned numbers. One set serves every stream.
type Params struct {
	Steps   base.GrowingSteps
	Lengths subword.Params   // of a text's words and its runs of characters
	Sparse  onevsrest.Params // for those
	Dense   onevsrest.Params // for static vectors and embeddings

	MostUnread   float32 // the share of a text that the encoder may be unable to read
	MostLabels   int     // the newest true labels that are trained on
	MostVerdicts int     // the same times the number of labels, which is what fitting takes memory for
	FitOneIn     int     // The model is fitted anew when one in so many of the true labels is new,
	FitGrowth    float32 // or when the examples of one label have grown so many times.
	NameWeight   float32 // of a label's name, description and seed words as an example of it
	// A label that was not judged counts as a no, by GuessedNo, as long as it has no other. That halves with HalfNos of them.
	GuessedNo, HalfNos float32
	// A label's share of the texts starts as if so many had shown it to be one of all labels and one more.
	ShareLeaning float32
	Folds        int
	// Texts that are joined from two true labels show what several labels look like. They are up to MostJoined of the true labels,
	// and none once SeveralShare of those have several themselves.
	MostJoined, SeveralShare float32
	SeedLogit                float32 // for a text that has one of a label's seed words

	Stack      StackParams
	Lessons    LessonParams
	LLM        LLMParams
	FineTuning FineTuningParams
}

// StackParams say how the sources' logits become scores, and those labels.
type StackParams struct {
	Source          logistic.Prior // on the sum of the sources' weights
	Head            logistic.Prior // on the weight of the head that the encoder came with
	BesideHead      float32        // multiplies the mean of Source, where there is one
	Seeds           logistic.Prior
	Commonness      logistic.Prior // on the weight of a label's own log-odds, beyond 1
	Bias, LabelBias logistic.Prior
	// A threshold lies between these. It is the highest until LeaningYeses held-out yeses say otherwise.
	LeastThreshold, MostThreshold, LeaningYeses float32
	HalfOwn                                     float32 // yeses of one label, with which its threshold is half its own
}

// LessonParams say how the student learns from the texts that teachers have answered.
type LessonParams struct {
	Least, Most int     // texts
	Growth      float32 // of their number, after which the student is fitted anew
	Every       int     // It is, too, after so many new ones.
	Weight      float32 // of each, beside a true label
	Deviations  float64 // by which the held-out loss must rise for the guard to refuse them
}

// LLMParams say what an LLM is asked, and how far it is believed.
type LLMParams struct {
	MostAsked    int     // labels for one text: the student's likeliest, and all that have too few examples
	HalfBelieved float32 // examples of a label, with which its answer counts half
	LeastWeight  float32
	MostLogit    float32 // of an answer, either way
}

// FineTuningParams are for the method that trains the encoder itself.
type FineTuningParams struct {
	Epochs    int // unless the settings say
	HeldOneIn int // of the true labels, which the epoch and the thresholds are chosen by
	FitOneIn  int // as in Params
	FitGrowth float32
}

// DefaultParams returns the numbers that a feed runs with.
func DefaultParams() Params {
	return Params{
		Steps:   base.GrowingSteps{First: 50, Largest: 1000, OneIn: 4},
		Lengths: subword.Params{WordLength: 0.8, GramLength: 0.55, PruneFrom: 2000},
		Sparse:  onevsrest.Params{Penalty: 0.4, LeastScale: 0.3, Smoothing: 0.3, LeastChange: 0.02, Epochs: 3, FinalEpochs: 4},
		Dense:   onevsrest.Params{Penalty: 0.5, LeastChange: 0.002, Epochs: 4, FinalEpochs: 6},

		MostUnread: 0.4, MostLabels: 20_000, MostVerdicts: 5_000_000,
		FitOneIn: 20, FitGrowth: 1.25, NameWeight: 2, GuessedNo: 0.5, HalfNos: 5, ShareLeaning: 4, SeedLogit: 4,
		Folds: 4, MostJoined: 0.5, SeveralShare: 0.15,

		Stack: StackParams{
			Source: logistic.Prior{Mean: 2.5, Pull: 2}, Seeds: logistic.Prior{Mean: 1, Pull: 4},
			Head: logistic.Prior{Mean: 1, Pull: 4}, BesideHead: 0.02,
			Commonness: logistic.Prior{Pull: 20}, Bias: logistic.Prior{Pull: 2}, LabelBias: logistic.Prior{Pull: 10},
			LeastThreshold: 0.1, MostThreshold: 0.5, LeaningYeses: 30, HalfOwn: 300,
		},
		Lessons:    LessonParams{Least: 50, Most: 4000, Growth: 1.5, Every: 2000, Weight: 0.5, Deviations: 3},
		FineTuning: FineTuningParams{Epochs: 3, HeldOneIn: 6, FitOneIn: 10, FitGrowth: 2},
		LLM:        LLMParams{MostAsked: 6, HalfBelieved: 10, LeastWeight: 0.15, MostLogit: 3},
	}
}

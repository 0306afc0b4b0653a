package method

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"labeltide/learn"
	"labeltide/learn/method/auto"
	"labeltide/learn/method/base"
	"labeltide/learn/method/oie"
	"labeltide/learn/method/selftrain"
	"labeltide/learn/method/sentistream"
)

// Default is the method that runs when none is named.
const Default = "auto"

// Traits are what a method needs, and how it is run.
type Traits struct {
	TrainsModel        bool // it trains the kind of model that Settings.Model names
	Prompts            bool // its only model is the LLM
	TakesTeachers      bool // an encoder and an LLM may help it
	EmbedsExamples     bool // it prompts, and chooses its examples with an encoder if it has one
	FilesOnly          bool // it cannot serve a feed
	WholeFile          bool // it takes the whole stream as one step before it answers
	ReadsTrueLabels    bool // it is given the true labels of the stream
	Adapts             bool // it learns from unlabelled texts, step by step
	LearnsWithoutTexts bool // it can go on from a model that has shed its texts
	KnowsNeutral       bool // beside "positive" and "negative", it gives "neutral" without any example
}

// A row of the table is one method.
type row struct {
	Traits
	build func(base.Settings, base.Env) (learn.Method, error)
}

// methods is the only place that knows the methods' names.
var methods = map[string]row{
	"auto":        {Traits{TakesTeachers: true, Adapts: true, LearnsWithoutTexts: true, KnowsNeutral: true}, auto.New},
	"sentistream": {Traits{Adapts: true}, sentistream.New},
	"bst":         {Traits{TrainsModel: true, Adapts: true}, selftrain.Buffered.New},
	"cst":         {Traits{TrainsModel: true, Adapts: true}, selftrain.Cumulative.New},
	"ast":         {Traits{TrainsModel: true, FilesOnly: true, WholeFile: true}, selftrain.Cumulative.New},
	"source-only": {Traits{TrainsModel: true}, selftrain.TrueLabelsOnly.New},
	"supervised":  {Traits{TrainsModel: true, FilesOnly: true, ReadsTrueLabels: true}, selftrain.TrueLabelsOnly.New},
	"oie":         {Traits{Prompts: true, EmbedsExamples: true, Adapts: true}, oie.Online.New},
	"zero-shot":   {Traits{Prompts: true}, oie.ZeroShot.New},
}

// withLLM has the methods that an LLM turns into another.
var withLLM = map[string]row{
	"source-only": {Traits{Prompts: true, EmbedsExamples: true}, oie.TrueLabelsOnly.New},
}

func lookUp(name string, hasLLM bool) row {
	if other, found := withLLM[name]; found && hasLLM {
		return other
	}
	return methods[name]
}

// Describe returns a method's traits. An unknown method has none.
func Describe(name string, hasLLM bool) Traits { return lookUp(name, hasLLM).Traits }

// Names lists the methods.
func Names() []string { return slices.Sorted(maps.Keys(methods)) }

// Check says what is wrong with the name of a method.
func Check(name string) error {
	if _, known := methods[name]; !known {
		return fmt.Errorf("unknown method %q: use one of %s", name, strings.Join(Names(), ", "))
	}
	return nil
}

// Shaped returns the traits of a method where a text may have several labels, or none.
func (t Traits) Shaped(multiLabel, allowNone bool) Traits {
	t.LearnsWithoutTexts = t.LearnsWithoutTexts && !multiLabel && !allowNone
	t.KnowsNeutral = t.KnowsNeutral && !multiLabel
	return t
}

// CheckMultiLabel says why a method, with the model that it trains, cannot give a text several labels.
func CheckMultiLabel(name, model string) error {
	t := methods[name].Traits
	isFineTuning := t.TrainsModel && model == "bert" && !t.Adapts && !t.WholeFile
	if t.TakesTeachers || isFineTuning {
		return nil
	}
	return fmt.Errorf("%s gives a text one label: use the method auto, or source-only with the model bert", strings.TrimSpace(name+" "+model))
}

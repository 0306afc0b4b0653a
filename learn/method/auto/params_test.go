package auto

import (
	"fmt"
	"reflect"
	"testing"

	"labeltide/learn"
	"labeltide/learn/learntest"
	"labeltide/learn/method/auto/core"
	"labeltide/learn/method/methodtest"
)

// eachNumber visits the numbers in a struct or an array, at any depth.
func eachNumber(v reflect.Value, name string, visit func(name string, number reflect.Value)) {
	switch v.Kind() {
	case reflect.Struct:
		for field, value := range v.Fields() {
			eachNumber(value, name+"/"+field.Name, visit)
		}
	case reflect.Array:
		for i := range v.Len() {
			eachNumber(v.Index(i), fmt.Sprint(name, i), visit)
		}
	default:
		visit(name, v)
	}
}

// BenchmarkParams halves and doubles each parameter, and reports the accuracy on an invented stream that drifts. Choose some
// with a pattern such as -bench Params/Guesses.
func BenchmarkParams(b *testing.B) {
	params := core.DefaultParams()
	eachNumber(reflect.ValueOf(&params).Elem(), "", func(name string, number reflect.Value) {
		for _, factor := range []float64{0.5, 2} {
			if number.CanInt() {
				number.SetInt(max(1, int64(factor*float64(number.Int()))))
			} else {
				number.SetFloat(factor * number.Float())
			}
			b.Run(fmt.Sprint(name[1:], "=", number), func(b *testing.B) {
				for b.Loop() {
					b.ReportMetric(accuracyWith(b, params), "accuracy")
				}
			})
			params = core.DefaultParams()
		}
	})
}

func accuracyWith(tb testing.TB, params core.Params) float64 {
	stream := learntest.NewStream(3, 1)
	settings := methodtest.Settings("auto encoder", stream.Labels())
	settings.LLM, settings.LLMShare, settings.Prompt.MaxBytes = "llm", 0.02, 1000
	engine := learn.NewEngine(NewWith(settings, methodtest.Env(tb, settings, 1), params), settings.Labels, 1, 0)
	engine.Teach(stream.Take(60))
	examples := stream.Drifting(4000)
	return learntest.Accuracy(learntest.Label(engine, learntest.Texts(examples)), examples)
}

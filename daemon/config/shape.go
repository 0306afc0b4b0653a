package config

import (
	"labeltide/ingest/record"
	"labeltide/learn/method"
)

// How many labels a text may have.

// FileShape is the input's, for a file whose labels are read.
func (f *Feed) FileShape() record.Shape {
	shape := f.Input.Shape
	shape.MultiLabel = f.MultiLabel
	shape.AllowsNone = f.AllowNone || shape.NoneLabel != ""
	return shape
}

// FindsSubjects reports whether the feed looks for new subjects.
func (f *Feed) FindsSubjects() bool {
	if f.NewSubjects != nil {
		return *f.NewSubjects
	}
	return f.AllowNone
}

func (f *Feed) checkShape(check *checker) {
	isPrecision := f.MinPrecision == 0 || f.MinPrecision >= 0.5 && f.MinPrecision < 1
	check.that(isPrecision, "min_precision", "must be from 0.5 to below 1, such as 0.95")
	if f.MultiLabel && method.Check(f.Method) == nil {
		model := ""
		if f.Traits().TrainsModel {
			model = f.Model
		}
		check.works("multi_label", method.CheckMultiLabel(f.Method, model))
	}
}

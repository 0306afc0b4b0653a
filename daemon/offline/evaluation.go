package offline

import (
	"labeltide/learn/score"
	"labeltide/learn/watch"
)

// Bounds on an Evaluation's size.
const (
	maxGroups = 5000
	MaxMatrix = 40 // rows of a matrix of groups or labels
	maxEvents = 1000
)

// frozenModel is the name of the model as it was after the labelled rows.
const frozenModel = "frozen"

// noLabel stands for having none of the labels.
const noLabel = "(none)"

// An Evaluation scores each model on the rows whose labels were hidden.
type Evaluation struct {
	Method   string     `json:"method"`
	Labels   []string   `json:"labels"`
	Labelled int        `json:"labelled"`
	Models   []string   `json:"models"` // the method's answer first
	Overall  Group      `json:"overall"`
	Groups   []*Group   `json:"groups"` // in the order of their first rows
	FAvg     float64    `json:"f_avg"`  // the mean of the groups' macro-F1
	Asked    int        `json:"asked"`
	Events   []RowEvent `json:"events"`
	Warnings []string   `json:"warnings,omitempty"` // why the scores may mislead
	// Reach says how much the method could have answered at some precisions.
	Reach      []score.Reach `json:"reach"`
	MultiLabel bool          `json:"multi_label,omitempty"`
	// MMD is between each two groups, if they are few.
	MMD [][]float64 `json:"mmd,omitempty"`
	// Confusion counts rows by their true label, and then by the one that they were given. With several labels a text, a label that was
	// missed counts against each that was given wrongly, or else against "(none)", and the same the other way round.
	Confusion map[string]map[string]uint64 `json:"confusion"`
	// Findings are set by Comparison.OnlyRun.
	Findings

	evidence evidence
}

// A RowEvent is an event, with the number of the scored row by which it had happened.
type RowEvent struct {
	Row     int            `json:"row"`
	Kind    string         `json:"event"`
	Message string         `json:"message"`
	Details map[string]any `json:"details"`
}

// A Group is a domain or period.
type Group struct {
	Name   string                   `json:"name"`
	Rows   int                      `json:"rows"`
	Scores map[string]score.Summary `json:"scores"` // by model
	// Rows by their true label, and by the one that they were given.
	True  map[string]uint64 `json:"true"`
	Given map[string]uint64 `json:"given"`

	tallies  []*score.Tally // one for each of Evaluation.Models
	language watch.Sample
}

// Group returns the group of a name, or nil.
func (e *Evaluation) Group(name string) *Group {
	for _, group := range e.Groups {
		if group.Name == name {
			return group
		}
	}
	return nil
}

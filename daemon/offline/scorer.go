package offline

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"labeltide/daemon/config"
	"labeltide/daemon/recipe"
	"labeltide/ingest/record"
	"labeltide/internal/verdict"
	"labeltide/learn"
	"labeltide/learn/score"
	"labeltide/learn/watch"
)

// A scorer compares predictions with the hidden labels, and builds an Evaluation. Both protocols use it.
type scorer struct {
	result Evaluation

	feed   *config.Feed
	frozen *learn.Snapshot // the model as it was after the labelled rows

	by           grouping
	groupsByName map[string]*Group

	labels     *learn.LabelSet
	unseen     map[string]int // classes of the labels that the model was never told of
	classNames []string       // the model's labels, and then the unseen ones
}

func newScorer(feed *config.Feed, plan *recipe.Recipe, frozen *learn.Snapshot, by grouping) *scorer {
	s := &scorer{
		result: Evaluation{
			Method:     plan.Method,
			Labels:     plan.Labels,
			MultiLabel: plan.MultiLabel,
			Labelled:   len(plan.Examples),
			Models:     append([]string{plan.Method}, frozen.Voters...),
			Confusion:  map[string]map[string]uint64{},
			evidence:   newEvidence(plan.Labels),
		},
		feed:         feed,
		frozen:       frozen,
		by:           by,
		groupsByName: map[string]*Group{},
		labels:       plan.Set,
		unseen:       map[string]int{},
		classNames:   slices.Clone(plan.Labels),
	}
	if s.scoresFrozen() {
		s.result.Models = append(s.result.Models, frozenModel)
	}
	s.result.Overall = *s.newGroup("overall")
	return s
}

// scoresFrozen reports whether the first model can answer by itself.
func (s *scorer) scoresFrozen() bool { return !s.frozen.NeedsTeacher() }

func (s *scorer) newGroup(name string) *Group {
	group := &Group{Name: name, Scores: map[string]score.Summary{}, True: map[string]uint64{}, Given: map[string]uint64{}}
	for range s.result.Models {
		group.tallies = append(group.tallies, &score.Tally{MinConfidence: s.feed.MinConfidence})
	}
	return group
}

// add scores rows, beside what the first model makes of them. files says where each row is from.
func (s *scorer) add(ctx context.Context, files []string, rows []record.Record, batch []learn.Prediction) error {
	frozen := slices.Clone(batch)
	hasLearned := len(batch) > 0 && batch[len(batch)-1].Snapshot != s.frozen.ID
	if hasLearned {
		s.frozen.Fill(frozen) // It has the help that teachers have given the method.
	}
	for i := range rows {
		r := &rows[i]
		if !r.HasLabels() || batch[i].Class == learn.NoClass {
			continue
		}
		r.Err = s.addRow(files[i], r, &batch[i], &frozen[i])
		if r.Err != nil {
			return r.ErrorIn(files[i])
		}
	}
	return ctx.Err()
}

func (s *scorer) addRow(file string, r *record.Record, p, frozen *learn.Prediction) error {
	group, err := s.groupOf(file, r)
	if err != nil {
		return err
	}
	truth := verdict.Map(recipe.LabelOf(r).Judged(), s.classOf)
	if len(s.classNames) > learn.MaxLabels+1 {
		return fmt.Errorf("more than %d different labels", learn.MaxLabels)
	}
	if !p.IsMulti && truth.IsNone() && !s.feed.AllowNone {
		return errors.New("the text has none of the labels: give it one, or use --allow-none")
	}
	if len(s.result.Groups) <= MaxMatrix && !p.Repeat {
		group.language.Add(p.Doc)
	}
	s.addToConfusion(truth, p.Taken())
	s.result.evidence.add(r, truth, p, s.classNames)
	s.addToGroup(group, truth, p, frozen)
	s.addToGroup(&s.result.Overall, truth, p, frozen)
	return nil
}

// namesOf returns those of some classes, or noLabel.
func (s *scorer) namesOf(classes []int) (names []string) {
	if len(classes) == 0 {
		return []string{noLabel}
	}
	for _, class := range classes {
		names = append(names, s.classNames[class])
	}
	return names
}

func (s *scorer) addToConfusion(truth learn.Verdict, taken []int) {
	add := func(truths, givens []int) {
		for _, truth := range s.namesOf(truths) {
			if s.result.Confusion[truth] == nil {
				s.result.Confusion[truth] = map[string]uint64{}
			}
			for _, given := range s.namesOf(givens) {
				s.result.Confusion[truth][given]++
			}
		}
	}
	var wrong []int
	for _, class := range taken {
		if has, isJudged := truth.On(class); has {
			add([]int{class}, []int{class})
		} else if isJudged {
			wrong = append(wrong, class)
		}
	}
	missed := slices.DeleteFunc(slices.Clone(truth.Yes), func(class int) bool { return slices.Contains(taken, class) })
	if len(missed)+len(wrong) > 0 || truth.IsNone() {
		add(missed, wrong)
	}
}

// addToGroup adds to the tallies in the order of Evaluation.Models: the method, its voters, and the first model.
func (s *scorer) addToGroup(g *Group, truth learn.Verdict, p, frozen *learn.Prediction) {
	g.Rows++
	for _, name := range s.namesOf(truth.Yes) {
		g.True[name]++
	}
	for _, name := range s.namesOf(p.Taken()) {
		g.Given[name]++
	}
	add := func(tally *score.Tally, a *learn.Answer) {
		switch {
		case a.IsMulti:
			tally.AddSeveral(truth, a)
		case truth.IsNone():
			tally.AddAnswer(len(a.Scores), a)
		default:
			tally.AddAnswer(truth.Yes[0], a)
		}
	}
	add(g.tallies[0], &p.Answer)
	for voter := range s.frozen.Voters {
		add(g.tallies[1+voter], &learn.Answer{Scores: p.Vote(voter)})
	}
	if s.scoresFrozen() {
		add(g.tallies[len(g.tallies)-1], &frozen.Answer)
	}
}

// groupOf returns a row's group, and makes it for its first row.
func (s *scorer) groupOf(file string, r *record.Record) (*Group, error) {
	name, err := s.by.nameOfGroup(file, r)
	if err != nil {
		return nil, err
	}
	if group := s.groupsByName[name]; group != nil {
		return group, nil
	}
	if len(s.result.Groups) == maxGroups {
		return nil, fmt.Errorf("more than %d groups: choose a coarser --by", maxGroups)
	}
	group := s.newGroup(name)
	s.groupsByName[name] = group
	s.result.Groups = append(s.result.Groups, group)
	return group, nil
}

// classOf numbers a label that the first rows lack after the model's classes, and its rows count as errors. If the labels need not
// cover every text, it has no class, and its rows should get no label.
func (s *scorer) classOf(label string) (class int, hasClass bool) {
	if class, known := s.labels.Class(label); known || s.feed.AllowNone {
		return class, known
	}
	folded := learn.Fold(label)
	if class, known := s.unseen[folded]; known {
		return class, true
	}
	class = len(s.classNames)
	s.classNames = append(s.classNames, label)
	s.unseen[folded] = class
	return class, true
}

// addEvents notes that these have happened by the last row that was scored. It leaves out their example texts.
func (s *scorer) addEvents(events []learn.Event) {
	for _, event := range events {
		delete(event.Details, "examples")
		if len(s.result.Events) < maxEvents {
			noted := RowEvent{Row: s.result.Overall.Rows, Kind: event.Kind, Message: event.Message, Details: event.Details}
			s.result.Events = append(s.result.Events, noted)
		}
	}
}

// finish turns the tallies into scores.
func (s *scorer) finish() (*Evaluation, error) {
	e := &s.result
	if e.Overall.Rows == 0 {
		return nil, nothingToScore(s.feed)
	}
	warning, err := s.checkUnseen()
	if err != nil {
		return nil, err
	}
	if warning != "" {
		e.Warnings = append(e.Warnings, warning)
	}
	e.Overall.summarise(e.Models)
	for _, precision := range []float64{0.7, 0.8, 0.9, 0.95, 0.99} {
		e.Reach = append(e.Reach, e.Overall.tallies[0].ReachAt(precision))
	}
	for _, group := range e.Groups {
		group.summarise(e.Models)
		e.FAvg += group.Scores[e.Method].MacroF1 / float64(len(e.Groups))
	}
	if len(e.Groups) > 1 && len(e.Groups) <= MaxMatrix {
		e.MMD = mmdBetween(e.Groups)
	}
	return e, nil
}

func nothingToScore(feed *config.Feed) error {
	return fmt.Errorf("nothing to score: after the labelled rows, none has a %q field: lower --first, or name the label's field with --label-field", feed.Input.Label)
}

func (g *Group) summarise(models []string) {
	for i, tally := range g.tallies {
		g.Scores[models[i]] = tally.Summary()
	}
}

func mmdBetween(groups []*Group) [][]float64 {
	matrix := make([][]float64, len(groups))
	for i, group := range groups {
		matrix[i] = make([]float64, len(groups))
		for j, other := range groups {
			if i != j {
				matrix[i][j] = max(0, watch.MMD(&group.language, &other.language))
			}
		}
	}
	return matrix
}

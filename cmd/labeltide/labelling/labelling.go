// Package labelling lets a person label a feed's asks in a terminal.
package labelling

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize/english"

	"labeltide/cmd/labeltide/show"
	"labeltide/daemon/api/wire"
	"labeltide/daemon/client"
	"labeltide/daemon/marks"
	"labeltide/daemon/recipe"
	"labeltide/ingest/record"
)

// A Sitting is one person's run of labelling.
type Sitting struct {
	Client *client.Client
	Feed   *wire.FeedStatus
	Claim  wire.Claim // says who labels, and which texts
	Out    io.Writer

	labelled, sampled int
}

// What can be typed in place of labels.
const (
	quitKey = "q"
	noneKey = "0"
)

// Run shows one text after another until none waits, the input ends, or the person quits.
func (s *Sitting) Run(ctx context.Context, in io.Reader) error {
	s.explain()
	defer func() {
		fmt.Fprintf(s.Out, "\nlabelled %s, %d of them randomly drawn\n", english.Plural(s.labelled, "text", ""), s.sampled)
	}()
	lines := bufio.NewScanner(in)
	claim := s.Claim
	claim.Count = 1
	for {
		asks, err := s.Client.Claim(ctx, s.Feed.Name, claim)
		if err != nil {
			return err
		}
		if len(asks) == 0 {
			fmt.Fprintln(s.Out, "\nno more texts wait for a label")
			return nil
		}
		ask := &asks[0]
		s.present(ask)
		isLabelled, err := s.answer(ctx, ask, lines)
		claim.Skip = nil
		if !isLabelled {
			claim.Skip = []string{ask.ID}
		}
		if errors.Is(err, io.EOF) { // The text goes back at once.
			claim.Count = 0
			_, err = s.Client.Claim(ctx, s.Feed.Name, claim)
			return err
		} else if err != nil {
			return err
		}
	}
}

func (s *Sitting) takesNone() bool { return s.Feed.MultiLabel || s.Feed.AllowNone }

func (s *Sitting) explain() {
	fmt.Fprint(s.Out, "Type a label's number, or its name or a part of that")
	if s.Feed.MultiLabel {
		fmt.Fprint(s.Out, ", with commas between several")
	}
	if s.takesNone() {
		fmt.Fprintf(s.Out, "; %s for none", noneKey)
	}
	fmt.Fprintf(s.Out, ". Enter alone skips the text, and %s quits.\n", quitKey)
}

// choices are those that have a number. Few labels keep theirs from text to text, which also hides the feed's guess.
func (s *Sitting) choices(ask *wire.Ask) (labels []string) {
	if len(s.Feed.Labels) <= wire.MostLikeliest {
		return s.Feed.Labels
	}
	for _, score := range ask.Likeliest {
		if slices.Contains(s.Feed.Labels, score.Label) {
			labels = append(labels, score.Label)
		}
	}
	return labels
}

func (s *Sitting) present(ask *wire.Ask) {
	fmt.Fprintln(s.Out)
	if ask.Target != "" {
		fmt.Fprintf(s.Out, "about %s:\n", show.Printable(ask.Target))
	}
	for line := range strings.Lines(ask.Text) {
		fmt.Fprintln(s.Out, show.Printable(strings.TrimSpace(line)))
	}
	for i, label := range s.choices(ask) {
		fmt.Fprintf(s.Out, "  %d %s", i+1, show.Printable(label))
	}
	fmt.Fprintln(s.Out)
}

// answer reads lines until one labels or skips the text. It returns io.EOF when the person is done.
func (s *Sitting) answer(ctx context.Context, ask *wire.Ask, lines *bufio.Scanner) (isLabelled bool, err error) {
	for {
		fmt.Fprint(s.Out, "> ")
		if !lines.Scan() {
			return false, errors.Join(io.EOF, lines.Err())
		}
		typed := strings.TrimSpace(lines.Text())
		switch typed {
		case quitKey:
			return false, io.EOF
		case "":
			return false, nil
		}
		labels, err := s.read(typed, s.choices(ask))
		if err == nil {
			return true, s.teach(ctx, ask, labels)
		}
		fmt.Fprintln(s.Out, err)
	}
}

func (s *Sitting) read(typed string, choices []string) (labels []string, err error) {
	if typed == noneKey && s.takesNone() {
		return nil, nil
	}
	parts := []string{typed}
	if s.Feed.MultiLabel {
		parts = strings.Split(typed, ",")
	}
	for _, part := range parts {
		label, err := s.find(strings.TrimSpace(part), choices)
		if err != nil {
			return nil, err
		}
		labels = append(labels, label)
	}
	return labels, nil
}

// find takes a name before a number, since labels may be numbers themselves.
func (s *Sitting) find(typed string, choices []string) (string, error) {
	if i := slices.IndexFunc(s.Feed.Labels, recipe.SameLabel(typed)); i >= 0 {
		return s.Feed.Labels[i], nil
	}
	if number, err := strconv.Atoi(typed); err == nil && number >= 1 && number <= len(choices) {
		return choices[number-1], nil
	}
	lacksIt := func(label string) bool { return !strings.Contains(strings.ToLower(label), strings.ToLower(typed)) }
	matches := slices.DeleteFunc(slices.Clone(s.Feed.Labels), lacksIt)
	switch len(matches) {
	case 0:
		return "", fmt.Errorf("no label has %q in its name", typed)
	case 1:
		return matches[0], nil
	}
	return "", fmt.Errorf("that could be %.400s", show.Printable(strings.Join(matches, ", ")))
}

func (s *Sitting) teach(ctx context.Context, ask *wire.Ask, labels []string) error {
	r := record.Record{Text: ask.Text, HasText: true, Target: ask.Target, Labels: labels, IsJudged: true}
	if ask.Sample != nil {
		sample, err := json.Marshal(ask.Sample)
		if err != nil {
			return err
		}
		r.Sample = string(sample)
	}
	receipt, err := s.Client.Teach(ctx, s.Feed.Name, []record.Record{r})
	if err != nil {
		return err
	}
	if len(receipt.Refused) > 0 {
		return fmt.Errorf("the label was refused: %s", receipt.Refused[0].Cause)
	}
	s.labelled++
	if ask.Sample != nil {
		s.sampled++
	}
	fmt.Fprintf(s.Out, "saved as %s\n", show.Printable(marks.Said(wire.TrueLabel{Labels: labels})))
	return nil
}

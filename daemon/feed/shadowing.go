package feed

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"labeltide/daemon/api/wire"
	"labeltide/daemon/feed/shadow"
	"labeltide/daemon/feed/succession"
	"labeltide/learn"
)

// StartShadow runs a candidate beside the feed until ctx ends, in place of any other. One goroutine starts and stops shadows.
func (f *Feed) StartShadow(ctx context.Context, trial shadow.Trial) {
	f.StopShadow()
	p := &f.parts
	s := shadow.New(ctx, shadow.Feed{Config: p.Config, Store: p.Store, Link: p.Link, Log: p.Telemetry.Log}, trial)
	p.Learner.Shadow.Store(s)
	s.Start()
}

// StopShadow returns when no shadow uses its models any more.
func (f *Feed) StopShadow() {
	if s := f.parts.Learner.Shadow.Swap(nil); s != nil {
		s.Stop()
	}
}

// HasWorkingShadow is false without one, and after it has failed.
func (f *Feed) HasWorkingShadow() bool {
	s := f.parts.Learner.Shadow.Load()
	return s != nil && !s.HasEnded()
}

func (f *Feed) shadow() (*shadow.Shadow, error) {
	if s := f.parts.Learner.Shadow.Load(); s != nil {
		return s, nil
	}
	err := fmt.Errorf("feed %s has no shadow: put settings that differ from its own in a table [feeds.%[1]s.shadow], and reload", f.Name())
	return nil, wire.WithStatus(http.StatusNotFound, err)
}

// Shadow compares the candidate with the model that serves.
func (f *Feed) Shadow() (wire.Shadow, error) {
	s, err := f.shadow()
	if err != nil {
		return wire.Shadow{}, err
	}
	return s.Compare(), nil
}

// Candidate returns the shadow's model, to be promoted, and how it has done. One that is known to be worse needs force.
func (f *Feed) Candidate(ctx context.Context, r wire.Promote) (*succession.Candidate, wire.Shadow, error) {
	s, err := f.shadow()
	if err != nil {
		return nil, wire.Shadow{}, err
	}
	candidate, err := s.Candidate(ctx)
	compared := s.Compare()
	if err == nil && compared.Better == wire.ServingIsBetter && !r.Force {
		err = errors.New("the model that serves is better than the candidate: see `labeltide shadow`, or promote it with --force")
	}
	return candidate, compared, err
}

// AnnouncePromotion tells the log and the events that the feed's model has come from its shadow.
func (f *Feed) AnnouncePromotion(ctx context.Context, compared *wire.Shadow) {
	model := f.Model()
	f.parts.Telemetry.Event(ctx, learn.Event{
		Kind:    "promotion",
		Message: "the shadow's candidate has taken over, with " + strings.Join(compared.Changes, "; "),
		Details: map[string]any{"method": f.parts.Config.Method, "labels": model.Labels, "snapshot": model.ID, "gain": compared.Gain},
	})
}

// AnnounceRollback tells them that it has come from a checkpoint.
func (f *Feed) AnnounceRollback(ctx context.Context, message string) {
	f.parts.Telemetry.OperatorRollback(ctx, message)
}

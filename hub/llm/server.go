package llm

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"labeltide/learn/prompt"
)

// atOnce is how many requests a server is sent at a time.
const atOnce = 4

// A server has OpenAI's API, as llama-server, Ollama and vLLM do. It is asked for greedy text.
type server struct {
	endpoint *endpoint
	tally    tally
	life     context.Context
	end      func()

	negotiating *semaphore.Weighted
	model       atomic.Pointer[string]  // empty until the server has listed its own
	dialect     atomic.Pointer[dialect] // nil until it has been negotiated
}

func newServer(options Options, log *slog.Logger) (*server, error) {
	endpoint, err := newEndpoint(options)
	if err != nil {
		return nil, err
	}
	s := &server{endpoint: endpoint, negotiating: semaphore.NewWeighted(1)}
	s.tally.log = log
	s.tally.advice = "check that the model follows instructions and can answer without thinking, and that the prompts fit its context"
	s.life, s.end = context.WithCancel(context.Background())
	s.model.Store(&options.Model)
	return s, nil
}

// whileOpen returns a context that also ends when the client is closed.
func (s *server) whileOpen(ctx context.Context) (_ context.Context, release func()) {
	ctx, cancel := context.WithCancel(ctx)
	stopWatching := context.AfterFunc(s.life, cancel)
	return ctx, func() {
		stopWatching()
		cancel()
	}
}

// Prepare implements prompt.Preparer.
func (s *server) Prepare(ctx context.Context, q prompt.Question) error {
	ctx, release := s.whileOpen(ctx)
	defer release()
	_, err := s.dialectFor(ctx, q)
	return err
}

// dialectFor negotiates the first time that it is called.
func (s *server) dialectFor(ctx context.Context, q prompt.Question) (*dialect, error) {
	if err := s.negotiating.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer s.negotiating.Release(1)
	if known := s.dialect.Load(); known != nil {
		return known, nil
	}
	if err := s.chooseModel(ctx); err != nil {
		return nil, err
	}
	chosen, err := s.negotiate(ctx, q)
	s.dialect.Store(chosen)
	return chosen, err
}

// chooseModel takes the first that the server lists, unless one is named.
func (s *server) chooseModel(ctx context.Context) error {
	if *s.model.Load() != "" {
		return nil
	}
	var list struct{ Data []struct{ ID string } }
	if err := s.endpoint.call(ctx, "models", nil, &list); err != nil {
		return err
	}
	if len(list.Data) == 0 {
		return errors.New("the LLM server has no model")
	}
	s.model.Store(&list.Data[0].ID)
	return nil
}

func (s *server) complete(ctx context.Context, d *dialect, text string, answers []string) (*completion, error) {
	body, err := d.request(*s.model.Load(), text, answers)
	if err != nil {
		return nil, err
	}
	var reply struct{ Choices []completion }
	if err := s.endpoint.call(ctx, "chat/completions", body, &reply); err != nil {
		return nil, err
	}
	if len(reply.Choices) == 0 {
		return nil, errors.New("the LLM server's reply has no choices")
	}
	return &reply.Choices[0], nil
}

// Score implements prompt.LLM.
func (s *server) Score(ctx context.Context, q prompt.Question) ([][]float32, error) {
	ctx, release := s.whileOpen(ctx)
	defer release()
	d, err := s.dialectFor(ctx, q)
	if err != nil {
		return nil, err
	}
	all := make([][]float32, len(q.Prompts))
	isDone := make([]bool, len(q.Prompts))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for i, text := range q.Prompts {
		group.Go(func() (err error) {
			all[i], err = s.scoreOne(ctx, d, text, q)
			isDone[i] = err == nil
			return err
		})
	}
	err = group.Wait()
	done := 0
	for done < len(all) && isDone[done] {
		done++
	}
	s.tally.count(all[:done])
	return all[:done], err
}

// scoreOne gives no answer to a text that the server refuses, so that it does not hold up the feed.
func (s *server) scoreOne(ctx context.Context, d *dialect, text string, q prompt.Question) ([]float32, error) {
	reply, err := s.complete(ctx, d, text, q.Answers)
	if err == nil {
		return reply.scores(q.Answers), nil
	}
	if errors.Is(err, errRefused) {
		_, err = s.complete(ctx, d, plainPrompt(q), q.Answers)
	}
	if errors.Is(err, errRefused) { // The server has been replaced by one that takes other options.
		s.dialect.Store(nil)
	}
	return nil, err
}

func (s *server) HasLikelihoods() bool {
	d := s.dialect.Load()
	return d != nil && d.logprobs
}

func (s *server) Info() Info {
	return s.tally.addTo(Info{Model: *s.model.Load(), Device: "server " + s.endpoint.base.Host})
}

func (s *server) Close() {
	s.end()
	s.endpoint.client.CloseIdleConnections()
}

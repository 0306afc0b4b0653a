package llm

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"
	"unicode"

	"golang.org/x/sync/errgroup"

	"labeltide/learn"
	"labeltide/learn/prompt"
)

// A server has OpenAI's API, as llama-server, Ollama and vLLM do. It is asked for greedy text.
type server struct {
	base   *url.URL
	key    string
	client http.Client
	model  atomic.Pointer[string]
}

func newServer(options Options) (*server, error) {
	base, err := url.Parse(strings.TrimSuffix(strings.TrimSuffix(options.Name, "/"), "/chat/completions"))
	if err != nil || base.Host == "" {
		return nil, errors.New("it is not a URL like http://127.0.0.1:8080")
	} else if base.Path == "" {
		base.Path = "/v1"
	}
	// There is no proxy and no redirect: texts go to this server only.
	s := &server{base: base, key: os.Getenv("LABELTIDE_LLM_KEY"), client: http.Client{
		Timeout: options.Timeout, Transport: &http.Transport{MaxIdleConnsPerHost: atOnce},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	s.model.Store(&options.Model)
	return s, nil
}

const atOnce = 4

var retryPause = 250 * time.Millisecond

// call retries what may pass. No error has the server's words, which may quote a text.
func (s *server) call(ctx context.Context, method, path string, body, into any) error {
	const attempts = 4
	data, err := json.Marshal(body)
	for attempt := 1; err == nil; attempt++ {
		passes, err := s.attempt(ctx, method, path, data, into)
		if !passes || attempt == attempts {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(retryPause << attempt):
		}
	}
	return err
}

// errRefused is the server's answer to one prompt, such as that it is too long.
var errRefused = errors.New("the LLM server refused a prompt")

func (s *server) attempt(ctx context.Context, method, path string, body []byte, into any) (passes bool, err error) {
	if method == http.MethodGet {
		body = nil
	}
	request, err := http.NewRequestWithContext(ctx, method, s.base.JoinPath(path).String(), bytes.NewReader(body))
	if err != nil {
		return false, err
	}
	if request.Header.Set("Content-Type", "application/json"); s.key != "" {
		request.Header.Set("Authorization", "Bearer "+s.key)
	}
	response, err := s.client.Do(request)
	if err != nil {
		return true, fmt.Errorf("the LLM server does not answer: %w", err)
	}
	defer response.Body.Close()
	switch code := response.StatusCode; code {
	case http.StatusOK:
		if err := json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(into); err != nil {
			return true, errors.New("the LLM server's reply is not the JSON of OpenAI's API")
		}
		return false, nil
	case http.StatusBadRequest, http.StatusRequestEntityTooLarge:
		return false, fmt.Errorf("%w (%s): check its context size, and prompt.model", errRefused, response.Status)
	case http.StatusUnauthorized, http.StatusForbidden:
		return false, fmt.Errorf("the LLM server answered %s: set LABELTIDE_LLM_KEY", response.Status)
	default:
		return code >= 500 || code == http.StatusTooManyRequests, fmt.Errorf("the LLM server answered %s to /%s: check the URL, and prompt.model", response.Status, path)
	}
}

func (s *server) complete(ctx context.Context, text string, longest int) (string, error) {
	if *s.model.Load() == "" {
		var list struct{ Data []struct{ ID string } }
		if err := s.call(ctx, http.MethodGet, "models", nil, &list); err != nil {
			return "", err
		} else if len(list.Data) == 0 {
			return "", errors.New("the LLM server has no model")
		}
		s.model.Store(&list.Data[0].ID)
	}
	var answer struct {
		Choices []struct{ Message struct{ Content string } }
	}
	err := s.call(ctx, http.MethodPost, "chat/completions", map[string]any{
		"model": *s.model.Load(), "messages": []map[string]string{{"role": "user", "content": text}}, "temperature": 0,
		"max_tokens": 12 + longest/2, "chat_template_kwargs": map[string]bool{"enable_thinking": false},
	}, &answer)
	if err != nil {
		return "", err
	} else if len(answer.Choices) == 0 {
		return "", errors.New("the LLM server's reply has no choices")
	}
	return answer.Choices[0].Message.Content, nil
}

func words(s string) []string {
	return strings.FieldsFunc(learn.Fold(s), func(r rune) bool { return !unicode.In(r, unicode.L, unicode.N, unicode.M, unicode.So) })
}

// named returns the answer that a reply names first, or -1. Of two that start at one word, the longer counts.
func named(reply string, answers []string) int {
	if exact := slices.IndexFunc(answers, func(a string) bool { return learn.Fold(a) == learn.Fold(reply) }); exact >= 0 {
		return exact
	}
	for said := words(reply); len(said) > 0; said = said[1:] {
		best, length := -1, 0
		for i, answer := range answers {
			if want := words(answer); len(want) > length && len(want) <= len(said) && slices.Equal(want, said[:len(want)]) {
				best, length = i, len(want)
			}
		}
		if best >= 0 {
			return best
		}
	}
	return -1
}

// Score gives most to the answer that is named. If none is, the scores are even.
func (s *server) Score(ctx context.Context, q prompt.Question) ([][]float32, error) {
	const trust = 0.9
	all, k, longest := make([][]float32, len(q.Prompts)), float32(len(q.Answers)), 0
	for _, answer := range q.Answers {
		longest = max(longest, len(answer))
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for i, text := range q.Prompts {
		group.Go(func() error {
			reply, err := s.complete(ctx, text, longest)
			if errors.Is(err, errRefused) { // If it takes another text, this one alone must not hold up the feed.
				_, err = s.complete(ctx, q.Shared+"text", longest)
			}
			if answer := named(reply, q.Answers); err == nil && answer < 0 {
				all[i] = slices.Repeat([]float32{1 / k}, len(q.Answers))
			} else if err == nil {
				all[i] = slices.Repeat([]float32{(1 - trust) / k}, len(q.Answers))
				all[i][answer] += trust
			}
			return err
		})
	}
	err := group.Wait()
	if missing := slices.IndexFunc(all, func(scores []float32) bool { return scores == nil }); missing >= 0 {
		all = all[:missing]
	}
	return all, err
}

func (*server) HasLikelihoods() bool { return false }

func (s *server) Info() Info { return Info{Model: *s.model.Load(), Device: "server " + s.base.Host} }

func (s *server) Close() { s.client.CloseIdleConnections() }

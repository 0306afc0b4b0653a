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
	"strings"
	"time"
)

// An endpoint makes HTTP requests to a server with OpenAI's API. No error has the server's words, which may quote a text.
type endpoint struct {
	base   *url.URL
	key    string
	client http.Client
}

func newEndpoint(options Options) (*endpoint, error) {
	address := strings.TrimSuffix(options.Name, "/")
	address = strings.TrimSuffix(address, "/chat/completions")
	base, err := url.Parse(address)
	if err != nil || base.Host == "" {
		return nil, errors.New("it is not a URL like http://127.0.0.1:8080")
	}
	if base.Path == "" {
		base.Path = "/v1"
	}
	// There is no proxy and no redirect: texts go to this server only.
	client := http.Client{
		Timeout:       options.Timeout,
		Transport:     &http.Transport{MaxIdleConnsPerHost: atOnce},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return &endpoint{base: base, key: os.Getenv("LABELTIDE_LLM_KEY"), client: client}, nil
}

var retryPause = 250 * time.Millisecond

// call retries what may pass. A request without a body is a GET.
func (e *endpoint) call(ctx context.Context, path string, body []byte, into any) error {
	const attempts = 4
	for attempt := 1; ; attempt++ {
		mayPass, err := e.attempt(ctx, path, body, into)
		if !mayPass || attempt == attempts {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(retryPause << attempt):
		}
	}
}

// errRefused is the server's answer to one request, such as that its prompt is too long, or that it has an unknown option.
var errRefused = errors.New("the LLM server refused a prompt")

func (e *endpoint) attempt(ctx context.Context, path string, body []byte, into any) (mayPass bool, err error) {
	const mostReplyBytes = 8 << 20
	method := http.MethodPost
	if body == nil {
		method = http.MethodGet
	}
	request, err := http.NewRequestWithContext(ctx, method, e.base.JoinPath(path).String(), bytes.NewReader(body))
	if err != nil {
		return false, err
	}
	request.Header.Set("Content-Type", "application/json")
	if e.key != "" {
		request.Header.Set("Authorization", "Bearer "+e.key)
	}
	response, err := e.client.Do(request)
	if err != nil {
		return true, fmt.Errorf("the LLM server does not answer: %w", err)
	}
	defer response.Body.Close()
	switch code := response.StatusCode; code {
	case http.StatusOK:
		if err := json.NewDecoder(io.LimitReader(response.Body, mostReplyBytes)).Decode(into); err != nil {
			return true, errors.New("the LLM server's reply is not the JSON of OpenAI's API")
		}
		return false, nil
	case http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity:
		return false, fmt.Errorf("%w (%s): check its context size, and prompt.model", errRefused, response.Status)
	case http.StatusUnauthorized, http.StatusForbidden:
		return false, fmt.Errorf("the LLM server answered %s: set LABELTIDE_LLM_KEY", response.Status)
	default:
		mayPass = code >= 500 || code == http.StatusTooManyRequests
		return mayPass, fmt.Errorf("the LLM server answered %s to /%s: check the URL, and prompt.model", response.Status, path)
	}
}

package webhook

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"labeltide/daemon/config"
)

// A receiver is where events go.
type receiver struct {
	url config.SecretURL
	key []byte // nil if requests are not signed
}

func findReceiver(settings *config.Webhook) (to receiver, err error) {
	to.url = settings.URL
	if settings.URLFile != "" {
		data, err := os.ReadFile(settings.URLFile)
		if err != nil {
			return to, fmt.Errorf("webhook.url_file: %w", err)
		}
		to.url = config.SecretURL(bytes.TrimSpace(data))
		if err := to.url.Check(); err != nil {
			return to, fmt.Errorf("webhook.url_file: its content %w", err)
		}
	}
	switch {
	case settings.SecretFile != "":
		data, err := os.ReadFile(settings.SecretFile)
		if err != nil {
			return to, fmt.Errorf("webhook.secret_file: %w", err)
		}
		to.key, err = keyOf(string(data), "webhook.secret_file")
		return to, err
	case settings.SecretEnv != "":
		to.key, err = keyOf(os.Getenv(settings.SecretEnv), "webhook.secret_env")
	}
	return to, err
}

// keyOf takes a secret as it is, or decodes one that is written as Standard Webhooks' libraries do.
func keyOf(secret, setting string) ([]byte, error) {
	secret = strings.TrimSpace(secret)
	key := []byte(secret)
	if encoded, isEncoded := strings.CutPrefix(secret, "whsec_"); isEncoded {
		var err error
		if key, err = base64.StdEncoding.DecodeString(encoded); err != nil {
			return nil, fmt.Errorf("%s: what follows whsec_ is not base64", setting)
		}
	}
	if len(key) == 0 {
		return nil, fmt.Errorf("%s: the secret is missing or empty", setting)
	}
	return key, nil
}

// signature is that of Standard Webhooks.
func signature(key []byte, m message, timestamp string) string {
	mac := hmac.New(sha256.New, key)
	fmt.Fprintf(mac, "%s.%s.%s", m.id, timestamp, m.body)
	return "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

type client struct{ http.Client }

// newClient follows no redirect, which would send events to a place that the config does not name.
func newClient(timeout time.Duration) *client {
	return &client{http.Client{
		Timeout:       timeout,
		Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, IdleConnTimeout: time.Minute},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// post tries once. Its error has neither the URL nor anything that the receiver has written.
func (c *client) post(ctx context.Context, to receiver, m message) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, string(to.url), bytes.NewReader(m.body))
	if err != nil {
		return c.plainError(err)
	}
	timestamp := strconv.FormatInt(time.Now().Unix(), 10)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "labeltide")
	request.Header.Set("Webhook-Id", m.id)
	request.Header.Set("Webhook-Timestamp", timestamp)
	if to.key != nil {
		request.Header.Set("Webhook-Signature", signature(to.key, m, timestamp))
	}
	response, err := c.Do(request)
	if err != nil {
		return c.plainError(err)
	}
	defer response.Body.Close()
	const mostRead = 64 << 10
	_, _ = io.CopyN(io.Discard, response.Body, mostRead) // The connection can then be used again.
	if response.StatusCode >= http.StatusOK && response.StatusCode < http.StatusMultipleChoices {
		return nil
	}
	seconds, _ := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 16)
	return &refusal{status: response.StatusCode, pause: time.Duration(seconds) * time.Second}
}

func (c *client) plainError(err error) error {
	withURL, hasURL := errors.AsType[*url.Error](err)
	switch {
	case !hasURL:
		return err
	case withURL.Timeout():
		return fmt.Errorf("no answer within %s", c.Timeout)
	case strings.Contains(withURL.Err.Error(), "malformed"): // It quotes the answer, which may echo the request.
		return errors.New("the answer is not HTTP")
	}
	if network, is := errors.AsType[*net.OpError](err); is { // Without its ports, the same failure is logged once.
		return network.Err
	}
	return withURL.Err
}

// A refusal is an answer other than success.
type refusal struct {
	status int
	pause  time.Duration // that the receiver asks for
}

func (r *refusal) Error() string {
	text := strings.TrimSpace(fmt.Sprintf("the receiver answered %d %s", r.status, http.StatusText(r.status)))
	if r.status >= http.StatusMultipleChoices && r.status < http.StatusBadRequest {
		text += ", and redirects are not followed"
	}
	return text
}

func pauseAskedBy(err error) time.Duration {
	if r, is := errors.AsType[*refusal](err); is {
		return r.pause
	}
	return 0
}

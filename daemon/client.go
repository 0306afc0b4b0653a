package daemon

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"labeltide/ingest"
)

// A Client calls the HTTP API of a running daemon.
type Client struct {
	base, token string
	http        http.Client
}

// NewClient finds the daemon that runs on a state folder, or the one at an address.
func NewClient(dir, address string) (*Client, error) {
	transport := &http.Transport{} // It has no proxy: texts and the token go to the daemon only.
	if address == "" {
		addresses, err := ReadAddresses(dir)
		if err != nil {
			return nil, err
		}
		address = addresses.base()
		transport.TLSClientConfig = &tls.Config{InsecureSkipVerify: true, VerifyConnection: func(s tls.ConnectionState) error {
			if !bytes.Equal(s.PeerCertificates[0].Raw, addresses.Certificate) {
				return errors.New("the certificate is not the daemon's")
			}
			return nil
		}}
	} else if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	token, err := findToken(dir)
	if err != nil {
		return nil, fmt.Errorf("finding the daemon's token (or set LABELTIDE_TOKEN): %w", err)
	}
	return &Client{strings.TrimSuffix(address, "/"), token, http.Client{Timeout: 5 * time.Minute, Transport: transport}}, nil
}

// Close releases the connection.
func (c *Client) Close() { c.http.CloseIdleConnections() }

var errFull = errors.New("the feed stays full or busy: the daemon is not keeping up")

// call sends a request, and decodes the reply into a value that is not nil.
func (c *Client) call(ctx context.Context, method, path string, body []byte, into any) error {
	request, err := http.NewRequestWithContext(ctx, method, c.base+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+c.token)
	response, err := c.http.Do(request)
	if err != nil {
		return fmt.Errorf("the daemon does not answer: %w", err)
	}
	defer response.Body.Close()
	if read, is := into.(bodyReader); is && response.StatusCode == http.StatusOK {
		return read(response.Body)
	}
	reply, err := io.ReadAll(response.Body)
	switch {
	case err != nil:
		return err
	case response.StatusCode == http.StatusTooManyRequests:
		return errFull
	case response.StatusCode >= http.StatusMultipleChoices:
		refusal := errorReply{response.Status}
		_ = json.Unmarshal(reply, &refusal)
		return errors.New(refusal.Error)
	case into != nil:
		return json.Unmarshal(reply, into)
	}
	return nil
}

// A bodyReader takes a reply that is not JSON.
type bodyReader func(io.Reader) error

// Status asks for the daemon's.
func (c *Client) Status(ctx context.Context) (status Status, err error) {
	return status, c.call(ctx, http.MethodGet, "/v1/status", nil, &status)
}

// Feed returns the status of the named feed, or without a name of the only one.
func (c *Client) Feed(ctx context.Context, name string) (FeedStatus, error) {
	status, err := c.Status(ctx)
	if err != nil {
		return FeedStatus{}, err
	}
	var names []string
	for _, feed := range status.Feeds {
		if names = append(names, feed.Name); feed.Name == name || name == "" && len(status.Feeds) == 1 {
			return feed, nil
		}
	}
	return FeedStatus{}, fmt.Errorf("choose one of the feeds %v with --feed", names)
}

// Get decodes one of a feed's resources, such as "labels".
func (c *Client) Get(ctx context.Context, feed, resource string, into any) error {
	return c.call(ctx, http.MethodGet, feedPath(feed, resource), nil, into)
}

// Post has a feed carry out an operation, such as "rollback". The reply may be nil.
func (c *Client) Post(ctx context.Context, feed, operation string, request, reply any) error {
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	return c.call(ctx, http.MethodPost, feedPath(feed, operation), body, reply)
}

func feedPath(feed, rest string) string { return "/v1/feeds/" + url.PathEscape(feed) + "/" + rest }

// Send publishes texts, and returns how many JetStream has confirmed. subject may be empty.
func (c *Client) Send(ctx context.Context, feed, subject string, records []ingest.Record) (int, error) {
	return c.publish(ctx, feedPath(feed, "texts?subject="+url.QueryEscape(subject)), records)
}

// Teach publishes true labels, and returns how many JetStream has confirmed.
func (c *Client) Teach(ctx context.Context, feed string, records []ingest.Record) (int, error) {
	return c.publish(ctx, feedPath(feed, "labels"), records)
}

// publish packs records into messages that any server takes, and waits while the stream is full.
func (c *Client) publish(ctx context.Context, path string, records []ingest.Record) (sent int, err error) {
	const messageRecords, messageBytes, patience = 500, 128 << 10, time.Minute
	for sent < len(records) {
		var body []byte
		n := 0
		for ; sent+n < len(records) && n < messageRecords && (n == 0 || len(body)+len(records[sent+n].Text) < messageBytes); n++ {
			body = ingest.AppendRecord(body, &records[sent+n])
		}
		err = c.call(ctx, http.MethodPost, path, body, nil)
		for began := time.Now(); errors.Is(err, errFull) && time.Since(began) < patience && sleep(ctx, 100*time.Millisecond); {
			err = c.call(ctx, http.MethodPost, path, body, nil)
		}
		if err != nil {
			return sent, fmt.Errorf("line %d and those after it were not sent: %w", records[sent].Line, err)
		}
		sent += n
	}
	return sent, nil
}

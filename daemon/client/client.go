// Package client calls the HTTP API of a running daemon. The subcommands use it.
package client

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"labeltide/daemon/access"
	"labeltide/daemon/api/wire"
	"labeltide/hub"
)

// A Client is for one daemon.
type Client struct {
	Base, Token string
	HTTP        http.Client
}

// New finds the daemon that runs on a state folder, or the one at an address.
func New(dir, address string) (*Client, error) {
	transport := &http.Transport{} // It has no proxy: texts and the token go to the daemon only.
	if address == "" {
		addresses, err := access.ReadAddresses(dir)
		if err != nil {
			return nil, err
		}
		address = addresses.Base()
		transport.TLSClientConfig = trustingOnly(addresses.Certificate)
	} else if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	token, err := access.FindToken(dir)
	if err != nil {
		return nil, fmt.Errorf("finding the daemon's token (or set LABELTIDE_TOKEN): %w", err)
	}
	return &Client{Base: strings.TrimSuffix(address, "/"), Token: token, HTTP: http.Client{Timeout: 5 * time.Minute, Transport: transport}}, nil
}

// trustingOnly accepts one certificate, whatever name it is for.
func trustingOnly(certificate []byte) *tls.Config {
	return &tls.Config{InsecureSkipVerify: true, VerifyConnection: func(s tls.ConnectionState) error {
		if !bytes.Equal(s.PeerCertificates[0].Raw, certificate) {
			return errors.New("the certificate is not the daemon's")
		}
		return nil
	}}
}

// Close releases the connection.
func (c *Client) Close() { c.HTTP.CloseIdleConnections() }

var errFull = errors.New("the feed stays full or busy: the daemon is not keeping up")

// A bodyReader takes a reply that is not JSON.
type bodyReader func(io.Reader) error

// call sends a request, and decodes the reply into a value that is not nil.
func (c *Client) call(ctx context.Context, method, path string, body []byte, into any) error {
	request, err := http.NewRequestWithContext(ctx, method, c.Base+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+c.Token)
	response, err := c.HTTP.Do(request)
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
		refusal := wire.ErrorReply{Error: response.Status}
		_ = json.Unmarshal(reply, &refusal)
		return wire.WithStatus(response.StatusCode, errors.New(refusal.Error))
	case into != nil:
		return json.Unmarshal(reply, into)
	}
	return nil
}

// Status asks for the daemon's.
func (c *Client) Status(ctx context.Context) (status wire.Status, err error) {
	err = c.call(ctx, http.MethodGet, "/v1/status", nil, &status)
	return status, err
}

// Feed returns the status of the named feed, or without a name of the only one.
func (c *Client) Feed(ctx context.Context, name string) (wire.FeedStatus, error) {
	status, err := c.Status(ctx)
	if err != nil {
		return wire.FeedStatus{}, err
	}
	var names []string
	for _, feed := range status.Feeds {
		if feed.Name == name || name == "" && len(status.Feeds) == 1 {
			return feed, nil
		}
		names = append(names, feed.Name)
	}
	if slices.ContainsFunc(status.Unconfigured, func(u wire.Unconfigured) bool { return u.Name == name }) {
		return wire.FeedStatus{Name: name}, &wire.UnconfiguredError{Feed: name}
	}
	return wire.FeedStatus{}, fmt.Errorf("choose one of the feeds %v with --feed", names)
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

// Backup writes a copy of the daemon's state file.
func (c *Client) Backup(ctx context.Context, to io.Writer) error {
	return c.download(ctx, "/v1/backup", to)
}

// SaveModel writes a feed's model as one file.
func (c *Client) SaveModel(ctx context.Context, feed string, withTexts bool, to io.Writer) error {
	return c.download(ctx, feedPath(feed, fmt.Sprint("model-file?texts=", withTexts)), to)
}

// Download writes one of a feed's resources, however long that takes.
func (c *Client) Download(ctx context.Context, feed, resource string, to io.Writer) error {
	return c.download(ctx, feedPath(feed, resource), to)
}

func (c *Client) download(ctx context.Context, path string, to io.Writer) error {
	c.HTTP.Timeout = 0
	return c.call(ctx, http.MethodGet, path, nil, bodyReader(func(body io.Reader) error {
		_, err := io.Copy(to, body)
		return err
	}))
}

// Export writes a feed's model into a folder.
func (c *Client) Export(ctx context.Context, feed, dir string) error {
	return c.Get(ctx, feed, "model", bodyReader(func(body io.Reader) error {
		archive := tar.NewReader(body)
		for {
			header, err := archive.Next()
			if errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
			if err := (hub.ExportedFile{Name: header.Name, Content: archive}).Save(dir); err != nil {
				return err
			}
		}
	}))
}

package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"labeltide/daemon/api/wire"
	"labeltide/daemon/pace"
	"labeltide/ingest/record"
)

// Send publishes texts, and returns how many JetStream has confirmed. subject may be empty.
func (c *Client) Send(ctx context.Context, feed, subject string, records []record.Record) (sent int, err error) {
	path := feedPath(feed, "texts?subject="+url.QueryEscape(subject))
	for sent < len(records) {
		n, err := c.publish(ctx, path, records[sent:], nil)
		if err != nil {
			return sent, err
		}
		sent += n
	}
	return sent, nil
}

// Teach publishes true labels, and waits for what becomes of them. The lines in the receipt are the records' own.
func (c *Client) Teach(ctx context.Context, feed string, records []record.Record) (all wire.Receipt, err error) {
	for len(records) > 0 {
		var receipt wire.Receipt
		n, err := c.publish(ctx, feedPath(feed, "labels?wait=true"), records, &receipt)
		if err != nil {
			return all, err
		}
		all.Stored += receipt.Stored
		all.Corrected += receipt.Corrected
		all.Added = append(all.Added, receipt.Added...)
		for _, refused := range receipt.Refused {
			refused.Line = records[min(max(1, refused.Line), n)-1].Line
			all.Refused = append(all.Refused, refused)
		}
		records = records[n:]
	}
	return all, nil
}

// publish sends the first records in a message that any server takes, and returns how many. It waits while the stream is full.
func (c *Client) publish(ctx context.Context, path string, records []record.Record, reply any) (n int, err error) {
	const mostRecords, mostBytes, patience = 500, 128 << 10, time.Minute
	var body []byte
	for ; n < min(len(records), mostRecords); n++ {
		longer := record.AppendRecord(body, &records[n])
		if n > 0 && len(longer) > mostBytes {
			break
		}
		body = longer
	}
	began := time.Now()
	err = pace.Retry(ctx, 100*time.Millisecond, func() error {
		err := c.call(ctx, http.MethodPost, path, body, reply)
		if errors.Is(err, errFull) && time.Since(began) < patience {
			return err
		}
		return pace.Final(err)
	}, func(error) {})
	switch {
	case err == nil:
		return n, nil
	case wire.StatusOf(err) == http.StatusGatewayTimeout:
		return 0, fmt.Errorf("lines %d to %d: %w; no later line was sent", records[0].Line, records[n-1].Line, err)
	}
	return 0, fmt.Errorf("line %d and those after it were not sent: %w", records[0].Line, err)
}

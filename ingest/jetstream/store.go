package jetstream

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"
)

// IsFull reports whether a stream refused a message for want of room.
func IsFull(err error) bool {
	var api *natsjs.APIError
	return errors.As(err, &api) && strings.Contains(api.Description, "maximum bytes exceeded")
}

// headerRoom is what our headers take of a message, at most.
const headerRoom = 512

// MaxBody is the largest body that the server takes.
func (c *Conn) MaxBody() int { return int(c.MaxPayload()) - headerRoom }

// NewMessage returns a message with an id by which JetStream drops a repeat of it.
func NewMessage(subject, id string, data []byte) *nats.Msg {
	return &nats.Msg{Subject: subject, Data: data, Header: nats.Header{natsjs.MsgIDHeader: {id}}}
}

// StoreOne publishes a message, and returns its sequence once JetStream has confirmed it.
func (c *Conn) StoreOne(ctx context.Context, message *nats.Msg) (uint64, error) {
	ack, err := c.js.PublishMsg(ctx, message)
	if err != nil {
		return 0, c.publishError(message, err)
	}
	return ack.Sequence, nil
}

// Store publishes messages, and returns once JetStream has confirmed them all.
func (c *Conn) Store(ctx context.Context, messages ...*nats.Msg) error {
	const mostInFlight = 1024
	for chunk := range slices.Chunk(messages, mostInFlight) {
		if err := c.storeAtOnce(ctx, chunk); err != nil {
			return err
		}
	}
	return nil
}

// storeAtOnce publishes all of the messages before it waits for the first confirmation.
func (c *Conn) storeAtOnce(ctx context.Context, messages []*nats.Msg) error {
	confirmations := make([]natsjs.PubAckFuture, 0, len(messages))
	for _, message := range messages {
		confirmation, err := c.js.PublishMsgAsync(message)
		if err != nil {
			return c.publishError(message, err)
		}
		confirmations = append(confirmations, confirmation)
	}
	for _, confirmation := range confirmations {
		select {
		case <-confirmation.Ok():
		case err := <-confirmation.Err():
			return c.publishError(confirmation.Msg(), err)
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

func (c *Conn) publishError(message *nats.Msg, cause error) error {
	return fmt.Errorf("publishing to %s: %w", message.Subject, c.Explain(cause))
}

package client

import (
	"context"
	"net/url"

	"labeltide/daemon/api/wire"
)

// Claim gets texts to label, which nobody else is then handed for a while.
func (c *Client) Claim(ctx context.Context, feed string, claim wire.Claim) ([]wire.Ask, error) {
	var reply wire.Asks
	err := c.Post(ctx, feed, "asks", claim, &reply)
	return reply.Asks, err
}

// Quality asks how right a feed is. span may have the parameters from, to and zone.
func (c *Client) Quality(ctx context.Context, feed string, span url.Values) (quality wire.Quality, err error) {
	err = c.Get(ctx, feed, "quality?"+span.Encode(), &quality)
	return quality, err
}

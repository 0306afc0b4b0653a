// Package pace is how the daemon's loops wait, retry and wind down.
package pace

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// Sleep waits, and returns false if ctx ends first.
func Sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-ctx.Done():
		return false
	case <-timer.C:
		return true
	}
}

// RetryEvery is the pause between attempts at something that needs NATS.
const RetryEvery = 500 * time.Millisecond

// Retry calls try until it succeeds, returns a Final error, or ctx ends. It reports each other failure.
func Retry(ctx context.Context, every time.Duration, try func() error, report func(error)) error {
	_, err := backoff.Retry(ctx,
		func() (struct{}, error) { return struct{}{}, try() },
		backoff.WithBackOff(backoff.NewConstantBackOff(every)),
		backoff.WithMaxElapsedTime(0),
		backoff.WithNotify(func(err error, _ time.Duration) { report(err) }),
	)
	return err
}

// Final marks an error that Retry should return.
func Final(err error) error { return backoff.Permanent(err) }

// Until waits for a condition, or for ctx to end.
func Until(ctx context.Context, every time.Duration, condition func() bool) error {
	errNotYet := errors.New("not yet")
	return Retry(ctx, every, func() error {
		if !condition() {
			return errNotYet
		}
		return nil
	}, func(error) {})
}

// drainTime is how long work in hand may take after the signal to stop.
const drainTime = 15 * time.Second

// WithGrace returns a context that ends drainTime after ctx does.
func WithGrace(ctx context.Context) (context.Context, func()) {
	late, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		Sleep(late, drainTime)
		cancel()
	})
	return late, func() {
		stop()
		cancel()
	}
}

package jetstream

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats-server/v2/server"
	natsjs "github.com/nats-io/nats.go/jetstream"
)

// ConsumerPrefix starts the name of each feed's durable consumer. The feed's name follows.
const ConsumerPrefix = "labeltide-"

func (s *Stream) consumerConfig(from uint64) natsjs.ConsumerConfig {
	config := natsjs.ConsumerConfig{DeliverPolicy: natsjs.DeliverByStartSequencePolicy, OptStartSeq: from}
	if len(s.filters) == 1 { // This form puts the subject in the request's own, where permissions can name it.
		config.FilterSubject = s.filters[0]
	} else {
		config.FilterSubjects = s.filters
	}
	return config
}

// durableConsumer finds a feed's consumer, or makes it from a sequence on.
func (s *Stream) durableConsumer(ctx context.Context, name string, from uint64, acks natsjs.AckPolicy) (natsjs.Consumer, error) {
	config := s.consumerConfig(from)
	config.Durable = name
	config.AckPolicy = acks
	config.MaxAckPending = 8 * pullMessages
	if acks == natsjs.AckExplicitPolicy {
		config.AckWait = ackWait
		config.MaxAckPending = 64 * pullMessages
	}
	consumer, err := s.js.Consumer(ctx, name)
	if errors.Is(err, natsjs.ErrConsumerNotFound) {
		return s.createConsumer(ctx, config)
	} else if err != nil {
		return nil, err
	}

	info := consumer.CachedInfo()
	old := info.Config
	if info.NumWaiting > 0 && (acks == natsjs.AckAllPolicy || old.AckPolicy == natsjs.AckAllPolicy) {
		return nil, fmt.Errorf("another daemon reads the consumer %s: to share the feed, set nats.replicas on all", name)
	}
	if old.AckPolicy != acks { // The feed has become shared, or ceased to be.
		config.OptStartSeq = answered(info) + 1
		if err := s.js.DeleteConsumer(ctx, name); err != nil {
			return nil, err
		}
		return s.createConsumer(ctx, config)
	}
	if old.FilterSubject == config.FilterSubject && slices.Equal(old.FilterSubjects, config.FilterSubjects) {
		return consumer, nil
	}
	old.FilterSubject = config.FilterSubject
	old.FilterSubjects = config.FilterSubjects
	return s.fitted(ctx, old, s.js.UpdateConsumer)
}

func (s *Stream) createConsumer(ctx context.Context, config natsjs.ConsumerConfig) (natsjs.Consumer, error) {
	return s.fitted(ctx, config, s.js.CreateConsumer)
}

// fitted makes or updates a consumer within the limits of the server, the account and the stream. A client cannot read
// them all, but the server fills in a setting that is left out with one that it allows.
func (s *Stream) fitted(ctx context.Context, config natsjs.ConsumerConfig,
	request func(context.Context, natsjs.ConsumerConfig) (natsjs.Consumer, error),
) (natsjs.Consumer, error) {
	if limit := s.js.CachedInfo().Config.ConsumerLimits.InactiveThreshold; limit > 0 {
		config.InactiveThreshold = min(config.InactiveThreshold, limit)
	}
	consumer, err := request(ctx, config)
	if HasCode(err, server.JSConsumerMaxPendingAckExcessErrF, server.JSConsumerMaxRequestBatchExceededF) {
		config.MaxAckPending = 0
		config.MaxRequestBatch = 0
		return request(ctx, config)
	}
	return consumer, err
}

// fitBatch returns the most messages that one request may ask a consumer for.
func fitBatch(consumer natsjs.Consumer, wanted int) int {
	if limit := consumer.CachedInfo().Config.MaxRequestBatch; limit > 0 {
		return min(wanted, limit)
	}
	return wanted
}

// HasCode reports whether the server has answered with one of these errors.
func HasCode(err error, codes ...server.ErrorIdentifier) bool {
	api, is := errors.AsType[*natsjs.APIError](err)
	return is && slices.Contains(codes, server.ErrorIdentifier(api.ErrorCode))
}

// durables lists the stream's durable consumers.
func (s *Stream) durables(ctx context.Context) ([]*natsjs.ConsumerInfo, error) {
	var all []*natsjs.ConsumerInfo
	list := s.js.ListConsumers(ctx)
	for info := range list.Info() {
		if info.Config.Durable != "" {
			all = append(all, info)
		}
	}
	return all, list.Err()
}

// feedConsumers lists the consumers of feeds, on any daemon.
func (s *Stream) feedConsumers(ctx context.Context) ([]*natsjs.ConsumerInfo, error) {
	all, err := s.durables(ctx)
	return slices.DeleteFunc(all, func(info *natsjs.ConsumerInfo) bool { return !strings.HasPrefix(info.Name, ConsumerPrefix) }), err
}

// Succeed makes a feed's consumer, if it has none, where the furthest of some other feeds has come to. predecessors has their
// learners' cursors, by consumer. It returns the name of that consumer, or "" if it made nothing.
func (s *Stream) Succeed(ctx context.Context, consumer string, predecessors map[string]Cursor) (string, error) {
	all, err := s.feedConsumers(ctx)
	if err != nil {
		return "", err
	}
	var (
		furthest *natsjs.ConsumerInfo
		reached  uint64
	)
	for _, info := range all {
		if info.Name == consumer {
			return "", nil
		}
		learned, isPredecessor := predecessors[info.Name]
		if !isPredecessor || !sameFilters(filtersOf(info), s.filters) {
			continue
		}
		if theirs := answeredOrLearned(info, learned); furthest == nil || theirs > reached {
			furthest = info
			reached = theirs
		}
	}
	if furthest == nil {
		return "", nil
	}
	_, err = s.durableConsumer(ctx, consumer, reached+1, furthest.Config.AckPolicy)
	return furthest.Name, err
}

func filtersOf(info *natsjs.ConsumerInfo) []string {
	if info.Config.FilterSubject != "" {
		return []string{info.Config.FilterSubject}
	}
	return info.Config.FilterSubjects
}

func sameFilters(a, b []string) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}

// Answered returns the sequence up to which a consumer's messages are acknowledged.
func (s *Stream) Answered(ctx context.Context, consumer string) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, quickTimeout)
	defer cancel()
	c, err := s.js.Consumer(ctx, consumer)
	if err != nil {
		return 0, err
	}
	return answered(c.CachedInfo()), nil
}

func answered(info *natsjs.ConsumerInfo) uint64 {
	floor := max(info.AckFloor.Stream, max(1, info.Config.OptStartSeq)-1)
	if info.NumAckPending == 0 {
		return max(floor, info.Delivered.Stream)
	}
	return floor
}

// answeredOrLearned is answered for a feed that has stopped. After a crash, what the consumer had handed out is answered at once,
// but acknowledged only with the next message or when the server repeats it. The learner's cursor shows that it has its results.
func answeredOrLearned(info *natsjs.ConsumerInfo, learned Cursor) uint64 {
	isHandedOut := learned.Stream == info.Stream && learned.Sequence <= info.Delivered.Stream
	if !isHandedOut {
		return answered(info)
	}
	return max(answered(info), learned.Sequence)
}

// Backlog returns the number of messages that a consumer has not delivered, or that are not acknowledged.
func (s *Stream) Backlog(ctx context.Context, consumer string) (uint64, error) {
	c, err := s.js.Consumer(ctx, consumer)
	if err != nil {
		return 0, err
	}
	return backlog(c.CachedInfo()), nil
}

func backlog(info *natsjs.ConsumerInfo) uint64 { return info.NumPending + uint64(info.NumAckPending) }

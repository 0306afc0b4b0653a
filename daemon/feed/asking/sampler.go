package asking

import (
	"math/rand/v2"

	"labeltide/daemon/config"
	"labeltide/daemon/feed/handoff"
	"labeltide/daemon/feed/streams"
	"labeltide/learn"
)

// A Sampler gives every record that is served the same chance to be asked about. It is a sink of the server, because the learner
// skips records under overload, and may see another snapshot's answer than the one that was given.
type Sampler struct {
	chance  float64
	streams *streams.Streams
}

// NewSampler returns a feed's.
func NewSampler(feed *config.Feed, s *streams.Streams) *Sampler {
	return &Sampler{chance: randomPart * feed.AskShare, streams: s}
}

// Stored does not wait for JetStream. An ask that is lost leaves the sample as random as it was.
func (s *Sampler) Stored(batch *handoff.Answered) {
	for i := range batch.Predictions {
		p := &batch.Predictions[i]
		if rand.Float64() >= s.chance || p.Class == learn.NoClass { // An empty text takes no label.
			continue
		}
		ask := drawnAsServed(p, batch.Snapshot.Model)
		if m := s.streams.AskMessage(&ask); m != nil {
			_ = s.streams.Get().Conn.PublishMsg(m)
		}
	}
}

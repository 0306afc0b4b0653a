package llm

import (
	"fmt"
	"log/slog"
	"math/bits"
	"sync"
)

// It is a problem if tooManyMisses of the last recentReplies give no answer.
const (
	recentReplies = 20
	tooManyMisses = 5
)

// A tally counts the texts that a model gave no answer to. It is safe for concurrent use.
type tally struct {
	log    *slog.Logger
	advice string // on what to do about many of them

	mu         sync.Mutex
	unanswered uint64
	recent     uint32 // a bit for each recent text, set if it had no answer
	replies    int    // up to recentReplies
	hasWarned  bool
}

// count takes what Score returns. The first time that there is a problem it warns, since a run on files has no status.
func (t *tally) count(all [][]float32) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, scores := range all {
		t.replies = min(t.replies+1, recentReplies)
		t.recent = t.recent << 1 % (1 << recentReplies)
		if len(scores) == 0 {
			t.unanswered++
			t.recent++
		}
	}
	if problem := t.problem(); problem != "" && !t.hasWarned {
		t.hasWarned = true
		t.log.Warn(problem)
	}
}

func (t *tally) problem() string {
	misses := bits.OnesCount32(t.recent)
	if misses < tooManyMisses {
		return ""
	}
	return fmt.Sprintf("the LLM gave no label to %d of its last %d texts: %s", misses, t.replies, t.advice)
}

// addTo returns a model's Info with the tally's part filled in.
func (t *tally) addTo(info Info) Info {
	t.mu.Lock()
	defer t.mu.Unlock()
	info.Unanswered = t.unanswered
	info.Problem = t.problem()
	return info
}

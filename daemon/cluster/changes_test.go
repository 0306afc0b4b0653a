package cluster

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

// A bucket keeps objects as a lease does.
type bucket struct {
	names                map[string]string // by role
	objects              map[string][]byte // by name
	uploaded, downloaded int               // bytes
}

func (b *bucket) publish(t *testing.T, c chain, parts map[string][]byte) chain {
	t.Helper()
	next, objects, err := c.extended(parts)
	if err != nil {
		t.Fatal(err)
	}
	names := map[string]string{}
	stored := map[string][]byte{}
	for _, role := range next.roles {
		object, isGiven := objects[role]
		if !isGiven {
			object = b.objects[b.names[role]]
		}
		names[role] = fmt.Sprintf("%s.%x", role, sha256.Sum256(object))
		stored[names[role]] = object
		if names[role] != b.names[role] {
			b.uploaded += len(object)
		}
	}
	b.names = names
	b.objects = stored
	return next
}

func (b *bucket) follow(t *testing.T, r replica, want map[string][]byte) replica {
	t.Helper()
	next, err := r.updated(t.Context(), b.names, func(_ context.Context, _, name string) ([]byte, error) {
		b.downloaded += len(b.objects[name])
		return b.objects[name], nil
	})
	if err != nil || !maps.EqualFunc(next.parts, want, bytes.Equal) {
		t.Fatalf("the follower has other parts than the learner: %v", err)
	}
	return next
}

// touched returns a copy of a part with so many random bytes in it, in rows of 16.
func touched(part []byte, size int, rng *rand.Rand) []byte {
	part = slices.Clone(part)
	for range size / 16 {
		row := part[rng.IntN(len(part)-16):][:16]
		for i := range row {
			row[i] = byte(rng.Uint32())
		}
	}
	return part
}

func randomPart(size int, rng *rand.Rand) []byte { return touched(make([]byte, size), 4*size, rng) }

func TestASmallChangeTravelsAlone(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	parts := map[string][]byte{"table": randomPart(1<<20, rng), "encoder": randomPart(1<<20, rng)}
	b := &bucket{}
	c := b.publish(t, chain{}, parts)
	r := b.follow(t, replica{}, parts)
	for link := 1; link <= mostChanges+1; link++ {
		parts = map[string][]byte{"table": touched(parts["table"], 1000, rng), "encoder": parts["encoder"]}
		b.uploaded = 0
		b.downloaded = 0
		c = b.publish(t, c, parts)
		r = b.follow(t, r, parts)
		most := 1500
		if link > mostChanges { // a new base, in which the encoder stays
			most = len(parts["table"])
		}
		if b.uploaded > most || b.downloaded > most {
			t.Fatalf("change %d took %d bytes up and %d down, want at most %d", link, b.uploaded, b.downloaded, most)
		}
	}
	if len(b.names) != len(parts) {
		t.Errorf("the new base has %d objects", len(b.names))
	}
}

func TestFollowersEndWithTheLearnersPartsWhateverTheyMiss(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	b := &bucket{}
	var c, earlier chain
	var earlierBucket bucket
	first := map[string][]byte{"a": randomPart(4000, rng), "b": randomPart(4000, rng), "c": randomPart(500, rng)}
	parts := first
	followers := make([]replica, 5)
	for range 2000 {
		parts = maps.Clone(parts)
		name := string(rune('a' + rng.IntN(3)))
		switch event := rng.IntN(20); {
		case event == 0:
			delete(parts, name)
		case event == 1 || parts[name] == nil: // as after a rollback
			parts[name] = first[name]
		case event == 2: // a new learner
			c = chain{}
		case event == 3: // NATS loses the last publication, which a follower may have
			c, *b = earlier, earlierBucket
		case event > 4:
			parts[name] = touched(parts[name], 32<<rng.IntN(7), rng)
		}
		earlier, earlierBucket = c, *b
		c = b.publish(t, c, parts)
		for i := range followers {
			if rng.IntN(1+i*i) == 0 {
				followers[i] = b.follow(t, followers[i], parts)
			}
		}
		b.follow(t, replica{}, parts)
	}
}

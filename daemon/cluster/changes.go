package cluster

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"labeltide/internal/delta"
	"labeltide/learn"
)

// A publication's large parts are a base, in which each is an object, and a chain of changes to them. A step touches a few rows
// of large tables, so most publications only add a link. A follower reads the links that it lacks, and one that is new reads all.

const (
	changePrefix = "change-" // of a link's role, before its number from 1 on
	// A new base is published once the chain has mostChanges links, or would be as large as the parts, or one link half as large.
	mostChanges = 100
)

func changeRole(number int) string { return changePrefix + strconv.Itoa(number) }

// A change has a delta for each part that there is after it. That is empty if the part is the same.
type change map[string][]byte

// A chain is what the learner has published. Its zero value has nothing.
type chain struct {
	parts map[string][]byte // as they are at its end
	roles []string          // of the base's objects and the links
	links int
	bytes int // of the links
}

// extended returns the chain that ends in some parts, and the objects to publish for it. Its other roles keep theirs.
func (c chain) extended(parts map[string][]byte) (next chain, objects map[string][]byte, err error) {
	objects = map[string][]byte{}
	if c.parts != nil && maps.EqualFunc(c.parts, parts, bytes.Equal) {
		return c, objects, nil
	}
	link, size, fits := c.changeTo(parts)
	if !fits {
		return chain{parts: parts, roles: slices.Collect(maps.Keys(parts))}, maps.Clone(parts), nil
	}
	role := changeRole(c.links + 1)
	next = chain{parts: parts, roles: append(slices.Clip(c.roles), role), links: c.links + 1, bytes: c.bytes + size}
	return next, objects, learn.Encode(objects, role, link)
}

func (c chain) changeTo(parts map[string][]byte) (link change, size int, fits bool) {
	if c.parts == nil || c.links == mostChanges {
		return nil, 0, false
	}
	total := 0
	for _, part := range parts {
		total += len(part)
	}
	room := min(total/2, total-c.bytes)
	link = change{}
	for name, part := range parts {
		link[name] = nil
		if bytes.Equal(c.parts[name], part) {
			continue
		}
		if link[name], fits = delta.Make(c.parts[name], part, room-size); !fits {
			return nil, 0, false
		}
		size += len(link[name])
	}
	return link, size, true
}

// A downloader returns the object that has a role, by its name.
type downloader func(ctx context.Context, role, name string) ([]byte, error)

// A replica is a follower's copy of the large parts. Its zero value has nothing.
type replica struct {
	names     map[string]string // of the objects that it is made of, by role
	parts     map[string][]byte
	isChanged map[string]bool // by part: it is no longer as in the base
}

// updated returns the replica of some objects, and downloads only what it must.
func (r replica) updated(ctx context.Context, names map[string]string, download downloader) (next replica, err error) {
	next = replica{names: names, parts: r.parts, isChanged: maps.Clone(r.isChanged)}
	applied := linksOf(r.names)
	if !r.isStartOf(names) {
		applied = 0
		next.isChanged = map[string]bool{}
		if next.parts, err = r.baseOf(ctx, names, download); err != nil {
			return r, err
		}
	}
	// A new base may soon remove the links, so all are downloaded before the first is applied.
	links := map[string][]byte{}
	var roles []string
	for number := applied + 1; number <= linksOf(names); number++ {
		role := changeRole(number)
		roles = append(roles, role)
		if links[role], err = download(ctx, role, names[role]); err != nil {
			return r, err
		}
	}
	for _, role := range roles {
		if err := next.apply(links, role); err != nil {
			return r, fmt.Errorf("the learner's %s: %w", role, err)
		}
	}
	return next, nil
}

func isLink(role string) bool { return strings.HasPrefix(role, changePrefix) }

func linksOf(names map[string]string) (links int) {
	for names[changeRole(links+1)] != "" {
		links++
	}
	return links
}

// baseOf returns the parts before any change.
func (r replica) baseOf(ctx context.Context, names map[string]string, download downloader) (parts map[string][]byte, err error) {
	parts = map[string][]byte{}
	for role, name := range names {
		switch {
		case isLink(role):
		case r.names[role] == name && !r.isChanged[role]:
			parts[role] = r.parts[role]
		default:
			if parts[role], err = download(ctx, role, name); err != nil {
				return nil, err
			}
		}
	}
	return parts, nil
}

// isStartOf reports whether some objects are the replica's, and further links.
func (r replica) isStartOf(names map[string]string) bool {
	start := maps.Clone(names)
	maps.DeleteFunc(start, func(role, _ string) bool { return r.names[role] == "" && isLink(role) })
	return r.names != nil && maps.Equal(start, r.names)
}

// apply leaves the earlier map of parts alone.
func (r *replica) apply(objects map[string][]byte, role string) (err error) {
	var link change
	if err := learn.Decode(objects, role, &link); err != nil {
		return err
	}
	for name := range r.parts {
		if _, stays := link[name]; !stays {
			r.isChanged[name] = true
		}
	}
	parts := map[string][]byte{}
	for name, difference := range link {
		parts[name] = r.parts[name]
		if len(difference) == 0 {
			continue
		}
		r.isChanged[name] = true
		if parts[name], err = delta.Apply(r.parts[name], difference); err != nil {
			return fmt.Errorf("part %s: %w", name, err)
		}
	}
	r.parts = parts
	return nil
}

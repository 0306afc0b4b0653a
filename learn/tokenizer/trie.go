package tokenizer

import (
	"slices"
	"strings"
)

// A trie is a double array: the child of a node for byte b is at base+b, if the node there names it as its parent.
type trie []node

type node struct{ base, parent, id int32 }

const nowhere, root = 0, 1

var vacant = node{parent: -1, id: None}

func (t trie) next(at int32, b byte) int32 {
	if child := t[at].base + int32(b); t[child].parent == at {
		return child
	}
	return nowhere
}

func (t trie) walk(s string) int32 {
	at := int32(root)
	for _, b := range []byte(s) {
		at = t.next(at, b)
	}
	return at
}

// longestPiece returns the longest piece that leads on from a node with the start of a text, or None.
func longestPiece[Text string | []byte](t trie, at int32, text Text) (id int32, length int) {
	id = None
	for i := 0; i < len(text) && at != nowhere; i++ {
		at = t.next(at, text[i])
		if t[at].id != None {
			id = t[at].id
			length = i + 1
		}
	}
	return id, length
}

func newTrie(pieces []string) trie {
	order := make([]int32, len(pieces))
	for i := range order {
		order[i] = int32(i)
	}
	slices.SortStableFunc(order, func(a, b int32) int { return strings.Compare(pieces[a], pieces[b]) })
	t := trie{vacant, vacant}
	firstFree := int32(root + 1)

	// place adds the children of a node, which these pieces lead to with their first depth bytes.
	var place func(at int32, ids []int32, depth int)
	place = func(at int32, ids []int32, depth int) {
		for ; len(ids) > 0 && len(pieces[ids[0]]) == depth; ids = ids[1:] {
			t[at].id = ids[0]
		}
		var bytes []int32
		for _, id := range ids {
			bytes = append(bytes, int32(pieces[id][depth]))
		}
		bytes = slices.Compact(bytes)
		if len(bytes) == 0 {
			return
		}
		// Holes that lie far back are given up, which keeps the search short.
		firstFree = max(firstFree, int32(len(t))-1024)
		for int(firstFree) < len(t) && t[firstFree] != vacant {
			firstFree++
		}
		base := max(root+1, firstFree-bytes[0])
		for slices.ContainsFunc(bytes, func(b int32) bool { return int(base+b) < len(t) && t[base+b] != vacant }) {
			base++
		}
		for len(t) <= int(base+bytes[len(bytes)-1]) {
			t = append(t, vacant)
		}
		t[at].base = base
		for _, b := range bytes {
			t[base+b].parent = at
		}
		for _, b := range bytes {
			n := 0
			for n < len(ids) && int32(pieces[ids[n]][depth]) == b {
				n++
			}
			place(base+b, ids[:n], depth+1)
			ids = ids[n:]
		}
	}
	place(root, order, 0)
	return append(t, slices.Repeat([]node{vacant}, 256)...)
}

package state

import bolt "go.etcd.io/bbolt"

var notesBucket = []byte("notes")

// A Note is one value that a feed keeps under a name, apart from its checkpoints.
type Note[T any] struct {
	Feed *Feed
	Name string
}

// Get returns the zero value if there is none.
func (n Note[T]) Get() (value T, err error) {
	err = n.Feed.view(func(tx *bolt.Tx) error { return n.read(tx, &value) })
	return value, err
}

func (n Note[T]) read(tx *bolt.Tx, into *T) error {
	bucket := n.Feed.bucket(tx, notesBucket)
	if bucket == nil || bucket.Get([]byte(n.Name)) == nil {
		return nil
	}
	return decode([]byte(n.Name), bucket.Get([]byte(n.Name)), into)
}

// Update returns the change that stores what a function makes of the value.
func (n Note[T]) Update(next func(T) T) Change {
	return func(tx *bolt.Tx) error {
		var value T
		if err := n.read(tx, &value); err != nil {
			return err
		}
		return n.Set(next(value))(tx)
	}
}

// Set returns the change that stores a value.
func (n Note[T]) Set(value T) Change {
	return func(tx *bolt.Tx) error { return put(n.Feed.bucket(tx, notesBucket), []byte(n.Name), value) }
}

// Clear returns the change that deletes it.
func (n Note[T]) Clear() Change {
	return func(tx *bolt.Tx) error { return n.Feed.bucket(tx, notesBucket).Delete([]byte(n.Name)) }
}

package kernels

import (
	"errors"
	"sync"
)

// A Failure is what an operation panics with when its device cannot go on. No pass has a use for an error at each step.
type Failure struct{ Cause error }

func (f *Failure) Error() string { return f.Cause.Error() }

func (f *Failure) Unwrap() error { return f.Cause }

// ErrOutOfMemory is wrapped by a Failure that leaves the device working.
var ErrOutOfMemory = errors.New("out of memory")

// errShrunk says that the device's BatchRows is now smaller.
var errShrunk = errors.New("the batch must shrink")

// Guard returns the Failure of any operation within do as an error.
func Guard(do func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			failure, is := cause.(*Failure)
			if err = failure; !is {
				panic(cause)
			}
		}
	}()
	return do()
}

// Shrinking calls do again whenever it runs out of memory and the device's BatchRows could still be halved.
func Shrinking(do func()) {
	for {
		err := Guard(func() error { do(); return nil })
		if err == nil {
			return
		} else if !errors.Is(err, errShrunk) {
			panic(err)
		}
	}
}

// Parallel calls do(0) to do(parts-1), each on a goroutine of its own, and waits for them. It passes a Failure on.
func Parallel(parts int, do func(part int)) {
	if parts <= 1 {
		do(0)
		return
	}
	var group sync.WaitGroup
	errs := make([]error, parts)
	run := func(part int) { errs[part] = Guard(func() error { do(part); return nil }) }
	for part := 1; part < parts; part++ {
		group.Go(func() { run(part) })
	}
	run(0)
	group.Wait()
	for _, err := range errs {
		if err != nil {
			panic(err)
		}
	}
}

package kernels

import "errors"

// A Failure is what an operation panics with when its device cannot go on. No pass has a use for an error at each step.
type Failure struct {
	Cause error
	Stack []byte // of the goroutine that met it, if Parallel has passed it on to another
}

func (f *Failure) Error() string { return f.Cause.Error() }

func (f *Failure) Unwrap() error { return f.Cause }

// ErrOutOfMemory is wrapped by a Failure that leaves the device working.
var ErrOutOfMemory = errors.New("out of memory")

// ErrShrunk is wrapped by a Failure after which the device's BatchRows is smaller.
var ErrShrunk = errors.New("the batch must shrink")

// Guard returns the Failure of any operation within do as an error. Other panics go on.
func Guard(do func() error) (err error) {
	defer func() {
		cause := recover()
		if failure, is := cause.(*Failure); is {
			err = failure
		} else if cause != nil {
			panic(cause)
		}
	}()
	return do()
}

// Shrinking calls do again whenever it runs out of memory and the device's BatchRows could still be halved.
func Shrinking(do func()) {
	for {
		err := Guard(func() error {
			do()
			return nil
		})
		if err == nil {
			return
		}
		if !errors.Is(err, ErrShrunk) {
			panic(err)
		}
	}
}

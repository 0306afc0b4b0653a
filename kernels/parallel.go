package kernels

import (
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
)

// A Panic is what Parallel panics with when one of its parts has panicked with anything but a Failure.
type Panic struct {
	Value any
	Stack []byte // of the part's goroutine
}

// Error includes the stack, which is no longer the one that a crash would print.
func (p *Panic) Error() string { return fmt.Sprintf("%v\n\n%s", p.Value, p.Stack) }

// Unwrap returns the value, if that is an error.
func (p *Panic) Unwrap() error {
	err, _ := p.Value.(error)
	return err
}

var errGoexit = errors.New("a part called runtime.Goexit")

// Parallel calls do(0) to do(parts-1) at once, and waits for all of them. If any has panicked, it then panics on the
// calling goroutine with a *Panic, or with a *Failure if there were only those. Both have the part's stack.
// A single part is a plain call, so its panic arrives as it is.
func Parallel(parts int, do func(part int)) {
	if parts <= 1 {
		do(0)
		return
	}
	var group sync.WaitGroup
	defer group.Wait() // in case the first part ends this goroutine
	causes := make([]error, parts)
	for part := 1; part < parts; part++ {
		group.Go(func() { runPart(do, part, &causes[part]) })
	}
	runPart(do, 0, &causes[0])
	group.Wait()

	var failure error
	for _, cause := range causes {
		if _, isPanic := cause.(*Panic); isPanic { //nolint:errorlint // runPart wraps nothing
			panic(cause)
		}
		if failure == nil {
			failure = cause
		}
	}
	if failure != nil {
		panic(failure)
	}
}

// Together is Parallel on different jobs.
func Together(jobs ...func()) {
	Parallel(len(jobs), func(part int) { jobs[part]() })
}

// InParts is Parallel on equal parts of some items. do is also told where its part starts.
func InParts[T any](items []T, parts int, do func(part []T, start int)) {
	Parallel(parts, func(part int) {
		start := len(items) * part / parts
		end := len(items) * (part + 1) / parts
		do(items[start:end], start)
	})
}

// runPart sets cause if the part does not return.
func runPart(do func(part int), part int, cause *error) {
	returned := false
	defer func() {
		if !returned {
			*cause = withStack(recover())
		}
	}()
	do(part)
	returned = true
}

// withStack keeps the stack that a value already has from a Parallel within a part.
func withStack(recovered any) error {
	switch value := recovered.(type) {
	case nil:
		return &Panic{Value: errGoexit, Stack: debug.Stack()}
	case *Panic:
		return value
	case *Failure:
		if value.Stack != nil {
			return value
		}
		return &Failure{Cause: value.Cause, Stack: debug.Stack()}
	default:
		return &Panic{Value: value, Stack: debug.Stack()}
	}
}

// Package fault turns a panic into an error, so that it costs one record or one feed and not the daemon.
package fault

import (
	"errors"
	"fmt"
	"runtime/debug"
	"strings"

	"labeltide/kernels"
)

// A Panic is a fault in labeltide itself.
type Panic struct {
	Value any
	Stack string
}

func (p *Panic) Error() string {
	cause, _, _ := strings.Cut(fmt.Sprint(p.Value), "\n")
	return fmt.Sprintf("a fault in labeltide (%.200s)", cause)
}

// Catch returns the error of do, or its panic as a Panic, or the failure of a device.
func Catch(do func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = &Panic{Value: value, Stack: fmt.Sprintf("%v\n%s", value, debug.Stack())}
		}
	}()
	return kernels.Guard(do)
}

// IsPanic reports whether an error is one.
func IsPanic(err error) bool { return StackOf(err) != "" }

// StackOf is empty unless the error is a Panic.
func StackOf(err error) string {
	if p, is := errors.AsType[*Panic](err); is {
		return p.Stack
	}
	return ""
}

// IsDeviceFailure reports whether a GPU has failed. Only a new process can use it again.
func IsDeviceFailure(err error) bool {
	_, is := errors.AsType[*kernels.Failure](err)
	return is
}

// IsFatal reports whether a loop must end, since trying again would meet the same error.
func IsFatal(err error) bool { return IsPanic(err) || IsDeviceFailure(err) }

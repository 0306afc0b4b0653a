package wire

import (
	"errors"
	"fmt"
	"net/http"
)

// ErrorReply is the body of an answer that is an error.
type ErrorReply struct {
	Error string `json:"error"`
}

type statusError struct {
	error
	status int
}

func (e statusError) Unwrap() error { return e.error }

// WithStatus gives an error the HTTP status to answer with, unless it is nil or has one.
func WithStatus(status int, err error) error {
	if _, has := errors.AsType[statusError](err); has || err == nil {
		return err
	}
	return statusError{err, status}
}

// Unavailable marks an error as the daemon's trouble, not the request's fault.
func Unavailable(err error) error { return WithStatus(http.StatusServiceUnavailable, err) }

// StatusOf returns an error's status. One without any is the request's fault.
func StatusOf(err error) int {
	if e, has := errors.AsType[statusError](err); has {
		return e.status
	}
	return http.StatusBadRequest
}

// An UnconfiguredError is for a request to a feed that has state, and that the config does not name.
type UnconfiguredError struct{ Feed string }

func (e *UnconfiguredError) Error() string {
	return fmt.Sprintf("feed %s has state here, but the config does not name it: put it back there and reload, "+
		"or use `labeltide feeds rename %[1]s NEW` or `labeltide feeds remove %[1]s`", e.Feed)
}

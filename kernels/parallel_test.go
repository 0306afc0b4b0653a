package kernels

import (
	"bytes"
	"errors"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
)

func recovered(do func()) (cause any) {
	defer func() { cause = recover() }()
	do()
	return nil
}

// culprit is the frame that a stack must have.
//
//go:noinline
func culprit(do func()) { do() }

func TestEveryPanicInParallelReachesTheCallerWithItsStack(t *testing.T) {
	var none []int
	for want, misbehave := range map[string]func(){
		"some words":         func() { panic("some words") },
		"42":                 func() { panic(42) },
		"index out of range": func() { none[0]++ },
	} {
		for guilty := range 3 {
			direct := func(part int) {
				if part == guilty {
					culprit(misbehave)
				}
			}
			nested := func(part int) {
				if part == 1 {
					Parallel(3, direct)
				}
			}
			for _, do := range []func(int){direct, nested} {
				cause := recovered(func() {
					_ = Guard(func() error {
						Parallel(3, do)
						return nil
					})
				})
				p, is := cause.(*Panic)
				if !is || !strings.Contains(p.Error(), want) || strings.Count(p.Error(), "kernels.culprit(") != 1 {
					t.Errorf("%q in part %d arrives as %v", want, guilty, cause)
				}
			}
		}
	}
}

func TestAFailureInParallelStaysAFailure(t *testing.T) {
	err := Guard(func() error {
		Parallel(3, func(part int) {
			if part == 2 {
				culprit(func() { panic(&Failure{Cause: ErrOutOfMemory}) })
			}
		})
		return nil
	})
	failure, is := errors.AsType[*Failure](err)
	if !is || !errors.Is(err, ErrOutOfMemory) || !bytes.Contains(failure.Stack, []byte("kernels.culprit(")) {
		t.Errorf("got %#v", err)
	}
}

func TestAFailureDoesNotHideAPartThatEndsItsGoroutine(t *testing.T) {
	cause := recovered(func() {
		Parallel(2, func(part int) {
			if part == 0 {
				panic(&Failure{Cause: ErrOutOfMemory})
			}
			runtime.Goexit()
		})
	})
	if err, _ := cause.(error); !errors.Is(err, errGoexit) {
		t.Errorf("got %v", cause)
	}
}

func TestParallelWaitsForEveryPartBeforeItPanics(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var panicked atomic.Bool
		release := make(chan struct{})
		go func() {
			cause := recovered(func() {
				Parallel(2, func(part int) {
					if part == 0 {
						panic("at once")
					}
					<-release
				})
			})
			panicked.Store(cause != nil)
		}()
		synctest.Wait()
		if panicked.Load() {
			t.Error("it panicked while a part was running")
		}
		close(release)
		synctest.Wait()
		if !panicked.Load() {
			t.Error("it never panicked")
		}
	})
}

func TestShrinkingRetriesOnlyAfterAShrink(t *testing.T) {
	causes := []error{ErrShrunk, ErrShrunk, ErrOutOfMemory}
	err := Guard(func() error {
		Shrinking(func() {
			cause := causes[0]
			causes = causes[1:]
			panic(&Failure{Cause: cause})
		})
		return nil
	})
	if !errors.Is(err, ErrOutOfMemory) || len(causes) > 0 {
		t.Errorf("got %v, with %d tries left", err, len(causes))
	}
}

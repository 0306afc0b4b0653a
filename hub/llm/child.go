package llm

import (
	"encoding/gob"
	"errors"
	"fmt"
	"os"

	"labeltide/learn/prompt"
)

// The child is this same binary. It reads Options and then Questions from its standard input, and writes a reply to each
// on descriptor 3, since a library may print on any other.
const childVariable, replyDescriptor = "LABELTIDE_LLM_CHILD", 3

type reply struct {
	Info      Info
	Scores    [][]float32
	Error     string
	NoLibrary bool
	Busy      bool // a batch is done, and the real reply is still to come
}

// BeChild never returns in a process that was started to run llama.cpp. Call it first in main.
func BeChild() {
	if os.Getenv(childVariable) == "" {
		return
	}
	if err := serveParent(); err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
	os.Exit(1)
}

func serveParent() error {
	in, out := gob.NewDecoder(os.Stdin), gob.NewEncoder(os.NewFile(replyDescriptor, "replies"))
	send := func(r reply, err error) error {
		if err != nil {
			r.Error, r.NoLibrary = err.Error(), errors.Is(err, ErrNoLibrary)
		}
		return out.Encode(r)
	}
	var options Options
	if err := in.Decode(&options); err != nil {
		return err
	}
	questions := make(chan prompt.Question)
	go func() { // It ends the process when the parent does, even while llama.cpp hangs.
		for {
			var q prompt.Question
			if in.Decode(&q) != nil {
				os.Exit(0)
			}
			questions <- q
		}
	}()

	library, err := openLibrary()
	if err != nil {
		return send(reply{}, err)
	} else if options.Name == "" {
		return send(reply{Info: library.info()}, nil)
	}
	m, info, err := library.load(options)
	if err := errors.Join(err, send(reply{Info: info}, err)); err != nil {
		return err
	}
	m.progress = func() { _ = send(reply{Busy: true}, nil) } // The real reply meets the same error.
	for q := range questions {
		scores, err := m.score(q)
		if err := send(reply{Scores: scores}, err); err != nil {
			return err
		}
	}
	return nil
}

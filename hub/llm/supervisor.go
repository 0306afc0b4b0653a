package llm

import (
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"labeltide/learn/prompt"
	"labeltide/native"
)

// Options name a model, and say how to run it.
type Options struct {
	Name    string // a GGUF file, or a server's URL
	Timeout time.Duration

	Device           string // as --device
	Threads, Context int

	Model string // on a server; by default, the first that it lists
}

// Info describes a model that runs.
type Info struct {
	Model  string `json:"model"`
	Device string `json:"device"` // where it really runs

	Library    string   `json:"library,omitempty"`
	Build      string   `json:"build,omitempty"` // whose layout the library has
	Devices    []string `json:"-"`
	HasVectors bool     `json:"-"`

	Ending    string `json:"prompt_ending,omitempty"` // what stands between a prompt and its answer
	Sequences int    `json:"-"`

	Unanswered uint64 `json:"unanswered"` // texts that it gave no label
	Problem    string `json:"-"`          // if there are many of those lately

	Restarts uint64 `json:"restarts"`
	PID      int    `json:"pid,omitempty"`
}

// An LLM is a model that runs until it is closed.
type LLM interface {
	prompt.LLM
	Info() Info
	Close()
}

// IsURL tells a server from a file.
func IsURL(name string) bool {
	return strings.HasPrefix(name, "http://") || strings.HasPrefix(name, "https://")
}

// Open loads a file's model, or returns a client of a server, which need not be up yet.
func Open(ctx context.Context, options Options, log *slog.Logger) (LLM, error) {
	if IsURL(options.Name) {
		return newServer(options, log)
	}
	s := &supervisor{options: options, log: log, turn: make(chan struct{}, 1)}
	s.tally.log = log
	s.tally.advice = "they crash llama.cpp, so try another build of it"
	s.life, s.end = context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, s.end)()
	if err := s.start(); err != nil {
		s.end()
		return nil, err
	}
	return s, nil
}

// Probe describes the library.
func Probe(ctx context.Context) (Info, error) {
	s, err := Open(ctx, Options{Timeout: time.Minute}, slog.Default())
	if err != nil {
		return Info{}, err
	}
	defer s.Close()
	return s.Info(), nil
}

// A supervisor runs llama.cpp in a child process, and starts another when that one crashes or hangs.
type supervisor struct {
	options Options
	log     *slog.Logger
	life    context.Context
	end     func()
	info    atomic.Pointer[Info]
	tally   tally

	turn  chan struct{} // holds a token while the child is in use
	child *child        // or nil
}

type child struct {
	cmd     *exec.Cmd
	in      *gob.Encoder
	out     *gob.Decoder
	replies io.Closer
	stderr  firstLines
}

// firstLines keeps what a child printed first after its last reply, which is the cause of an abort.
type firstLines struct {
	mu   sync.Mutex
	text []byte
}

func (f *firstLines) Write(p []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.text = append(f.text, p[:min(len(p), 300-len(f.text))]...)
	return len(p), nil
}

func (f *firstLines) take() (text string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	text, _, _ = strings.Cut(string(f.text), "\nPC=") // Go's own report follows.
	f.text = nil
	return strings.Join(strings.Fields(text), " ")
}

func (s *supervisor) start() error {
	const leastTimeToLoad = 10 * time.Minute
	c, err := startChild(s.life, s.options.Device)
	if err != nil {
		return err
	}
	s.child = c
	r, err := s.exchange(s.options, max(s.options.Timeout, leastTimeToLoad))
	if err != nil {
		s.stop()
		return err
	}
	r.Info.PID = c.cmd.Process.Pid
	if earlier := s.info.Load(); earlier != nil {
		r.Info.Restarts = earlier.Restarts + 1
	}
	s.info.Store(&r.Info)
	return nil
}

func startChild(ctx context.Context, device string) (*child, error) {
	c := &child{cmd: exec.CommandContext(ctx, "/proc/self/exe")} // It is still there after an upgrade.
	c.cmd.Args[0] = "labeltide-llm"
	c.cmd.Stderr = &c.stderr
	c.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	c.cmd.Env = childEnvironment(device)
	replies, theirs, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	c.cmd.ExtraFiles = []*os.File{theirs}
	stdin, err := c.cmd.StdinPipe()
	if err == nil {
		err = c.cmd.Start()
	}
	if err != nil {
		return nil, errors.Join(err, replies.Close())
	}
	c.in = gob.NewEncoder(stdin)
	c.out = gob.NewDecoder(replies)
	c.replies = replies
	return c, nil
}

// childEnvironment shows llama.cpp only the GPU that a device names, since it spreads a model over all that it sees.
func childEnvironment(device string) []string {
	libraries := strings.TrimSuffix(native.BundledLibraries()+":"+os.Getenv("LD_LIBRARY_PATH"), ":")
	env := append(os.Environ(), childVariable+"=1", "GGML_NO_BACKTRACE=1", "GOTRACEBACK=none", "LD_LIBRARY_PATH="+libraries)
	switch kind, ordinal, _ := strings.Cut(device, ":"); kind {
	case "cuda":
		return append(env, "CUDA_VISIBLE_DEVICES="+visible(cmp.Or(ordinal, "0")))
	case "cpu":
		return append(env, "CUDA_VISIBLE_DEVICES=")
	}
	return env
}

// visible returns the driver's name for one of the GPUs that this process sees.
func visible(ordinal string) string {
	for i, name := range strings.Split(os.Getenv("CUDA_VISIBLE_DEVICES"), ",") {
		if fmt.Sprint(i) == ordinal && name != "" {
			return name
		}
	}
	return ordinal
}

// stop says how the child ended.
func (s *supervisor) stop() (state string) {
	if c := s.child; c != nil {
		_ = c.cmd.Process.Kill() // It may have ended already.
		state = fmt.Sprint(errors.Join(c.cmd.Wait(), c.replies.Close()))
		s.child = nil
	}
	return state
}

// A crash is the end of a child.
type crash struct{ error }

// noLibrary has the child's words for ErrNoLibrary.
type noLibrary struct{ error }

func (noLibrary) Unwrap() error { return ErrNoLibrary }

func (s *supervisor) exchange(request any, timeout time.Duration) (r reply, err error) {
	c := s.child
	watchdog := time.AfterFunc(timeout, func() { _ = c.cmd.Process.Kill() })
	for err = c.in.Encode(request); err == nil; watchdog.Reset(timeout) {
		r = reply{}
		if err = c.out.Decode(&r); err != nil || !r.Busy {
			break
		}
	}
	switch hung := !watchdog.Stop(); {
	case hung:
		s.stop()
		return r, crash{fmt.Errorf("llama.cpp gave no answer in %s", timeout)}
	case err != nil:
		state := s.stop()
		return r, crash{fmt.Errorf("llama.cpp's process ended (%s) %s", state, c.stderr.take())}
	case r.NoLibrary:
		return r, noLibrary{errors.New(r.Error)}
	case r.Error != "":
		return r, errors.New(r.Error)
	}
	c.stderr.take()
	return r, nil
}

// ask tries a few children.
func (s *supervisor) ask(q prompt.Question) (scores [][]float32, err error) {
	const attempts = 4
	for attempt := 0; attempt < attempts && s.life.Err() == nil; attempt++ {
		var r reply
		err = nil
		if s.child == nil {
			err = s.start()
		}
		if err == nil {
			r, err = s.exchange(q, s.options.Timeout)
		}
		if _, crashed := errors.AsType[crash](err); !crashed {
			return r.Scores, err
		} else if s.life.Err() == nil {
			s.log.Warn("the LLM will be started again", "cause", err)
		}
	}
	return nil, errors.Join(err, s.life.Err())
}

// askAround keeps one text that crashes every child from holding up the rest. That one gets no answer.
func (s *supervisor) askAround(q prompt.Question) ([][]float32, error) {
	scores, err := s.ask(q)
	if _, crashed := errors.AsType[crash](err); !crashed || s.life.Err() != nil {
		return scores, err
	}
	with := func(prompts ...string) prompt.Question {
		return prompt.Question{Shared: q.Shared, Prompts: prompts, Answers: q.Answers}
	}
	if _, plainErr := s.ask(with(plainPrompt(q))); plainErr != nil {
		return nil, err
	} else if len(q.Prompts) == 1 {
		if scores, err := s.ask(q); err == nil {
			return scores, nil
		}
		s.log.Warn("a text crashes llama.cpp, and gets no answer")
		return [][]float32{nil}, nil
	}
	for _, text := range q.Prompts {
		one, err := s.askAround(with(text))
		scores = append(scores, one...)
		if err != nil {
			return scores, err
		}
	}
	return scores, nil
}

// Score takes turns with other callers, a few prompts at a time. A caller that gives up leaves the child to finish.
func (s *supervisor) Score(ctx context.Context, q prompt.Question) (all [][]float32, err error) {
	for prompts := range slices.Chunk(q.Prompts, 2*mostTexts) {
		select {
		case s.turn <- struct{}{}:
		case <-ctx.Done():
			return all, ctx.Err()
		}
		var scores [][]float32
		done := make(chan error, 1)
		go func() {
			defer func() { <-s.turn }()
			var err error
			scores, err = s.askAround(prompt.Question{Shared: q.Shared, Prompts: prompts, Answers: q.Answers})
			s.tally.count(scores)
			done <- err
		}()
		select {
		case err := <-done:
			all = append(all, scores...)
			if err != nil {
				return all, err
			}
		case <-ctx.Done():
			return all, ctx.Err()
		}
	}
	return all, nil
}

func (*supervisor) HasLikelihoods() bool { return true }

func (s *supervisor) Info() Info { return s.tally.addTo(*s.info.Load()) }

func (s *supervisor) Close() {
	s.end()
	s.turn <- struct{}{}
	s.stop()
	<-s.turn
}

// Package devicepool opens devices by the names that users give them, and shares them.
package devicepool

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"labeltide/kernels"
	"labeltide/kernels/cpu"
	"labeltide/kernels/cuda"
	"labeltide/kernels/selftest"
)

// A Pool opens devices by name, and shares each GPU among those who name it. Its zero value is ready. Only Failed may
// be called while another goroutine uses it.
type Pool struct {
	Cores int // of the CPU, or 0 for all
	// Exact gives each tensor on a GPU an allocation of just its size, where a checker of bounds can see its ends.
	Exact bool

	cpu    kernels.Device
	cards  map[int]*card // by ordinal
	once   sync.Once
	failed chan error
}

// A card is a GPU that someone has asked for.
type card struct {
	err       error // why it cannot be used. The other fields are then nil
	gpu       *cuda.GPU
	unlimited cuda.Share
	limited   map[string]cuda.Share // by owner
}

const cpuOrdinal = -1

// parseName returns the GPU's ordinal, or cpuOrdinal.
func parseName(name string) (int, error) {
	switch name {
	case "cpu":
		return cpuOrdinal, nil
	case "auto", "cuda":
		return 0, nil
	}
	number, isCUDA := strings.CutPrefix(name, "cuda:")
	ordinal, err := strconv.ParseUint(number, 10, 8)
	if !isCUDA || err != nil {
		return 0, fmt.Errorf("unknown device %.40q: use auto, cpu, cuda, or cuda:N", name)
	}
	return int(ordinal), nil
}

// CheckName says what is wrong with a value of --device.
func CheckName(name string) error {
	_, err := parseName(name)
	return err
}

// CPU returns the CPU.
func (p *Pool) CPU() kernels.Device {
	if p.cpu == nil {
		p.cpu = cpu.New(p.Cores)
	}
	return p.cpu
}

// Open returns a device that uses at most so many bytes of a GPU's memory, or any number for 0. A GPU has passed the
// self-test. Where it does not, "auto" gives the CPU and the reason, and the other names an error.
func (p *Pool) Open(name string, limit int64) (device kernels.Device, whyCPU, err error) {
	return p.OpenFor("", name, limit)
}

// OpenFor is like Open, and gives an owner who asks again the same limited share, with its memory.
func (p *Pool) OpenFor(owner, name string, limit int64) (device kernels.Device, whyCPU, err error) {
	ordinal, err := parseName(name)
	if err != nil {
		return nil, nil, err
	}
	if ordinal == cpuOrdinal {
		return p.CPU(), nil, nil
	}
	c := p.card(ordinal)
	switch {
	case c.err != nil && name == "auto":
		return p.CPU(), c.err, nil
	case c.err != nil:
		return nil, nil, fmt.Errorf("device %s: %w", name, c.err)
	case limit <= 0:
		return c.unlimited, nil, nil
	}
	if c.limited[owner] == nil {
		c.limited[owner] = c.gpu.NewShare(p.Exact)
	}
	c.limited[owner].SetLimit(int(limit))
	return c.limited[owner], nil, nil
}

// card opens a GPU the first time that it is asked for.
func (p *Pool) card(ordinal int) *card {
	if known := p.cards[ordinal]; known != nil {
		return known
	}
	c := &card{}
	c.gpu, c.err = p.openTested(ordinal)
	if c.err == nil {
		c.unlimited = c.gpu.NewShare(p.Exact)
		c.limited = map[string]cuda.Share{}
	}
	if p.cards == nil {
		p.cards = map[int]*card{}
	}
	p.cards[ordinal] = c
	return c
}

func (p *Pool) openTested(ordinal int) (*cuda.GPU, error) {
	var trusted atomic.Bool // A GPU that is lost in its self-test was never in use.
	failed := p.failures()
	gpu, err := cuda.Open(ordinal, func(cause error) {
		if !trusted.Load() {
			return
		}
		select {
		case failed <- cause:
		default:
		}
	})
	if err != nil {
		return nil, err
	}
	tested := gpu.NewShare(p.Exact)
	testErr := selftest.Run(tested, 1)
	trimErr := kernels.Guard(func() error {
		tested.Trim()
		return nil
	})
	if err := errors.Join(testErr, trimErr); err != nil {
		gpu.Close()
		return nil, fmt.Errorf("the %s failed its self-test (%w): report that with the output of `labeltide doctor`", gpu.Model, err)
	}
	trusted.Store(true)
	return gpu, nil
}

func (p *Pool) failures() chan error {
	p.once.Do(func() { p.failed = make(chan error, 1) })
	return p.failed
}

// Failed delivers the error of the first GPU that is lost.
func (p *Pool) Failed() <-chan error { return p.failures() }

// Close releases the GPUs.
func (p *Pool) Close() {
	for _, c := range p.cards {
		if c.gpu != nil {
			c.gpu.Close()
		}
	}
	p.cards = nil
}

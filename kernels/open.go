package kernels

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	features "golang.org/x/sys/cpu"
)

// Devices opens devices by name, and shares each GPU among those who name it. Its zero value is ready.
type Devices struct {
	Cores int // of the CPU, or 0 for all
	// Exact gives each tensor on a GPU an allocation of just its size, where a checker of bounds can see its ends.
	Exact bool

	cpu    Device
	gpus   map[int]opened
	once   sync.Once
	failed chan error
}

type opened struct {
	shared  *gpuDevice            // without a limit
	limited map[string]*gpuDevice // by owner
	err     error
}

// parseName returns the GPU's ordinal, or -1 for the CPU.
func parseName(name string) (int, error) {
	number, isCUDA := strings.CutPrefix(name, "cuda:")
	ordinal, err := strconv.ParseUint(number, 10, 8)
	switch {
	case name == "cpu":
		return -1, nil
	case name == "auto" || name == "cuda" || isCUDA && err == nil:
		return int(ordinal), nil
	}
	return 0, fmt.Errorf("unknown device %.40q: use auto, cpu, cuda, or cuda:N", name)
}

// CheckName says what is wrong with a value of --device.
func CheckName(name string) error {
	_, err := parseName(name)
	return err
}

// CPU returns the CPU.
func (d *Devices) CPU() Device {
	if d.cpu == nil {
		d.cpu = NewCPU(d.Cores)
	}
	return d.cpu
}

// Open returns a device that uses at most so many bytes of a GPU's memory, or any number for 0. A GPU has passed the
// self-test. Where it does not, "auto" gives the CPU and the reason, and the other names an error.
func (d *Devices) Open(name string, limit int64) (device Device, whyCPU, err error) {
	return d.OpenFor("", name, limit)
}

// OpenFor is like Open, and gives an owner who asks again the same limited share, with its memory.
func (d *Devices) OpenFor(owner, name string, limit int64) (device Device, whyCPU, err error) {
	ordinal, err := parseName(name)
	if err != nil {
		return nil, nil, err
	} else if ordinal < 0 {
		return d.CPU(), nil, nil
	}
	found, known := d.gpus[ordinal]
	if !known {
		if found.shared, found.err = d.openTested(ordinal); d.gpus == nil {
			d.gpus = map[int]opened{}
		}
		found.limited = map[string]*gpuDevice{}
		d.gpus[ordinal] = found
	}
	switch {
	case found.err != nil && name == "auto":
		return d.CPU(), found.err, nil
	case found.err != nil:
		return nil, nil, fmt.Errorf("device %s: %w", name, found.err)
	case limit > 0:
		if found.limited[owner] == nil {
			found.limited[owner] = found.shared.device(0, d.Exact)
		}
		share := found.limited[owner]
		share.mu.Lock()
		defer share.mu.Unlock()
		share.limit = int(limit)
		return share, nil, nil
	}
	return found.shared, nil, nil
}

func (d *Devices) openTested(ordinal int) (*gpuDevice, error) {
	var trusted atomic.Bool
	failed := d.failures()
	g, err := openGPU(ordinal, func(err error) {
		if trusted.Load() {
			select {
			case failed <- err:
			default:
			}
		}
	})
	if err != nil {
		return nil, err
	}
	tested := g.device(0, d.Exact)
	if err := errors.Join(SelfTest(tested, 1), Guard(func() error { tested.reclaim(true); tested.trim(); return nil })); err != nil {
		g.close()
		return nil, fmt.Errorf("the %s failed its self-test (%w): report that with the output of `labeltide doctor`", g.Model, err)
	}
	trusted.Store(true)
	return g.device(0, d.Exact), nil
}

func (d *Devices) failures() chan error {
	d.once.Do(func() { d.failed = make(chan error, 1) })
	return d.failed
}

// Failed delivers the error of the first GPU that is lost.
func (d *Devices) Failed() <-chan error { return d.failures() }

// Close releases the GPUs.
func (d *Devices) Close() {
	for _, found := range d.gpus {
		if found.shared != nil {
			found.shared.close()
		}
	}
	d.gpus = nil
}

// Features names those of the processor's that some routine uses.
func Features() string {
	var names []string
	x86 := &features.X86
	for name, has := range map[string]bool{
		"AVX2": x86.HasAVX2, "FMA": x86.HasFMA, "AVX-512": x86.HasAVX512F, "VNNI": x86.HasAVX512VNNI, "bf16": x86.HasAVX512BF16,
		"NEON": features.ARM64.HasASIMD,
	} {
		if has {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return cmp.Or(strings.Join(names, ", "), "no vector instructions that labeltide uses")
}

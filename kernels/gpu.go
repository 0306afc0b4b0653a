package kernels

import (
	_ "embed"
	"errors"
	"fmt"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"labeltide/native"
)

// Turing's tensor cores have no bf16, so it gets PTX of its own. The driver compiles the other for every later GPU.
var (
	//go:embed cuda/turing.ptx
	turingPTX string
	//go:embed cuda/ampere.ptx
	amperePTX string
)

const turing, ampere = 75, 80 // compute capabilities

// A GPU is one card's CUDA context. A single locked thread makes every call on it.
type gpu struct {
	GPUInfo
	driver  *native.Driver
	blas    *native.BLAS
	kernels map[string]kernel
	lanes   [2]chan *lane // that are free: for serving, and for training

	calls   chan func()
	stop    chan struct{}
	stopped chan struct{}
	onLost  func(error)

	// The thread's own.
	jobs     []*job
	allLanes []*lane
	lost     error
	args     [maxArgs]uint64
	params   [maxArgs]unsafe.Pointer
	factors  [2]float32
}

// GPUInfo describes a card.
type GPUInfo struct {
	Ordinal    int
	Model      string
	Capability int // such as 86
	Memory     uint64
}

type kernel struct {
	function native.Handle
	params   string // a letter for each: address of float32s or ints, Array struct, int or float
}

// A Driver is the loaded CUDA driver.
type Driver struct {
	Major, Minor int // of CUDA
	GPUs         []GPUInfo

	calls *native.Driver
}

// OpenDriver loads the driver, and lists the GPUs. Its errors name a remedy.
func OpenDriver() (*Driver, error) {
	calls, err := native.OpenDriver()
	if errors.Is(err, native.ErrNotInstalled) {
		return nil, ErrNoDriver
	} else if err != nil {
		return nil, fmt.Errorf("the NVIDIA driver's library cannot be used (%w): install driver 525 or newer", err)
	}
	var version, count int32
	result := calls.Init(0)
	if result == native.NoDevice {
		return nil, errors.New("the NVIDIA driver finds no GPU: check nvidia-smi, CUDA_VISIBLE_DEVICES, and access to /dev/nvidia*")
	} else if err := errors.Join(calls.Check("starting", result), calls.Check("asking its version", calls.Version(&version))); err != nil {
		return nil, fmt.Errorf("the NVIDIA driver does not work (%w): check nvidia-smi, and reboot after an upgrade of the driver", err)
	}
	d := &Driver{Major: int(version / 1000), Minor: int(version % 1000 / 10), calls: calls}
	err = calls.Check("counting GPUs", calls.DeviceCount(&count))
	for ordinal := range count {
		var (
			device, major, minor int32
			name                 [128]byte
		)
		info := GPUInfo{Ordinal: int(ordinal)}
		for _, result := range []native.Result{
			calls.Device(&device, ordinal), calls.DeviceName(&name[0], int32(len(name)), device), calls.DeviceMemory(&info.Memory, device),
			calls.Attribute(&major, native.CapabilityMajor, device), calls.Attribute(&minor, native.CapabilityMinor, device),
		} {
			err = errors.Join(err, calls.Check("describing a GPU", result))
		}
		info.Model, info.Capability = unix.ByteSliceToString(name[:]), int(10*major+minor)
		d.GPUs = append(d.GPUs, info)
	}
	return d, err
}

// ErrNoDriver is the usual reason for using the CPU.
var ErrNoDriver = errors.New("there is no NVIDIA driver (libcuda.so.1)")

// BLAS loads cuBLAS, and returns its path and version.
func (d *Driver) BLAS() (blas *native.BLAS, version string, err error) {
	if blas, err = native.OpenBLAS(d.Major); err != nil {
		return nil, "", fmt.Errorf("cuBLAS cannot be used (%w): the driver does not bring it, so install libcublas 12, or name it in LABELTIDE_LIBCUBLAS", err)
	}
	var major, minor int32
	blas.Property(native.MajorVersion, &major)
	blas.Property(native.MinorVersion, &minor)
	return blas, fmt.Sprintf("%d.%d", major, minor), nil
}

func openGPU(ordinal int, onLost func(error)) (*gpu, error) {
	driver, err := OpenDriver()
	switch {
	case err != nil:
		return nil, err
	case ordinal >= len(driver.GPUs):
		return nil, fmt.Errorf("there is no GPU %d: the driver has %d, numbered from 0", ordinal, len(driver.GPUs))
	case driver.Major < 12:
		return nil, fmt.Errorf("the NVIDIA driver has CUDA %d.%d: install driver 525 or newer", driver.Major, driver.Minor)
	case driver.GPUs[ordinal].Capability < turing:
		return nil, fmt.Errorf("the %s is older than Turing, which is the oldest that is supported", driver.GPUs[ordinal].Model)
	}
	g := &gpu{
		GPUInfo: driver.GPUs[ordinal], driver: driver.calls, onLost: onLost,
		calls: make(chan func()), stop: make(chan struct{}), stopped: make(chan struct{}),
	}
	if g.blas, _, err = driver.BLAS(); err != nil {
		return nil, err
	}
	started := make(chan error)
	go g.own(started)
	if err := <-started; err != nil {
		return nil, fmt.Errorf("the %s cannot be set up (%w): check nvidia-smi for free memory and the compute mode", g.Model, err)
	}
	return g, nil
}

// own is the context's thread, which ends with it.
func (g *gpu) own(started chan<- error) {
	runtime.LockOSThread()
	defer close(g.stopped)
	var (
		device  int32
		context native.Handle
	)
	err := g.driver.Check("finding it", g.driver.Device(&device, int32(g.Ordinal)))
	if err == nil {
		err = g.driver.Check("making a context", g.driver.Retain(&context, device))
	}
	if err == nil {
		defer g.driver.Release(device)
		err = g.driver.Check("making a context", g.driver.SetCurrent(context))
	}
	if err == nil {
		err = g.loadKernels()
	}
	if err == nil {
		err = g.makeLanes()
	}
	if started <- err; err == nil {
		g.serve()
	}
}

var (
	ptxEntry = regexp.MustCompile(`\.entry (\w+)\(([^)]*)\)`)
	ptxParam = regexp.MustCompile(`\.(u64|b8|u32|f32) `)
	letters  = strings.NewReplacer(".u64 ", "a", ".b8 ", "s", ".u32 ", "i", ".f32 ", "f")
)

// loadKernels also notes each one's parameters, so that a launch with the wrong ones is caught here, and not on the GPU.
func (g *gpu) loadKernels() error {
	ptx := amperePTX
	if g.Capability < ampere {
		ptx = turingPTX
	}
	var module native.Handle
	if result := g.driver.LoadModule(&module, ptx); result == native.UnsupportedPTX {
		return errors.New("the driver is too old for our kernels")
	} else if result != 0 {
		return g.driver.Check("loading the kernels", result)
	}
	g.kernels = map[string]kernel{}
	for _, entry := range ptxEntry.FindAllStringSubmatch(ptx, -1) {
		k := kernel{params: letters.Replace(strings.Join(ptxParam.FindAllString(entry[2], -1), ""))}
		if err := g.driver.Check("finding "+entry[1], g.driver.Function(&k.function, module, entry[1])); err != nil {
			return err
		}
		g.kernels[entry[1]] = k
	}
	for i := range g.params {
		g.params[i] = unsafe.Pointer(&g.args[i])
	}
	return nil
}

// call runs a function on the context's thread.
func (g *gpu) call(do func()) {
	var done sync.WaitGroup
	done.Add(1)
	select {
	case g.calls <- func() { defer done.Done(); do() }:
		done.Wait()
	case <-g.stopped:
		panic(&Failure{errors.New("the GPU has been closed")})
	}
}

func (g *gpu) close() {
	close(g.stop)
	<-g.stopped
}

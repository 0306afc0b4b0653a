// Package cuda implements kernels.Device on NVIDIA GPUs. Its kernels are the CUDA C beside it, carried as PTX, and its
// products are cuBLAS's. The folder emulator has a stand-in for the driver, for tests.
package cuda

import (
	_ "embed"
	"errors"
	"fmt"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"labeltide/kernels"
	"labeltide/native"
)

// Turing's tensor cores have no bf16, so it gets PTX of its own. The driver compiles the other for every later GPU.
var (
	//go:embed turing.ptx
	turingPTX string
	//go:embed ampere.ptx
	amperePTX string
)

// Compute capabilities.
const (
	turing    = 75
	ampere    = 80
	blackwell = 100
)

// A GPU is one card's CUDA context. A single locked thread makes every call on it.
type GPU struct {
	Info
	driver                      *native.Driver
	blas                        *native.BLAS
	functions                   map[string]kernel // by name
	servingLanes, trainingLanes chan *lane        // those that are free

	calls   chan func()
	stop    chan struct{}
	stopped chan struct{}
	onLost  func(error)

	// The thread's own.
	jobs     []*job
	allLanes []*lane
	lost     error
	reserve  native.Address // or 0
	args     [maxArgs]uint64
	params   [maxArgs]unsafe.Pointer
	factors  [2]float32
}

type kernel struct {
	function native.Handle
	params   string // a letter for each
}

// The letters of a kernel's parameters.
const (
	addressParam = 'a' // of float32s or ints
	arrayParam   = 's' // the struct Array
	intParam     = 'i'
	floatParam   = 'f'
)

// Open sets up a GPU. Its errors name a remedy. onLost is called once, on the GPU's own thread, if it fails later.
func Open(ordinal int, onLost func(error)) (*GPU, error) {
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
	g := &GPU{
		Info: driver.GPUs[ordinal], driver: driver.calls, onLost: onLost,
		calls: make(chan func()), stop: make(chan struct{}), stopped: make(chan struct{}),
	}
	g.blas, _, err = driver.BLAS()
	if err != nil {
		return nil, err
	}
	if version := versionOf(g.blas); g.Capability >= blackwell && slices.Compare(version, blackwellBLAS) < 0 {
		return nil, fmt.Errorf("the %s needs cuBLAS 12.8 or newer, and %s is %d.%d: install a newer one, or name it in LABELTIDE_LIBCUBLAS",
			g.Model, g.blas.Path, version[0], version[1])
	}
	started := make(chan error)
	go g.own(started)
	if err := <-started; err != nil {
		return nil, fmt.Errorf("the %s cannot be set up (%w): check nvidia-smi for free memory and the compute mode", g.Model, err)
	}
	return g, nil
}

// own is the context's thread, which ends with it.
func (g *GPU) own(started chan<- error) {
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
	started <- err
	if err == nil {
		g.takeReserve()
		g.serve()
	}
}

var (
	ptxEntry = regexp.MustCompile(`\.entry (\w+)\(([^)]*)\)`)
	ptxParam = regexp.MustCompile(`\.(u64|b8|u32|f32) `)
	letters  = strings.NewReplacer(".u64 ", string(addressParam), ".b8 ", string(arrayParam), ".u32 ", string(intParam), ".f32 ", string(floatParam))
)

// loadKernels also notes each one's parameters, so that a launch with the wrong ones is caught here, and not on the GPU.
func (g *GPU) loadKernels() error {
	ptx := amperePTX
	if g.Capability < ampere {
		ptx = turingPTX
	}
	var module native.Handle
	result := g.driver.LoadModule(&module, ptx)
	if result == native.UnsupportedPTX {
		return errors.New("the driver is too old for our kernels")
	}
	if result != 0 {
		return g.driver.Check("loading the kernels", result)
	}
	g.functions = map[string]kernel{}
	for _, entry := range ptxEntry.FindAllStringSubmatch(ptx, -1) {
		k := kernel{params: letters.Replace(strings.Join(ptxParam.FindAllString(entry[2], -1), ""))}
		if err := g.driver.Check("finding "+entry[1], g.driver.Function(&k.function, module, entry[1])); err != nil {
			return err
		}
		g.functions[entry[1]] = k
	}
	for i := range g.params {
		g.params[i] = unsafe.Pointer(&g.args[i])
	}
	return nil
}

// call runs a function on the context's thread.
func (g *GPU) call(do func()) {
	var done sync.WaitGroup
	done.Add(1)
	task := func() {
		defer done.Done()
		do()
	}
	select {
	case g.calls <- task:
		done.Wait()
	case <-g.stopped:
		panic(&kernels.Failure{Cause: errors.New("the GPU has been closed")})
	}
}

// Close releases the context, and with it all memory.
func (g *GPU) Close() {
	close(g.stop)
	<-g.stopped
}

package kernels

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"
	"unsafe"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sys/unix"

	"labeltide/native"
)

// A stream only writes its operations down. When it has to wait for them, it borrows a lane and hands them to the
// context's thread as a job.

const maxArgs = 15

// A command has no pointers or padding, so equal jobs have equal bytes.
type command struct {
	action, threads uint32
	grid            [2]uint32
	function        native.Handle
	args            [maxArgs]uint64
}

const (
	launching   = iota
	multiplying // the arguments of cublasGemmEx, with beta's bits in the place of both factors
	uploading   // device address, offset in the lane's pinned memory, bytes
	downloading
	zeroing
)

// A lane is a CUDA stream with what it needs.
type lane struct {
	stream, blas native.Handle
	pinned       []byte
	graphs       map[uint64]*graph // by a hash of the commands
}

type graph struct {
	commands []command
	runnable native.Handle // 0 until they have come a second time
}

const pinnedBytes, workspaceBytes = 8 << 20, 32 << 20

func (g *gpu) makeLanes() error {
	var priorities [2]int32
	err := g.driver.Check("asking for priorities", g.driver.Priorities(&priorities[1], &priorities[0]))
	for use, count := range [2]int{2, 1} {
		g.lanes[use] = make(chan *lane, count)
		for ; count > 0 && err == nil; count-- {
			var (
				pinned    unsafe.Pointer
				workspace native.Address
			)
			l := &lane{graphs: map[uint64]*graph{}}
			err = errors.Join(
				g.driver.Check("making a stream", g.driver.NewStream(&l.stream, native.NonBlocking, priorities[use])),
				g.driver.Check("pinning memory", g.driver.AllocateHost(&pinned, pinnedBytes)),
				g.driver.Check("allocating", g.driver.Allocate(&workspace, workspaceBytes)),
				checkBLAS(g.blas.Create(&l.blas)))
			if err == nil { // Setting the stream forgets the workspace, without which a graph would allocate its own.
				err = errors.Join(checkBLAS(g.blas.SetStream(l.blas, l.stream)), checkBLAS(g.blas.SetWorkspace(l.blas, workspace, workspaceBytes)))
				l.pinned, g.allLanes = unsafe.Slice((*byte)(pinned), pinnedBytes), append(g.allLanes, l)
				g.lanes[use] <- l
			}
		}
	}
	return err
}

func checkBLAS(status native.Status) error {
	if status != 0 {
		return fmt.Errorf("cuBLAS status %d", status)
	}
	return nil
}

type job struct {
	*lane
	commands []command // those that have yet to be issued
	training bool
	done     chan error
}

// run carries out commands. The lane's pinned memory starts with staged, and read is given what follows it afterwards.
func (g *gpu) run(commands []command, staged []byte, training bool, read []byte) {
	lanes := g.lanes[0]
	if training {
		lanes = g.lanes[1]
	}
	j := &job{<-lanes, commands, training, make(chan error, 1)}
	defer func() { lanes <- j.lane }()
	copy(j.pinned, staged)
	g.call(func() { g.jobs = append(g.jobs, j) })
	if err := <-j.done; err != nil {
		panic(&Failure{err})
	}
	copy(read, j.pinned[len(staged):])
}

// serve never waits in the driver, so a job for serving gets in between the commands of one for training.
func (g *gpu) serve() {
	const spin, nap = 200 * time.Microsecond, 30 * time.Microsecond
	for busy := time.Now(); ; {
		if len(g.jobs) == 0 {
			select {
			case do := <-g.calls:
				do()
			case <-g.stop:
				return
			}
		}
		select {
		case do := <-g.calls:
			do()
		default:
		}
		if g.advance() {
			busy = time.Now()
		} else if time.Since(busy) > spin {
			_ = unix.Nanosleep(new(unix.NsecToTimespec(int64(nap))), nil) // Waking early does no harm.
		}
	}
}

func (g *gpu) advance() (moved bool) {
	g.jobs = slices.DeleteFunc(g.jobs, func(j *job) bool {
		err, finished := g.lost, false
		if err == nil && len(j.commands) > 0 {
			err, moved = g.issueSome(j), true
		} else if err == nil {
			if result := g.driver.Query(j.stream); result != native.NotReady {
				err, finished = g.driver.Check("running", result), true
			}
		}
		if err != nil {
			g.lose(err)
		}
		if err != nil || finished {
			j.done <- g.lost
			moved = true
		}
		return err != nil || finished
	})
	return moved
}

// lose gives the GPU up. After most errors, a context stays broken.
func (g *gpu) lose(err error) {
	if g.lost == nil {
		g.lost = fmt.Errorf("the %s (cuda:%d) has failed: %w", g.Model, g.Ordinal, err)
		g.onLost(g.lost)
	}
}

func (g *gpu) issueSome(j *job) error {
	const trainingSlice = 16
	commands := j.commands
	if !j.training {
		j.commands = nil
		return g.issueAsGraph(j.lane, commands)
	}
	commands = commands[:min(trainingSlice, len(commands))]
	j.commands = j.commands[len(commands):]
	return g.issue(j.lane, commands)
}

// issueAsGraph makes a graph of commands that come again. That happens for a few short texts at a time, which is when
// launches take longer than the work.
func (g *gpu) issueAsGraph(l *lane, commands []command) error {
	const fewest, most, mostGraphs = 8, 1000, 256
	if len(commands) < fewest || len(commands) > most {
		return g.issue(l, commands)
	}
	key := xxhash.Sum64(unsafe.Slice((*byte)(unsafe.Pointer(&commands[0])), len(commands)*int(unsafe.Sizeof(command{}))))
	known := l.graphs[key]
	if known == nil || !slices.Equal(known.commands, commands) {
		if known != nil || len(l.graphs) == mostGraphs {
			g.dropGraphs(l)
		}
		l.graphs[key] = &graph{commands: slices.Clone(commands)}
		return g.issue(l, commands)
	}
	if known.runnable == 0 {
		var captured native.Handle
		if err := errors.Join(
			g.driver.Check("capturing", g.driver.BeginCapture(l.stream, native.CaptureRelaxed)), g.issue(l, commands),
			g.driver.Check("capturing", g.driver.EndCapture(l.stream, &captured)),
		); err != nil {
			return err
		}
		result := g.driver.Instantiate(&known.runnable, captured, 0)
		if g.driver.DestroyGraph(captured); result != 0 { // It may have run out of memory, and is only a shortcut.
			known.runnable = 0
			return g.issue(l, commands)
		}
	}
	return g.driver.Check("launching a graph", g.driver.LaunchGraph(known.runnable, l.stream))
}

func (g *gpu) dropGraphs(l *lane) {
	for _, known := range l.graphs {
		if known.runnable != 0 {
			g.driver.DestroyExec(known.runnable)
		}
	}
	clear(l.graphs)
}

func (g *gpu) issue(l *lane, commands []command) (err error) {
	d := g.driver
	for i := 0; i < len(commands) && err == nil; i++ {
		c := &commands[i]
		a, address := &c.args, native.Address(c.args[0])
		switch c.action {
		case launching:
			g.args = c.args
			err = d.Check("launching", d.Launch(c.function, c.grid[0], c.grid[1], 1, c.threads, 1, 1, 0, l.stream, &g.params[0], nil))
		case multiplying:
			g.factors = [2]float32{1, math.Float32frombits(uint32(a[11]))}
			err = checkBLAS(g.blas.Multiply(l.blas, int32(a[0]), int32(a[1]), int32(a[2]), int32(a[3]), int32(a[4]), &g.factors[0],
				native.Address(a[5]), int32(a[6]), int32(a[7]), native.Address(a[8]), int32(a[9]), int32(a[10]), &g.factors[1],
				native.Address(a[12]), int32(a[13]), int32(a[14]), native.ComputeF32, native.AnyAlgorithm))
		case uploading:
			err = d.Check("uploading", d.Upload(address, unsafe.Pointer(&l.pinned[a[1]]), a[2], l.stream))
		case downloading:
			err = d.Check("downloading", d.Download(unsafe.Pointer(&l.pinned[a[1]]), address, a[2], l.stream))
		case zeroing:
			err = d.Check("zeroing", d.Fill(address, 0, a[2], l.stream))
		}
	}
	return err
}

package cuda

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"labeltide/kernels"
	"labeltide/native"
)

// A stream only writes its operations down. When it has to wait for them, it borrows a lane and hands them to the
// context's thread as a job.

const maxArgs = 16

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
	lookups      int               // among the graphs, ever
}

// What each lane has.
const (
	pinnedBytes    = 8 << 20  // of host memory, for copies
	workspaceBytes = 32 << 20 // for cuBLAS
)

// makeLanes gives serving the higher priority.
func (g *GPU) makeLanes() error {
	var lowest, highest int32
	err := g.driver.Check("asking for priorities", g.driver.Priorities(&lowest, &highest))
	if err != nil {
		return err
	}
	g.servingLanes, err = g.newLanes(2, highest)
	if err != nil {
		return err
	}
	g.trainingLanes, err = g.newLanes(1, lowest)
	return err
}

func (g *GPU) newLanes(count int, priority int32) (chan *lane, error) {
	lanes := make(chan *lane, count)
	for range count {
		var (
			pinned    unsafe.Pointer
			workspace native.Address
		)
		l := &lane{graphs: map[uint64]*graph{}}
		err := errors.Join(
			g.driver.Check("making a stream", g.driver.NewStream(&l.stream, native.NonBlocking, priority)),
			g.driver.Check("pinning memory", g.driver.AllocateHost(&pinned, pinnedBytes)),
			g.driver.Check("allocating", g.driver.Allocate(&workspace, workspaceBytes)),
			checkBLAS(g.blas.Create(&l.blas)))
		if err != nil {
			return nil, err
		}
		// Setting the stream forgets the workspace, without which a graph would allocate its own.
		err = errors.Join(
			checkBLAS(g.blas.SetMathMode(l.blas, native.SumsInF32)),
			checkBLAS(g.blas.SetStream(l.blas, l.stream)),
			checkBLAS(g.blas.SetWorkspace(l.blas, workspace, workspaceBytes)))
		if err != nil {
			return nil, err
		}
		l.pinned = unsafe.Slice((*byte)(pinned), pinnedBytes)
		g.allLanes = append(g.allLanes, l)
		lanes <- l
	}
	return lanes, nil
}

type job struct {
	*lane
	commands []command // those that have yet to be issued
	training bool
	shortage error // that kept some from being issued
	done     chan error
}

// run carries out commands. The lane's pinned memory starts with staged, and read is given what follows it afterwards.
func (g *GPU) run(commands []command, staged []byte, training bool, read []byte) error {
	lanes := g.servingLanes
	if training {
		lanes = g.trainingLanes
	}
	free := <-lanes
	j := &job{lane: free, commands: commands, training: training, done: make(chan error, 1)}
	defer func() { lanes <- free }()
	copy(j.pinned, staged)
	g.call(func() { g.jobs = append(g.jobs, j) })
	if err := <-j.done; err != nil {
		return err
	}
	copy(read, j.pinned[len(staged):])
	return nil
}

// serve never waits in the driver, so a job for serving gets in between the commands of one for training.
func (g *GPU) serve() {
	const (
		spin = 200 * time.Microsecond // without progress, after which it naps between its polls
		nap  = 30 * time.Microsecond
	)
	busy := time.Now()
	for {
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

// advance takes each job a step further, and reports whether any has moved.
func (g *GPU) advance() (moved bool) {
	g.jobs = slices.DeleteFunc(g.jobs, func(j *job) bool {
		issuing := len(j.commands) > 0
		finished := g.step(j)
		if finished {
			j.done <- cmp.Or(g.lost, j.shortage)
		}
		moved = moved || issuing || finished
		return finished
	})
	return moved
}

// step issues more of a job's commands, or asks whether they have run. On a GPU that is lost, every job is finished.
func (g *GPU) step(j *job) (finished bool) {
	if g.lost != nil {
		return true
	}
	if len(j.commands) > 0 {
		err := g.issueSome(j)
		if mayBeShortage(err) { // If the context is broken instead, waiting for what was issued will tell.
			g.freeReserve()
			j.commands = nil
			j.shortage = fmt.Errorf("%w on the %s (%w): free some, or choose a smaller model", kernels.ErrOutOfMemory, g.Model, err)
		} else if err != nil {
			g.lose(err)
		}
		return g.lost != nil
	}
	result := g.driver.Query(j.stream)
	if result == native.NotReady {
		return false
	}
	if err := g.driver.Check("running", result); err != nil {
		g.lose(err)
	}
	return true
}

// lose gives the GPU up. After most errors, a context stays broken.
func (g *GPU) lose(err error) {
	if g.lost == nil {
		g.lost = fmt.Errorf("the %s (cuda:%d) has failed: %w", g.Model, g.Ordinal, err)
		g.onLost(g.lost)
	}
}

func (g *GPU) issueSome(j *job) error {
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

func (g *GPU) issue(l *lane, commands []command) (err error) {
	d := g.driver
	for i := 0; i < len(commands) && err == nil; i++ {
		c := &commands[i]
		a := &c.args
		address := native.Address(c.args[0])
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

package cuda_test

import (
	"errors"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"labeltide/kernels"
	"labeltide/kernels/devicetest"
	"labeltide/kernels/selftest"
)

func TestCUDASelfTestNoticesEveryBrokenKernel(t *testing.T) {
	device := devicetest.GPU(t, 1<<30)
	ptx, err := os.ReadFile("ampere.ptx")
	names := regexp.MustCompile(`\.entry (\w+)`).FindAllSubmatch(ptx, -1)
	if err != nil || len(names) < 30 {
		t.Fatal(len(names), err)
	}
	for _, name := range names {
		t.Setenv("EMULATOR_SKIP", string(name[1]))
		if selftest.Run(device, 1) == nil {
			t.Errorf("%s may do nothing", name[1])
		}
	}
}

func TestCUDAMemoryIsReusedAndLimited(t *testing.T) {
	const limit, floats = 64 << 20, 5 << 20 // more than a lane's pinned memory
	device := devicetest.GPU(t, limit)
	var group sync.WaitGroup
	for worker := range 2 {
		group.Go(func() {
			s := device.NewStream(kernels.Use{Training: worker == 0})
			data := make([]float32, floats)
			for round := range 4 {
				tensor := device.NewTensor(1, floats-round*400_000)
				s.Read(data, tensor)
				if data[0] != 0 || data[tensor.Cols-1] != 0 {
					t.Error("a new tensor is not zeros")
				}
				data[0] = 1
				data[tensor.Cols-1] = float32(worker + 2)
				s.Write(tensor, data)
				clear(data)
				s.Read(data, tensor)
				if data[0] != 1 || data[tensor.Cols-1] != float32(worker+2) {
					t.Error("a tensor has changed")
				}
			}
		})
	}
	group.Wait()
	err := kernels.Guard(func() error { device.NewTensor(1, limit/4+1); return nil })
	if !errors.Is(err, kernels.ErrOutOfMemory) || !strings.Contains(err.Error(), "gpu_memory") {
		t.Error(err)
	}
}

// products runs a pass that is long enough for a graph, and checks its result.
func products(t *testing.T, s kernels.Stream, rows int) {
	t.Helper()
	defer s.Reset()
	x := s.Scratch(rows, 1)
	y := s.Scratch(rows, 1)
	two := s.Scratch(1, 1)
	values := slices.Repeat([]float32{1}, rows)
	s.Write(x, values)
	s.Write(two, []float32{2})
	for range 2 {
		s.Linear(y, x, two, two)
		s.Linear(x, y, two, two)
	}
	s.Read(values, x)
	if values[rows-1] != 46 {
		t.Fatal("the result is", values[rows-1])
	}
}

func TestCUDAEvictsTheLeastUsedGraphs(t *testing.T) {
	const lanes, usualRows = 2, 1000
	s := devicetest.GPU(t, 1<<30).NewStream(kernels.Use{})
	for range 4 * lanes {
		products(t, s, usualRows)
	}
	count := devicetest.Events(t)
	for rows := 1; rows <= 300; rows++ {
		for range 2 * lanes {
			products(t, s, rows)
		}
	}
	if got := count("destroyed"); got == 0 || got > 100*lanes {
		t.Error("graphs destroyed:", got)
	}
	count = devicetest.Events(t)
	products(t, s, usualRows)
	if count("replayed") != 1 || count("built") != 0 {
		t.Error("the graph that was used most is gone")
	}
}

func TestCUDAOutlivesAShortageInBLASAndGrowsBack(t *testing.T) {
	const reserveTaken = "allocated 134217728"
	device := devicetest.GPU(t, 1<<30)
	s := device.NewStream(kernels.Use{})
	full := device.BatchRows()
	count := devicetest.Events(t)

	// There is room for that only without the reserve.
	t.Setenv("EMULATOR_MEMORY", strconv.Itoa(300<<20))
	t.Setenv("EMULATOR_BLAS_NEEDS", strconv.Itoa(150<<20))
	kernels.Shrinking(func() { products(t, s, 10) })
	if device.BatchRows() != full/2 {
		t.Fatal("rows after a shortage:", device.BatchRows())
	}

	t.Setenv("EMULATOR_BLAS_NEEDS", "0")
	for range 256 {
		products(t, s, 10)
	}
	if device.BatchRows() != full || count(reserveTaken) != 1 {
		t.Fatal("rows after the shortage has passed:", device.BatchRows(), "and reserves:", count(reserveTaken))
	}

	t.Setenv("EMULATOR_BLAS_NEEDS", strconv.Itoa(300<<20))
	err := kernels.Guard(func() error {
		kernels.Shrinking(func() { products(t, s, 11) })
		return nil
	})
	if !errors.Is(err, kernels.ErrOutOfMemory) || !strings.Contains(err.Error(), "cuBLAS status 3") {
		t.Fatal("a shortage that no batch fits gives", err)
	}
	t.Setenv("EMULATOR_BLAS_NEEDS", "0")
	products(t, s, 12)
}

package cuda_test

import (
	"errors"
	"os"
	"regexp"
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

package kernels_test

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"labeltide/kernels"
	"labeltide/kernels/devicetest"
)

func TestDevicesMatchTheReference(t *testing.T) {
	devicetest.Each(t, func(t *testing.T, device kernels.Device) {
		if err := kernels.SelfTest(device, 8); err != nil {
			t.Error(err)
		}
	})
}

func open(t *testing.T, name string) (device kernels.Device, whyCPU, err error) {
	t.Helper()
	devices := &kernels.Devices{}
	t.Cleanup(devices.Close)
	return devices.Open(name, 0)
}

func TestCUDAOnTuring(t *testing.T) {
	devicetest.Emulate(t)
	t.Setenv("EMULATOR_CAPABILITY", "75")
	device, _, err := open(t, "cuda")
	if err != nil || device.Fastest(true) != kernels.F32 || device.Fastest(false) != kernels.F16 {
		t.Fatal(device, err)
	}
}

func TestCUDAFallsBackOnlyInAuto(t *testing.T) {
	devicetest.Emulate(t)
	for setting, want := range map[string]string{
		"EMULATOR_GPUS=0": "finds no GPU", "EMULATOR_CAPABILITY=70": "older than Turing", "EMULATOR_MEMORY=1": "cannot be set up",
		"LABELTIDE_LIBCUBLAS=/nowhere": "install libcublas", "LABELTIDE_LIBCUDA=libm.so.6": "lacks cuInit", "EMULATOR_LOST=.": "LAUNCH_FAILED",
	} {
		t.Run(setting, func(t *testing.T) {
			name, value, _ := strings.Cut(setting, "=")
			t.Setenv(name, value)
			device, whyCPU, err := open(t, "auto")
			if err != nil || !kernels.IsHost(device) || whyCPU == nil || !strings.Contains(whyCPU.Error(), want) {
				t.Errorf("auto gives %v, because %v", err, whyCPU)
			}
			if _, _, err := open(t, "cuda"); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("cuda gives %v", err)
			}
		})
	}
	if _, _, err := open(t, "cuda:1"); err == nil || !strings.Contains(err.Error(), "no GPU 1") {
		t.Error(err)
	}
}

func TestCUDASelfTestNoticesEveryBrokenKernel(t *testing.T) {
	device := devicetest.GPU(t, 1<<30)
	ptx, err := os.ReadFile("cuda/ampere.ptx")
	names := regexp.MustCompile(`\.entry (\w+)`).FindAllSubmatch(ptx, -1)
	if err != nil || len(names) < 30 {
		t.Fatal(len(names), err)
	}
	for _, name := range names {
		if t.Setenv("EMULATOR_SKIP", string(name[1])); kernels.SelfTest(device, 1) == nil {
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
			s, data := device.NewStream(kernels.Use{Training: worker == 0}), make([]float32, floats)
			for round := range 4 {
				tensor := device.NewTensor(1, floats-round*400_000)
				if s.Read(data, tensor); data[0] != 0 || data[tensor.Cols-1] != 0 {
					t.Error("a new tensor is not zeros")
				}
				data[0], data[tensor.Cols-1] = 1, float32(worker+2)
				s.Write(tensor, data)
				clear(data)
				if s.Read(data, tensor); data[0] != 1 || data[tensor.Cols-1] != float32(worker+2) {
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

func TestCUDAReportsALostDevice(t *testing.T) {
	devicetest.Emulate(t)
	lost, devices := filepath.Join(t.TempDir(), "lost"), &kernels.Devices{}
	t.Setenv("EMULATOR_LOST", lost)
	defer devices.Close()
	device, _, err := devices.Open("cuda", 0)
	if err = errors.Join(err, os.WriteFile(lost, nil, 0o600)); err != nil {
		t.Fatal(err)
	}
	err = kernels.Guard(func() error {
		kernels.Parallel(3, func(int) { device.NewTensor(1, 1) })
		return nil
	})
	if reported := <-devices.Failed(); !errors.Is(err, reported) {
		t.Error(err, reported)
	}
}

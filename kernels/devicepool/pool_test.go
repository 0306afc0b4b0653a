package devicepool_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"labeltide/kernels"
	"labeltide/kernels/devicepool"
	"labeltide/kernels/devicetest"
)

func open(t *testing.T, name string) (device kernels.Device, whyCPU, err error) {
	t.Helper()
	devices := &devicepool.Pool{}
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
		"EMULATOR_CAPABILITY=120": "needs cuBLAS 12.8",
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

func TestCUDAReportsALostDevice(t *testing.T) {
	devicetest.Emulate(t)
	lost := filepath.Join(t.TempDir(), "lost")
	devices := &devicepool.Pool{}
	t.Setenv("EMULATOR_LOST", lost)
	defer devices.Close()
	device, _, err := devices.Open("cuda", 0)
	err = errors.Join(err, os.WriteFile(lost, nil, 0o600))
	if err != nil {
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

func TestNames(t *testing.T) {
	for name, isGood := range map[string]bool{
		"auto": true, "cpu": true, "cuda": true, "cuda:3": true,
		"": false, "gpu": false, "3": false, "cuda:": false, "cuda:-1": false, "cuda:256": false,
	} {
		if err := devicepool.CheckName(name); (err == nil) != isGood {
			t.Errorf("%q: %v", name, err)
		}
	}
}

func TestCUDAOwnersKeepTheirShares(t *testing.T) {
	devicetest.Emulate(t)
	pool := &devicepool.Pool{}
	defer pool.Close()
	share := func(owner string, limit int64) kernels.Device {
		device, _, err := pool.OpenFor(owner, "cuda", limit)
		if err != nil {
			t.Fatal(err)
		}
		return device
	}
	first := share("a", 1<<20)
	if share("a", 2<<20) != first || share("b", 1<<20) == first {
		t.Error("a limited share is not its owner's alone")
	}
	if share("a", 0) != share("b", 0) {
		t.Error("those without a limit do not share")
	}
}

package cuda

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"labeltide/native"
)

// ErrNoDriver is the usual reason for using the CPU.
var ErrNoDriver = errors.New("there is no NVIDIA driver (libcuda.so.1)")

// Info describes a card.
type Info struct {
	Ordinal    int
	Model      string
	Capability int // such as 86
	Memory     uint64
}

// A Driver is the loaded CUDA driver.
type Driver struct {
	Major, Minor int // of CUDA
	GPUs         []Info

	calls *native.Driver
}

// OpenDriver loads the driver, and lists the GPUs. Its errors name a remedy.
func OpenDriver() (*Driver, error) {
	calls, err := native.OpenDriver()
	if errors.Is(err, native.ErrNotInstalled) {
		return nil, ErrNoDriver
	}
	if err != nil {
		return nil, fmt.Errorf("the NVIDIA driver's library cannot be used (%w): install driver 525 or newer", err)
	}
	var version, count int32
	result := calls.Init(0)
	if result == native.NoDevice {
		return nil, errors.New("the NVIDIA driver finds no GPU: check nvidia-smi, CUDA_VISIBLE_DEVICES, and access to /dev/nvidia*")
	}
	err = errors.Join(calls.Check("starting", result), calls.Check("asking its version", calls.Version(&version)))
	if err != nil {
		return nil, fmt.Errorf("the NVIDIA driver does not work (%w): check nvidia-smi, and reboot after an upgrade of the driver", err)
	}
	d := &Driver{Major: int(version / 1000), Minor: int(version % 1000 / 10), calls: calls}
	err = calls.Check("counting GPUs", calls.DeviceCount(&count))
	for ordinal := range count {
		var (
			device, major, minor int32
			name                 [128]byte
		)
		info := Info{Ordinal: int(ordinal)}
		for _, result := range []native.Result{
			calls.Device(&device, ordinal),
			calls.DeviceName(&name[0], int32(len(name)), device),
			calls.DeviceMemory(&info.Memory, device),
			calls.Attribute(&major, native.CapabilityMajor, device),
			calls.Attribute(&minor, native.CapabilityMinor, device),
		} {
			err = errors.Join(err, calls.Check("describing a GPU", result))
		}
		info.Model = unix.ByteSliceToString(name[:])
		info.Capability = int(10*major + minor)
		d.GPUs = append(d.GPUs, info)
	}
	return d, err
}

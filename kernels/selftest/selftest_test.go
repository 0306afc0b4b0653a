package selftest_test

import (
	"testing"

	"labeltide/kernels"
	"labeltide/kernels/devicetest"
	"labeltide/kernels/selftest"
)

func TestDevicesMatchTheReference(t *testing.T) {
	devicetest.Each(t, func(t *testing.T, device kernels.Device) {
		if err := selftest.Run(device, 8); err != nil {
			t.Error(err)
		}
	})
}

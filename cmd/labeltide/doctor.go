package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"labeltide/daemon"
	"labeltide/hub/llm"
	"labeltide/kernels"
	"labeltide/kernels/cpu"
	"labeltide/kernels/cuda"
	"labeltide/kernels/devicepool"
	"labeltide/kernels/selftest"
)

// A checkup prints findings, and counts the faults among them.
type checkup struct {
	out    io.Writer
	faults int
}

func (c *checkup) note(part, format string, v ...any) {
	fmt.Fprintf(c.out, "%s\t%s\n", part, fmt.Sprintf(format, v...))
}

func (c *checkup) check(part string, err error, format string, v ...any) {
	if err != nil {
		c.faults++
		format, v = "FAULT: %s", []any{strings.ReplaceAll(err.Error(), "\n", "; ")}
	}
	c.note(part, format, v...)
}

func doctorCommand() *cobra.Command {
	return &cobra.Command{
		Use: "doctor", Short: "Check the CPU, the GPUs and the libraries, and say how to mend what fails", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			table := newTable(cmd.OutOrStdout())
			c, cpu := &checkup{out: table}, cpu.New(0)
			c.note("labeltide", "%s, %s/%s", daemon.Version, runtime.GOOS, runtime.GOARCH)
			c.note("CPU", "%d cores, with %s", cpu.Streams(), kernels.Features())
			err := selftest.Run(cpu, 1)
			if err != nil {
				err = fmt.Errorf("%w: report that, and start with GODEBUG=cpu.avx512f=off meanwhile", err)
			}
			c.check(cpu.Name(), err, "%s", passed(cpu))
			c.checkGPUs()
			c.checkLlama(cmd.Context())
			if c.faults > 0 {
				return errors.Join(table.Flush(), fmt.Errorf("%d of the checks failed", c.faults))
			}
			return table.Flush()
		},
	}
}

func passed(device kernels.Device) string {
	return fmt.Sprintf("passed the self-test; BERT runs in %s and trains in %s", device.Fastest(false), device.Fastest(true))
}

func (c *checkup) checkGPUs() {
	driver, err := cuda.OpenDriver()
	if errors.Is(err, cuda.ErrNoDriver) {
		c.note("driver", "none, so models run on the CPU: for a GPU, install NVIDIA's driver 525 or newer")
		return
	} else if err != nil {
		c.check("driver", err, "")
		return
	}
	c.note("driver", "CUDA %d.%d", driver.Major, driver.Minor)
	blas, version, blasErr := driver.BLAS()
	if blasErr == nil {
		version += ", from " + blas.Path
	}
	c.check("cuBLAS", blasErr, "%s", version)
	for _, gpu := range driver.GPUs {
		name := fmt.Sprint("cuda:", gpu.Ordinal)
		if c.note(name, "%s, %s, compute capability %.1f", gpu.Model, humanize.IBytes(gpu.Memory), float64(gpu.Capability)/10); blasErr != nil {
			continue
		}
		var devices devicepool.Pool
		if device, _, err := devices.Open(name, 0); err != nil {
			c.check(name, err, "")
		} else {
			c.note(name, "%s", passed(device))
		}
		devices.Close()
	}
}

func (c *checkup) checkLlama(ctx context.Context) {
	info, err := llm.Probe(ctx)
	if errors.Is(err, llm.ErrNoLibrary) {
		c.note("libllama", "needed only for --llm FILE; %s", err)
		return
	}
	if c.check("libllama", err, "%s, laid out as %s, for %s", info.Library, info.Build, strings.Join(info.Devices, ", ")); err == nil && !info.HasVectors {
		c.note("libllama", "it was built without vector instructions, and is slow on the CPU: build llama.cpp on this box")
	}
}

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

	"labeltide/cmd/labeltide/show"
	"labeltide/daemon"
	"labeltide/hub/llm"
	"labeltide/kernels"
	"labeltide/kernels/cpu"
	"labeltide/kernels/cuda"
	"labeltide/kernels/devicepool"
	"labeltide/kernels/selftest"
	"labeltide/learn/language"
)

// A checkup prints findings, and counts the faults among them.
type checkup struct {
	out    io.Writer
	faults int
}

func (c *checkup) note(part, format string, v ...any) {
	fmt.Fprintf(c.out, "%s\t%s\n", part, fmt.Sprintf(format, v...))
}

func (c *checkup) fault(part string, err error) {
	c.faults++
	c.note(part, "FAULT: %s", strings.ReplaceAll(err.Error(), "\n", "; "))
}

func (c *checkup) notePassed(part string, device kernels.Device) {
	c.note(part, "passed the self-test; encoders run in %s and train in %s", device.Fastest(false), device.Fastest(true))
}

func doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the CPU, the GPUs, the libraries and a running daemon's feeds, and say how to mend what fails",
		Args:  cobra.NoArgs,
	}
	r := newRemote(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return runDoctor(cmd, r) }
	return cmd
}

func runDoctor(cmd *cobra.Command, r *remote) error {
	table := show.NewTable(cmd.OutOrStdout())
	c := &checkup{out: table}
	c.note("labeltide", "%s, %s/%s", daemon.Version, runtime.GOOS, runtime.GOARCH)
	c.checkCPU()
	c.checkGPUs()
	c.checkLlama(cmd.Context())
	c.checkFeeds(cmd.Context(), r)
	err := table.Flush()
	if c.faults > 0 {
		return errors.Join(err, fmt.Errorf("%d of the checks failed", c.faults))
	}
	return err
}

func (c *checkup) checkCPU() {
	device := cpu.New(0)
	c.note("CPU", "%d cores, with %s", device.Streams(), kernels.Features())
	if err := selftest.Run(device, 1); err != nil {
		c.fault(device.Name(), fmt.Errorf("%w: report that, and start with GODEBUG=cpu.avx512f=off meanwhile", err))
		return
	}
	c.notePassed(device.Name(), device)
}

func (c *checkup) checkGPUs() {
	driver, err := cuda.OpenDriver()
	if errors.Is(err, cuda.ErrNoDriver) {
		c.note("driver", "none, so models run on the CPU: for a GPU, install NVIDIA's driver 525 or newer")
		return
	}
	if err != nil {
		c.fault("driver", err)
		return
	}
	c.note("driver", "CUDA %d.%d", driver.Major, driver.Minor)
	hasBLAS := c.checkBLAS(driver)
	for _, gpu := range driver.GPUs {
		name := fmt.Sprint("cuda:", gpu.Ordinal)
		c.note(name, "%s, %s, compute capability %.1f", gpu.Model, humanize.IBytes(gpu.Memory), float64(gpu.Capability)/10)
		if hasBLAS {
			c.checkGPU(name)
		}
	}
}

func (c *checkup) checkBLAS(driver *cuda.Driver) (works bool) {
	blas, version, err := driver.BLAS()
	if err != nil {
		c.fault("cuBLAS", err)
		return false
	}
	c.note("cuBLAS", "%s, from %s", version, blas.Path)
	return true
}

func (c *checkup) checkGPU(name string) {
	var devices devicepool.Pool
	defer devices.Close()
	device, _, err := devices.Open(name, 0) // Opening it runs the self-test.
	if err != nil {
		c.fault(name, err)
		return
	}
	c.notePassed(name, device)
}

func (c *checkup) checkLlama(ctx context.Context) {
	info, err := llm.Probe(ctx)
	if errors.Is(err, llm.ErrNoLibrary) {
		c.note("libllama", "needed only for --llm FILE; %s", err)
		return
	}
	if err != nil {
		c.fault("libllama", err)
		return
	}
	c.note("libllama", "%s, laid out as %s, for %s", info.Library, info.Build, strings.Join(info.Devices, ", "))
	if !info.HasVectors {
		c.note("libllama", "it was built without vector instructions, and is slow on the CPU: build llama.cpp on this box")
	}
}

// checkFeeds looks at those of a daemon, if one answers.
func (c *checkup) checkFeeds(ctx context.Context, r *remote) {
	api, _, err := r.connect()
	if err != nil {
		c.note("feeds", "not checked: %s", err)
		return
	}
	defer api.Close()
	status, err := api.Status(ctx)
	if err != nil {
		c.note("feeds", "not checked: %s", err)
		return
	}
	for _, feed := range status.Feeds {
		findings := feed.Problems
		if feed.UnknownLanguages != nil {
			findings = append(findings, language.Describe(feed.UnknownLanguages))
		}
		for _, finding := range findings {
			c.fault("feed "+feed.Name, errors.New(finding))
		}
		if len(findings) == 0 {
			c.note("feed "+feed.Name, "works")
		}
	}
}

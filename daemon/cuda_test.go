package daemon

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"labeltide/ingest/natstest"
	"labeltide/kernels/devicetest"
	"labeltide/learn/learntest"
)

func TestCUDALosesNoRecordAndItsCheckpointsMoveToTheCPU(t *testing.T) {
	devicetest.Emulate(t)
	for name, method := range map[string]string{
		"han": "method = \"sentistream\"\n", "bert": "method = \"cst\"\nmodel = \"bert\"\nepochs = 1\nbert.layers = 1\nbert.max_tokens = 16\ngpu_memory = \"64MiB\"\n",
	} {
		t.Run(name, func(t *testing.T) {
			lost, stream, server := filepath.Join(t.TempDir(), "lost"), learntest.NewStream(2, 1), natstest.Start(t, "")
			t.Setenv("EMULATOR_LOST", lost)
			h, client := newHarness(t, server.URL), natstest.Connect(t, server.URL)
			toml := h.withEncoder(stream) + method
			if name == "han" {
				toml = strings.Split(toml, "encoder =")[0] + method
			}
			scores := func() string {
				_, reply := h.http("POST", "/v1/feeds/default/classify", h.api.Token, "c0x1 w3 c1x2 c0x5")
				_, confidence, _ := strings.Cut(reply, `"confidence":`)
				return confidence[:4]
			}
			h.start(toml)
			h.equal(h.status().Device, "cuda:0/Emulator")
			onGPU := scores()

			check(t, os.WriteFile(lost, nil, 0o600))
			client.Send(in, lines(stream, 20, false, ""))
			if err := <-h.done; err == nil || !strings.Contains(err.Error(), "has failed") {
				t.Fatal("the daemon ended with", err)
			}
			h.start(toml)
			h.contains(h.status().WhyCPU, "LAUNCH_FAILED")
			h.equal(scores(), onGPU)
			h.equal(len(client.Lines(results, 20)), 20)
			_, metrics := h.http("GET", "/metrics", "", "")
			h.contains(metrics, `labeltide_cpu_fallback_info{feed="default",reason="gpu_unusable"} 1`)

			client.Send(labelsIn, lines(stream, 10, true, ""))
			h.awaitLearned(20, 10)
			onCPU := scores()
			check(t, os.Remove(lost))
			h.restart(toml)
			h.equal(h.status().Device+scores(), "cuda:0/Emulator"+onCPU)
		})
	}
}

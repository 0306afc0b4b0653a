package main

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"labeltide/ingest/natstest"
	"labeltide/kernels/devicetest"
)

func TestRealLLMKilledFiftyTimesUnderLoad(t *testing.T) {
	const kills, perKill = 50, 2
	t.Setenv("LABELTIDE_LIBLLAMA", filepath.SplitList(devicetest.Need(t, "LABELTIDE_TEST_LIBLLAMAS"))[0])
	p := serve(t, t.TempDir(), "--method", "oie", "--step", "40", "--device", "cpu", "--task", "What is the sentiment of the text?",
		"--llm", filepath.Join(devicetest.Need(t, "LABELTIDE_TEST_GGUF"), "flan-t5-small-q8_0.gguf"))
	client, rng, killed := p.client(), rand.New(rand.NewPCG(1, 1)), 0
	for kill := range kills {
		client.Send("labeltide.in.default", fmt.Sprint("I love it, ", kill), fmt.Sprint("I hate it, ", kill))
		natstest.Eventually(t, "there is another child", func() bool {
			s, _ := p.status()
			if s.LLM.PID == killed && *s.Backlog == 0 { // It had answered them already.
				_, _ = client.Conn().Request("labeltide.classify.default", []byte("wake up"), time.Second)
			}
			return s.LLM.PID != killed
		})
		time.Sleep(time.Duration(rng.IntN(150)) * time.Millisecond)
		s, _ := p.status()
		killed = s.LLM.PID
		check(t, syscall.Kill(killed, syscall.SIGKILL))
	}
	results := client.Lines("LABELTIDE_OUT_default", kills*perKill)
	if got := natstest.Column(results, "label"); got != strings.TrimSpace(strings.Repeat("positive negative ", kills)) {
		t.Error(got)
	}
	p.awaitLearned(kills*perKill, 0)
	if out := mustInvoke(t, "", "status", "--state", p.state); !strings.Contains(out, "on cpu") || !strings.Contains(out, "positive: I love it") {
		t.Error(out)
	}
}

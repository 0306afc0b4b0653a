package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"labeltide/daemon/access"
	"labeltide/daemon/api/wire"
	"labeltide/ingest/natstest"
	"labeltide/internal/slow"
	"labeltide/state"
)

// A process is `labeltide serve`, running for real.
type process struct {
	*testing.T
	*exec.Cmd
	state string
}

func command(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	if !slices.Contains(args, "--nats-url") && !slices.Contains(args, "--nats-listen") {
		args = append(args, "--nats-listen", "127.0.0.1:0")
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0], append(args, "--listen", "127.0.0.1:0")...)
	cmd.Env = append(os.Environ(), asCommand+"=1")
	return cmd
}

func serve(t *testing.T, dir string, args ...string) *process {
	t.Helper()
	return (&process{t, command(t, append([]string{"serve", "--state", dir}, args...)...), dir}).start().ready()
}

func (p *process) start() *process {
	p.Stderr = p.T.Output()
	check(p.T, p.Start())
	p.Cleanup(p.kill)
	return p
}

func (p *process) ready() *process {
	p.Helper()
	natstest.Eventually(p.T, "the daemon is ready", func() bool {
		s, ok := p.status()
		return ok && len(s.Problems) == 0
	})
	return p
}

func (p *process) kill() {
	_ = p.Process.Kill() // It may have ended.
	_ = p.Wait()
}

// again kills the process, and starts another like it with some more of the environment.
func (p *process) again(env ...string) *process {
	p.kill()
	next := &process{p.T, exec.CommandContext(p.Context(), p.Path, p.Args[1:]...), p.state}
	next.Env = slices.Concat(os.Environ(), []string{asCommand + "=1"}, env)
	return next.start()
}

func (p *process) status() (wire.FeedStatus, bool) {
	var status wire.Status
	out, err := invoke(p.T, "", "status", "--json", "--state", p.state)
	if err != nil || json.Unmarshal([]byte(out), &status) != nil {
		return wire.FeedStatus{}, false
	}
	return status.Feeds[0], true
}

func (p *process) awaitLearned(records, labels int) {
	var s wire.FeedStatus
	defer func() {
		if p.Failed() { // Its goroutines show where it is stuck.
			p.Logf("%+v, %v", s, p.Process.Signal(syscall.SIGQUIT))
			_ = p.Wait()
		}
	}()
	natstest.Eventually(p.T, fmt.Sprint(records, " records and ", labels, " labels are learned"), func() bool {
		s, _ = p.status()
		return s.Learned >= uint64(records) && s.TrueLabels >= uint64(labels)
	})
}

func (p *process) client() *natstest.Client {
	addresses, err := access.ReadAddresses(p.state)
	check(p.T, err)
	return natstest.Connect(p.T, addresses.NATS, nats.Token(strings.TrimSpace(mustInvoke(p.T, "", "token", "--state", p.state))))
}

// shutDown stops the daemon as systemd would.
func (p *process) shutDown() {
	check(p.T, p.Process.Signal(syscall.SIGTERM))
	check(p.T, p.Wait())
}

// terminate is shutDown, and returns the model in its last checkpoint.
func (p *process) terminate() map[string][]byte {
	p.shutDown()
	store, err := state.Open(p.state)
	check(p.T, err)
	defer store.Close()
	feed := store.Feed("default")
	manifests, err := feed.Manifests()
	check(p.T, err)
	parts, err := feed.Load(manifests[0])
	check(p.T, err)
	delete(parts, "recent") // It has the times at which the records were stored.
	return parts
}

func TestAKilledDaemonLosesNothingAndLearnsTheSameModel(t *testing.T) {
	slow.Test(t)
	for _, name := range []string{"auto", "sentistream", "bst"} {
		t.Run(name, func(t *testing.T) { killAndCompare(t, name) })
	}
}

func killAndCompare(t *testing.T, name string) {
	const rounds, perRound, labelsPerRound = 6, 1500, 20
	rows := table(100 + rounds*perRound + 20)
	flags := []string{"--method", name, "--labelled", csvFile(t, rows[:100]), "--config", write(t, "c.toml", "[feeds.default]\nlead = 700\ncheckpoint_every = '150ms'")}
	run := func(kill bool) map[string][]byte {
		rng := rand.New(rand.NewPCG(1, 1))
		p := serve(t, t.TempDir(), flags...)
		for round := range rounds {
			batch := rows[100+round*perRound:][:perRound]
			var labels []string
			for _, row := range batch[:labelsPerRound] {
				cells := strings.Split(row, ",")
				labels = append(labels, fmt.Sprintf(`{"id":%q,"label":%q}`, cells[0], cells[2]))
			}
			mustInvoke(t, "", "send", "--state", p.state, csvFile(t, batch))
			// A message of labels is learned as one, and `teach` would cut them into messages as they happen to be read.
			client := p.client()
			client.Send("labeltide.labels.default", strings.Join(labels, "\n"))
			client.Conn().Close()
			if kill {
				time.Sleep(time.Duration(rng.IntN(60)) * time.Millisecond)
				check(t, p.Process.Kill())
				_ = p.Wait()
				p = serve(t, p.state, flags...)
			}
		}
		p.awaitLearned(rounds*perRound, rounds*labelsPerRound)
		ids := strings.Fields(natstest.Column(p.client().Lines("LABELTIDE_OUT_default", rounds*perRound), "id"))
		if slices.Sort(ids); len(ids) != rounds*perRound || len(slices.Compact(ids)) != rounds*perRound {
			t.Errorf("%d results for %d records", len(ids), rounds*perRound)
		}
		return p.terminate()
	}
	unbroken, killed := run(false), run(true)
	for part, want := range unbroken {
		if !slices.Equal(killed[part], want) {
			t.Errorf("part %s differs", part)
		}
	}
}

func TestSIGTERMDrainsAndASecondDaemonStops(t *testing.T) {
	p := serve(t, t.TempDir())
	if out, err := command(t, "serve", "--state", p.state).CombinedOutput(); err == nil || !strings.Contains(string(out), "another labeltide") {
		t.Errorf("%v: %s", err, out)
	}
	mustInvoke(t, strings.Repeat("a great day\n", 700), "send", "--state", p.state, "-")
	p.client().Lines("LABELTIDE_OUT_default", 700)
	p.terminate()

	again := command(t, "serve", "--state", p.state)
	log, err := again.StderrPipe()
	check(t, err)
	check(t, again.Start())
	t.Cleanup(func() { _ = again.Wait() })
	lines := bufio.NewScanner(log)
	for lines.Scan() && strings.Contains(lines.Text(), "msg=loading") {
		continue
	}
	if line := lines.Text(); !strings.Contains(line, "resuming") || !strings.Contains(line, "records=700") {
		t.Error(line)
	}
}

func TestTokenFromTheEnvironment(t *testing.T) {
	t.Setenv("LABELTIDE_TOKEN", "from-outside")
	p := serve(t, t.TempDir())
	if out := mustInvoke(t, "", "status", "--state", p.state); !strings.Contains(out, "labeltide.in.default") {
		t.Error(out)
	}
	t.Setenv("LABELTIDE_TOKEN", "another")
	if _, err := invoke(t, "", "status", "--state", p.state); err == nil || !strings.Contains(err.Error(), "token") {
		t.Error(err)
	}
}

func TestOperatorCommands(t *testing.T) {
	p := serve(t, t.TempDir())
	do := func(stdin, want string, args ...string) string {
		t.Helper()
		out := mustInvoke(t, stdin, append(args, "--state", p.state)...)
		if !strings.Contains(strings.Join(strings.Fields(out), " "), want) {
			t.Errorf("%v printed %q, want %q in it", args, out, want)
		}
		return out
	}
	do("text;label\nmy bill;Money\nlater;\n", "", "labels", "import", "-")
	p.awaitLearned(0, 1)
	do("", "are now billing, negative, positive", "labels", "rename", "money", "billing")
	do("", "billing 1 negative 0", "labels")
	exported := do("", `{"text":"my bill","label":"billing",`, "labels", "export")
	do("", "are now negative, positive", "labels", "delete", "billing")
	do(exported, "", "teach", "-")
	p.awaitLearned(0, 2)
	do("", "are now negative, positive", "labels", "merge", "billing", "negative")
	do("", "is pinned", "lexicon", "pin", "late", "negative")
	do("", "negative pinned late", "lexicon")
	do("", "CHECKPOINT", "rollback", "--list")
	do("", "rolled back to checkpoint", "rollback")
	do("", "is frozen", "freeze")
	do("", "(auto, frozen)", "status")
	do("", "is learning", "freeze", "--off")
}

func TestDemoShowsResults(t *testing.T) {
	cmd := command(t, "serve", "--demo")
	out, err := cmd.StdoutPipe()
	check(t, err)
	check(t, cmd.Start())
	seen := 0
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if strings.Contains(lines.Text(), "positive") || strings.Contains(lines.Text(), "negative") {
			if seen++; seen == 2 {
				check(t, cmd.Process.Signal(os.Interrupt))
			}
		}
	}
	if err := cmd.Wait(); err != nil || seen < 2 {
		t.Errorf("%d results, then %v", seen, err)
	}
}

func TestCrashAtEachStepOfARename(t *testing.T) {
	slow.Test(t)
	t.Parallel()
	p := serve(t, t.TempDir())
	mustInvoke(t, "text,label\nmy bill,name0\n", "teach", "--state", p.state, "-")
	for commit := 1; commit <= 5; commit++ {
		p.terminate()
		p = p.again(fmt.Sprint(fatalCommit, "=", commit)).ready()
		s, _ := p.status()
		name := s.Labels[0]
		_, _ = invoke(t, "", "labels", "rename", name, name+"x", "--state", p.state) // The daemon may die.
		p = p.again().ready()
		natstest.Eventually(t, "the model and the stored label agree", func() bool {
			s, _ = p.status()
			return strings.Contains(mustInvoke(t, "", "labels", "export", "--state", p.state), fmt.Sprintf(`"label":%q`, s.Labels[0]))
		})
		if len(s.Labels) != 3 || s.Labels[0] != name+"x" {
			t.Errorf("after a kill at commit %d of renaming %s, the labels are %v", commit, name, s.Labels)
		}
	}
}

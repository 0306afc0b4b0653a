package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"labeltide/ingest/jetstream"
	"labeltide/ingest/lease"
	"labeltide/ingest/natstest"
	"labeltide/internal/slow"
)

// With this variable naming a config file, the test binary is nats-server.
const asServer = "LABELTIDE_TEST_AS_SERVER"

func beServer() {
	if file := os.Getenv(asServer); file != "" {
		options, err := server.ProcessConfigFile(file)
		if err != nil {
			panic(err)
		}
		s := server.New(options)
		s.Start()
		s.WaitForShutdown()
		os.Exit(0)
	}
}

type natsProcess struct {
	*process
	address, config string
}

func (s *natsProcess) start() {
	s.Cmd = exec.CommandContext(s.Context(), os.Args[0])
	s.Env = append(os.Environ(), asServer+"="+s.config)
	s.process.start()
	natstest.Eventually(s.T, "NATS listens", func() bool {
		conn, err := nats.Connect(s.address)
		conn.Close()
		return err == nil
	})
}

func startServers(t *testing.T, n int) (servers []*natsProcess) {
	var routes []string
	for range n {
		routes = append(routes, "nats://"+freeAddress(t))
	}
	for i := range n {
		s := &natsProcess{process: &process{T: t}, address: freeAddress(t)}
		config := fmt.Sprintf("server_name: s%d\nlisten: %q\njetstream { store_dir: %q, max_file: 100G }\n", i, s.address, t.TempDir())
		if n > 1 {
			config += fmt.Sprintf("cluster { name: c, listen: %q, no_advertise: true, routes: [%s] }", routes[i][len("nats://"):], strings.Join(routes, ", "))
		}
		s.config = write(t, "nats.conf", config)
		s.start()
		servers = append(servers, s)
	}
	return servers
}

// learnerOf waits until one of some daemons learns, and the others know it.
func learnerOf(t *testing.T, daemons ...*process) (learner *process) {
	t.Helper()
	began := time.Now()
	natstest.Eventually(t, "one daemon learns", func() bool {
		learners := 0
		for _, p := range daemons {
			if s, ok := p.status(); !ok || len(s.Problems) > 0 {
				return false
			} else if s.Learner == "" {
				learner, learners = p, learners+1
			}
		}
		return learners == 1
	})
	t.Log("there was a learner after", time.Since(began).Round(time.Millisecond))
	return learner
}

func TestCrashInACluster(t *testing.T) {
	slow.Test(t)
	t.Parallel()
	servers, daemons, cables := startServers(t, 3), make([]*process, 3), make([]cable, 3)
	for i := range daemons {
		var urls []string
		for _, s := range servers {
			urls = append(urls, cables[i].to(t, s.address))
		}
		dir := t.TempDir()
		cmd := command(t, "serve", "--state", dir, "--nats-url", strings.Join(urls, ","), "--nats-replicas", "3", "--config", checkpointing(t, "2s"))
		daemons[i] = (&process{t, cmd, dir}).start()
	}
	learnerOf(t, daemons...)
	load := startLoad(t, servers[0].address+","+servers[1].address+","+servers[2].address)
	// without returns the learner's place, and the others.
	without := func() (int, []*process) {
		i := slices.Index(daemons, learnerOf(t, daemons...))
		return i, slices.Delete(slices.Clone(daemons), i, i+1)
	}
	for range thorough(1, 6) {
		load.flows()
		i, others := without()
		daemons[i].kill()
		learnerOf(t, others...)
		daemons[i] = daemons[i].again()
	}

	i, others := without()
	check(t, daemons[i].Process.Signal(syscall.SIGSTOP))
	mustInvoke(t, "", "lexicon", "pin", "late", "negative", "--state", learnerOf(t, others...).state)
	load.flows()
	check(t, daemons[i].Process.Signal(syscall.SIGCONT))

	i, others = without()
	cables[i].Lock()
	learnerOf(t, others...)
	load.flows()
	cables[i].Unlock()

	for _, s := range servers[:thorough(1, 3)] {
		without()
		load.flows()
		s.kill()
		load.flows()
		s.start()
	}
	load.verify(learnerOf(t, daemons...))
	i, others = without() // The lease may have moved while NATS was recovering.
	if _, err := invoke(t, "", "freeze", "--state", others[0].state); err == nil || !strings.Contains(err.Error(), "the feed's learner is on") {
		t.Error(err)
	}
	mustInvoke(t, "", "lexicon", "ban", "day", "--state", daemons[i].state)
	view := func(p *process) string {
		s, _ := p.status()
		return fmt.Sprint(s.Snapshot, s.Learned, mustInvoke(t, "", "lexicon", "--state", p.state), mustInvoke(t, "", "labels", "export", "--state", p.state))
	}
	want := view(daemons[i])
	if late := serve(t, t.TempDir(), "--nats-url", servers[0].address); view(late) != want || !strings.Contains(want, "pinned") {
		t.Errorf("a late daemon has %.300s\nand the learner %.300s", view(late), want)
	}
	for _, p := range others {
		natstest.Eventually(t, "the followers have the model", func() bool { return view(p) == want })
	}
}

func TestALearnerThatWasPausedCannotPublish(t *testing.T) {
	t.Parallel()
	conn, err := jetstream.Connect(jetstream.Remote{URL: natstest.Start(t, "").URL}, nil, nats.NoCallbacksAfterClientClose())
	check(t, err)
	defer conn.Close()
	var leases [2]*lease.Lease
	for i := range leases {
		leases[i], err = lease.Open(t.Context(), conn, "feed", "")
		check(t, err)
		natstest.Eventually(t, "the lease is taken", func() bool {
			_, free, err := leases[i].Look(t.Context())
			return err == nil && free && leases[i].Take(t.Context())
		})
		check(t, leases[i].Publish(t.Context(), map[string][]byte{"model": {byte(i)}}))
	}
	if err := leases[0].Publish(t.Context(), map[string][]byte{"model": {9}}); !errors.Is(err, lease.ErrLost) {
		t.Error(err)
	}
	check(t, leases[1].Publish(t.Context(), map[string][]byte{"passing": {3}}, "model"))
	check(t, leases[1].Publish(t.Context(), map[string][]byte{"labels": {2}}, "model"))
	claim, free, err := leases[0].Look(t.Context())
	check(t, err)
	model, err := leases[0].Download(t.Context(), claim.Objects["model"])
	if kept := natstest.Connect(t, conn.ConnectedUrl()).Info("OBJ_feed").State.NumSubjects; err != nil || free || !slices.Equal(model, []byte{1}) || kept != 4 {
		t.Error(model, free, kept, err)
	}
}

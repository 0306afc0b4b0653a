package daemon

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"labeltide/daemon/access"
	"labeltide/daemon/client"
	"labeltide/ingest/natstest"
	"labeltide/ingest/record"
	"labeltide/internal/slow"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (h *harness) mustLearnOneText() {
	h.Helper()
	_, err := h.api.Send(h.Context(), "default", "", []record.Record{{Text: "great", HasText: true}})
	check(h, err)
	h.awaitLearned(1, 0)
}

func TestNKey(t *testing.T) {
	t.Parallel()
	user := must(nkeys.CreateUser())
	h := newHarness(t, natstest.Start(t, fmt.Sprintf("authorization { users: [{nkey: %s}] }", must(user.PublicKey()))).URL)
	h.mustRefuse("", "Authorization Violation")
	h.file("seed", string(must(user.Seed())))
	h.start("nats = { url = '$URL', nkey = 'seed' }")
	h.mustLearnOneText()
}

func TestCredentialsFile(t *testing.T) {
	t.Parallel()
	operator, system, account, user := must(nkeys.CreateOperator()), must(nkeys.CreateAccount()), must(nkeys.CreateAccount()), must(nkeys.CreateUser())
	public := func(pair nkeys.KeyPair) string { return must(pair.PublicKey()) }
	claims := jwt.NewAccountClaims(public(account))
	claims.Limits.JetStreamLimits = jwt.JetStreamLimits{DiskStorage: -1, MemoryStorage: 0, Streams: -1, Consumer: -1}
	h := newHarness(t, natstest.Start(t, fmt.Sprintf(
		"operator: %s\nsystem_account: %s\nresolver: MEMORY\nresolver_preload { %[2]s: %q, %s: %q }",
		must(jwt.NewOperatorClaims(public(operator)).Encode(operator)),
		public(system), must(jwt.NewAccountClaims(public(system)).Encode(operator)), public(account), must(claims.Encode(operator)))).URL)
	h.file("user.creds", string(must(jwt.FormatUserConfig(must(jwt.NewUserClaims(public(user)).Encode(account)), must(user.Seed())))))
	h.start("nats = { url = '$URL', credentials = 'user.creds' }")
	h.mustLearnOneText()
}

// certificate writes cert.pem and key.pem, for loopback.
func (h *harness) certificate() (cert, key string) {
	public, private, err := ed25519.GenerateKey(nil)
	check(h, err)
	template := &x509.Certificate{
		NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	}
	write := func(name, kind string, der []byte) string {
		return h.file(name, string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
	}
	cert = write("cert.pem", "CERTIFICATE", must(x509.CreateCertificate(rand.Reader, template, template, public, private)))
	return cert, write("key.pem", "PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(private)))
}

func TestItsOwnTLS(t *testing.T) {
	t.Parallel()
	h := newHarness(t, "")
	cert, _ := h.certificate()
	h.start("tls_cert = 'cert.pem'\ntls_key = 'key.pem'")
	addresses := must(access.ReadAddresses(h.state()))
	natstest.Connect(t, addresses.NATS, nats.Token(h.api.Token), nats.RootCAs(cert)).Send(in, "great")
	h.awaitLearned(1, 0)
	if _, err := nats.Connect(strings.TrimPrefix(addresses.NATS, "tls://"), nats.Token(h.api.Token)); err == nil || !strings.Contains(err.Error(), "certificate") {
		t.Error(err)
	}
	if _, err := must(client.New(h.state(), addresses.HTTP)).Status(t.Context()); err == nil {
		t.Error("it answers without TLS")
	}
	addresses.Certificate[40]++
	check(t, addresses.Write(h.state()))
	if _, err := must(client.New(h.state(), "")).Status(t.Context()); err == nil || !strings.Contains(err.Error(), "not the daemon's") {
		t.Error(err)
	}
}

func TestMutualTLS(t *testing.T) {
	t.Parallel()
	h := newHarness(t, "")
	cert, key := h.certificate()
	h.url = natstest.Start(t, fmt.Sprintf("tls { cert_file: %q, ca_file: %[1]q, key_file: %q, verify: true }", cert, key)).URL
	h.mustRefuse("", "certificate")
	h.start("nats = { url = '$URL', tls_ca = 'cert.pem', tls_cert = 'cert.pem', tls_key = 'key.pem' }")
	h.mustLearnOneText()
}

// withPermissions returns a harness whose NATS user is limited, and a client that is not.
func withPermissions(t *testing.T, permissions string) (*harness, *natstest.Client) {
	t.Helper()
	t.Parallel()
	server := natstest.Start(t, fmt.Sprintf(
		"authorization { users: [{user: admin, password: a}, {user: daemon, password: hunter2, permissions: {%s}}] }", permissions))
	h := newHarness(t, strings.Replace(server.URL, "//", "//daemon:hunter2@", 1))
	t.Cleanup(func() {
		if strings.Contains(h.logged(), "hunter2") {
			t.Error("the password is in the log")
		}
	})
	return h, natstest.Connect(t, server.URL, nats.UserInfo("admin", "a"))
}

func TestAMissingPermissionIsNamed(t *testing.T) {
	slow.Test(t)
	for permissions, want := range map[string]string{
		`publish: {deny: "$JS.API.STREAM.CREATE.*"}`:   `Publish to "$JS.API.STREAM.CREATE.LABELTIDE_IN_default"`,
		`publish: {deny: "$JS.API.CONSUMER.CREATE.>"}`: `Publish to "$JS.API.CONSUMER.CREATE.LABELTIDE_IN_default`,
		`subscribe: {deny: "labeltide.classify.*"}`:    `Subscription to "labeltide.classify.default"`,
	} {
		t.Run(want, func(t *testing.T) {
			h, _ := withPermissions(t, permissions)
			h.mustRefuse("", "lacks a permission", want)
		})
	}
}

func TestAResultThatCannotBeStoredIsNotAcknowledged(t *testing.T) {
	slow.Test(t)
	h, c := withPermissions(t, `publish: {deny: "labeltide.out.*"}`)
	h.start("")
	c.Send(in, "great")
	eventually(t, "status names the permission", func() bool {
		return strings.Contains(strings.Join(h.status().Problems, ""), `Publish to "labeltide.out.default"`)
	})
	h.equal(*h.status().Backlog, uint64(1))
	h.url = strings.Replace(h.url, "daemon:hunter2", "admin:a", 1)
	h.restart("")
	h.equal(column(c.Lines(results, 1), "label"), "positive")
	eventually(t, "it is acknowledged", func() bool { return *h.status().Backlog == 0 })
}

// These are the permissions that docs/nats.md lists.
func TestTheDocumentedPermissionsSuffice(t *testing.T) {
	slow.Test(t)
	h, c := withPermissions(t, `
publish: ["labeltide.>", "$JS.API.STREAM.NAMES", "$JS.API.STREAM.INFO.*", "$JS.API.STREAM.CREATE.*", "$JS.API.STREAM.UPDATE.*",
  "$JS.API.STREAM.PURGE.*", "$JS.API.STREAM.MSG.DELETE.*", "$JS.API.STREAM.MSG.GET.*", "$JS.API.DIRECT.GET.>", "$JS.API.CONSUMER.>", "$JS.ACK.>", "_INBOX.>"]
subscribe: ["labeltide.classify.*", "$SRV.>", "_INBOX.>"]`)
	h.start("")
	h.mustLearnOneText()
	c.Send(labelsIn, `{"id":"1","label":"positive"}`)
	h.awaitLearned(1, 1)
	h.restart("")
	check(t, h.stop())
	if strings.Contains(h.logged(), "Violation") {
		t.Error("a permission is missing")
	}
}

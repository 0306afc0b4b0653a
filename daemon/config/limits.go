package config

import (
	"crypto/tls"
	"net"
	"time"

	"labeltide/learn"
)

// MaxFeeds is the most that one daemon runs.
const MaxFeeds = 1000

// leastBudget for each feed has room for two checkpoints of auto at its largest.
const leastBudget = 512 << 20

// StateLimit is the part of the disk budget that checkpoints and true labels have, or 0 without a budget.
func (c *Config) StateLimit() int64 {
	switch {
	case c.DiskBudget == nil:
		return 0
	case c.NATS.URL != "":
		return c.DiskBudget.N - c.resultsBudget()
	}
	return c.DiskBudget.N / 2
}

// resultsBudget is the part of the disk budget that the feeds' stored results have.
func (c *Config) resultsBudget() int64 { return c.DiskBudget.N / 16 }

// StreamLimits are the sizes of the streams that labeltide makes for a feed, and of its stored results.
type StreamLimits struct{ Input, Output, Labels, Side, Results int64 }

// Divided returns smaller limits. Asks, dead letters and events keep room for a message of the usual limit, if they had it.
func (l StreamLimits) Divided(by int64) StreamLimits {
	l.Input /= by
	l.Output /= by
	l.Labels /= by
	l.Side = max(l.Side/by, min(l.Side, 1<<20))
	return l
}

// OutputAge is the longest that results, asks, dead letters and events stay in their streams. It leaves time to remove their
// bytes from the embedded server's files within keep_texts.
func (f *Feed) OutputAge() time.Duration {
	return min(f.Output.MaxAge.Duration, f.KeepTexts.Duration/8*7)
}

// StreamLimits shares the rest of the disk budget equally among the feeds. A sixth or so is left for the server, which frees
// a stream's files in blocks.
func (c *Config) StreamLimits(f *Feed) StreamLimits {
	l := StreamLimits{f.Input.MaxBytes.N, f.Output.MaxBytes.N, 256 << 20, 64 << 20, f.Results.MaxBytes.N}
	if c.DiskBudget == nil {
		return l
	}
	feeds := int64(len(c.Feeds))
	l.Results = min(l.Results, c.resultsBudget()/feeds)
	if c.NATS.URL != "" {
		return l
	}
	percent := (c.DiskBudget.N - c.StateLimit() - c.resultsBudget()) / feeds / 100
	l.Input = min(l.Input, 40*percent)
	l.Output = min(l.Output, 30*percent)
	l.Labels = min(l.Labels, 8*percent)
	l.Side = min(l.Side, 2*percent)
	return l
}

// TLS returns nil without a certificate.
func (c *Config) TLS() (config *tls.Config, err error) {
	if c.TLSCert != "" || c.TLSKey != "" {
		config = &tls.Config{Certificates: make([]tls.Certificate, 1), MinVersion: tls.VersionTLS12}
		config.Certificates[0], err = tls.LoadX509KeyPair(c.TLSCert, c.TLSKey)
	}
	return config, err
}

func (c *Config) checkListener(check *checker, key, address string) {
	host, _, err := net.SplitHostPort(address)
	check.works(key, err)
	check.that(host == "localhost" || net.ParseIP(host).IsLoopback() || c.TLSCert != "" || c.NoTLS, key,
		"%s can be reached from other boxes, with the token and texts in the clear: give --tls-cert and --tls-key, or choose --no-tls", address)
}

// AgePeriod is how often a feed's texts age. After learn.Ages of them a text may be in a prompt for one more, and in a
// checkpoint for two.
func (f *Feed) AgePeriod() time.Duration { return f.KeepTexts.Duration / (learn.Ages + 3) }

package config

import (
	"errors"
	"net/url"
	"slices"
	"time"
)

// Webhook says where a feed's events are posted.
type Webhook struct {
	URL        SecretURL `toml:"url"`
	URLFile    string    `toml:"url_file"`    // in place of URL, to keep that out of the config
	SecretFile string    `toml:"secret_file"` // has the key that requests are signed with
	SecretEnv  string    `toml:"secret_env"`  // names a variable that has it
	Events     []string  `toml:"events"`      // the kinds that are sent; by default all
	Timeout    Duration  `toml:"timeout"`     // of one try
}

var eventKinds = []string{"drift", "gap", "precision", "promotion", "rollback", "subject", "surge"}

// IsSet reports whether the feed has a webhook.
func (w *Webhook) IsSet() bool { return w.URL != "" || w.URLFile != "" }

// A SecretURL prints as its scheme and host, since its user, path and query may each be a password.
type SecretURL string

func (u SecretURL) String() string {
	address, err := u.parse()
	if err != nil {
		return ""
	}
	return address.Scheme + "://" + address.Host
}

// Check says what is wrong with it, without quoting it.
func (u SecretURL) Check() error {
	_, err := u.parse()
	return err
}

func (u SecretURL) parse() (*url.URL, error) {
	address, err := url.Parse(string(u))
	if err != nil || address.Hostname() == "" || address.Scheme != "http" && address.Scheme != "https" {
		return nil, errors.New("must be a URL that starts with https:// or http://")
	}
	return address, nil
}

// check leaves the files and the variable to the daemon. Other commands read the same config, and may not see them.
func (w *Webhook) check(check *checker) {
	if w.URL != "" {
		check.works("webhook.url", w.URL.Check())
	}
	check.that(w.URL == "" || w.URLFile == "", "webhook.url_file", "cannot be used beside url")
	check.that(w.SecretFile == "" || w.SecretEnv == "", "webhook.secret_env", "cannot be used beside secret_file")
	check.that(w.IsSet() || w.SecretFile == "" && w.SecretEnv == "" && w.Events == nil, "webhook.url", "is needed, or url_file")
	check.that(w.Events == nil || len(w.Events) > 0, "webhook.events", "must name a kind of event, or be left out for all")
	for _, kind := range w.Events {
		check.that(slices.Contains(eventKinds, kind), "webhook.events", "%.60q is not one of %v", kind, eventKinds)
	}
	check.that(w.Timeout.Duration > 0 && w.Timeout.Duration <= time.Minute, "webhook.timeout", `must be a duration up to "1m"`)
}

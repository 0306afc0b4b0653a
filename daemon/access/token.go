package access

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"

	"labeltide/daemon/config"
	"labeltide/state"
)

const tokenFile, addressFile = "token", "addresses.json"

// serviceToken is the file from which systemd gives the service its token.
const serviceToken = "/etc/labeltide/credentials/token"

// Token returns $LABELTIDE_TOKEN, or else the token in a state folder, which it makes the first time.
func Token(dir string) (string, error) {
	token, err := FindToken(dir)
	if !errors.Is(err, fs.ErrNotExist) {
		return token, err
	}
	if err := state.MakeDir(dir); err != nil {
		return "", err
	}
	draft, err := os.CreateTemp(dir, tokenFile)
	if err != nil {
		return "", err
	}
	defer os.Remove(draft.Name())
	_, err = draft.WriteString(rand.Text() + "\n")
	if err = errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return "", err
	}
	// A link, unlike a rename, leaves alone a token that another process has just made.
	if err := os.Link(draft.Name(), filepath.Join(dir, tokenFile)); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	return FindToken(dir)
}

// FindToken is Token, but makes none.
func FindToken(dir string) (string, error) {
	if token := strings.TrimSpace(os.Getenv("LABELTIDE_TOKEN")); token != "" {
		return token, nil
	}
	path := filepath.Join(dir, tokenFile)
	if info, err := os.Stat(serviceToken); dir == config.ServiceState && err == nil && info.Size() > 1 {
		path = serviceToken
	}
	data, err := os.ReadFile(path)
	token := strings.TrimSpace(string(data))
	if err == nil && token == "" {
		err = fmt.Errorf("%s is empty: delete it to get a new token", path)
	}
	return token, err
}

// Addresses is where a running daemon listens. It keeps them in its state folder, for the subcommands.
type Addresses struct {
	HTTP string `json:"http"`
	NATS string `json:"nats,omitempty"` // of the embedded server
	// Certificate is set with TLS. The subcommands trust just that, whatever name it is for.
	Certificate []byte `json:"certificate,omitempty"`
}

// Base is the URL of the HTTP API.
func (a Addresses) Base() string {
	host, port, _ := net.SplitHostPort(a.HTTP)
	if net.ParseIP(host).IsUnspecified() {
		host = "localhost"
	}
	if a.Certificate != nil {
		return "https://" + net.JoinHostPort(host, port)
	}
	return "http://" + net.JoinHostPort(host, port)
}

// Write keeps them in a state folder.
func (a Addresses) Write(dir string) error {
	data, err := json.Marshal(a)
	if err != nil {
		return err
	}
	return renameio.WriteFile(filepath.Join(dir, addressFile), data, 0o600)
}

// RemoveAddresses says that no daemon runs on a state folder any more.
func RemoveAddresses(dir string) { _ = os.Remove(filepath.Join(dir, addressFile)) }

// ReadAddresses returns those of the daemon that runs on a state folder.
func ReadAddresses(dir string) (a Addresses, err error) {
	data, err := os.ReadFile(filepath.Join(dir, addressFile))
	if errors.Is(err, fs.ErrNotExist) {
		return a, fmt.Errorf("no daemon is running on the state folder %s: start `labeltide serve`, or name its folder with --state", dir)
	}
	if errors.Is(err, fs.ErrPermission) {
		return a, fmt.Errorf("the state folder %s is another user's: use sudo, or --daemon with LABELTIDE_TOKEN", dir)
	} else if err != nil {
		return a, err
	}
	return a, json.Unmarshal(data, &a)
}

// DashboardLink has the token in its fragment, which a browser sends nowhere.
func DashboardLink(dir string, forLabeller bool) (string, error) {
	addresses, err := ReadAddresses(dir)
	if err != nil {
		return "", err
	}
	token, err := FindToken(dir)
	if forLabeller {
		token = LabellerToken(token)
	}
	return addresses.Base() + "/#token=" + url.QueryEscape(token), err
}

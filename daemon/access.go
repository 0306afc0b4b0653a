package daemon

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base32"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
)

// The two kinds of token. A labeller may only classify, see what a feed asks about, and label.
const operator, labeller = "operator", "labeller"

// LabellerToken follows from the operator's, and changes with it. The embedded NATS server does not take it.
func LabellerToken(token string) string {
	mac := hmac.New(sha256.New, []byte(token))
	mac.Write([]byte(labeller))
	return base32.StdEncoding.EncodeToString(mac.Sum(nil))[:26]
}

// roleOf looks only at a header that the caller has to set. A browser sends no such header by itself, nor lets another site
// send one, so no page can act in an operator's name.
func (d *daemon) roleOf(r *http.Request) string {
	got := sha256.Sum256([]byte(r.Header.Get("Authorization")))
	for role, token := range map[string]string{operator: d.token, labeller: LabellerToken(d.token)} {
		if want := sha256.Sum256([]byte("Bearer " + token)); hmac.Equal(got[:], want[:]) {
			return role
		}
	}
	return ""
}

// authorised lets the operator through, and the role.
func (d *daemon) authorised(needed string, next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch role := d.roleOf(r); role {
		case operator, needed:
			w.Header().Set("Cache-Control", "no-store")
			next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), callerKey{}, role+" at "+r.RemoteAddr)))
		case "":
			w.Header().Set("WWW-Authenticate", "Bearer")
			fail(w, http.StatusUnauthorized, errors.New("the token is missing or wrong: send the daemon's as a bearer token"))
		default:
			fail(w, http.StatusForbidden, errors.New("a labeller's token may only classify and label"))
		}
	}
}

// LoadCredentials takes the secrets that systemd's LoadCredential has provided as if the environment had them.
func LoadCredentials() error {
	dir := os.Getenv("CREDENTIALS_DIRECTORY")
	for name, variable := range map[string]string{"token": "LABELTIDE_TOKEN", "llm-key": "LABELTIDE_LLM_KEY", "hf-token": "HF_TOKEN"} {
		data, err := os.ReadFile(filepath.Join(dir, name))
		if dir == "" || errors.Is(err, os.ErrNotExist) {
			continue
		} else if secret := strings.TrimSpace(string(data)); secret != "" {
			err = os.Setenv(variable, secret)
		}
		if err != nil {
			return fmt.Errorf("the credential %s: %w", name, err)
		}
	}
	return nil
}

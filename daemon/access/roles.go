// Package access is how a caller finds a daemon and is known to it: addresses, tokens and their roles.
package access

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base32"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// The two kinds of token. A labeller may only classify, see what a feed asks about, and give the labels that it has.
const (
	Operator = "operator"
	Labeller = "labeller"
)

// LabellerToken follows from the operator's, and changes with it. The embedded NATS server does not take it.
func LabellerToken(token string) string {
	mac := hmac.New(sha256.New, []byte(token))
	mac.Write([]byte(Labeller))
	return base32.StdEncoding.EncodeToString(mac.Sum(nil))[:26]
}

// RoleOf returns the role of an Authorization header, given the operator's token, or "".
func RoleOf(authorization, token string) string {
	got := sha256.Sum256([]byte(authorization))
	for role, token := range map[string]string{Operator: token, Labeller: LabellerToken(token)} {
		want := sha256.Sum256([]byte("Bearer " + token))
		if hmac.Equal(got[:], want[:]) {
			return role
		}
	}
	return ""
}

type callerKey struct{}

// WithCaller notes who a request is from.
func WithCaller(ctx context.Context, role, address string) context.Context {
	return context.WithValue(ctx, callerKey{}, role+" at "+address)
}

// Caller names the role and address of the request that ctx is for, if any.
func Caller(ctx context.Context) string {
	name, _ := ctx.Value(callerKey{}).(string)
	return name
}

// IsLabeller reports whether a Caller had the labeller's token.
func IsLabeller(caller string) bool { return strings.HasPrefix(caller, Labeller) }

// LoadCredentials takes the secrets that systemd's LoadCredential has provided as if the environment had them.
func LoadCredentials() error {
	dir := os.Getenv("CREDENTIALS_DIRECTORY")
	if dir == "" {
		return nil
	}
	variables := map[string]string{"token": "LABELTIDE_TOKEN", "llm-key": "LABELTIDE_LLM_KEY", "hf-token": "HF_TOKEN"}
	for name, variable := range variables {
		data, err := os.ReadFile(filepath.Join(dir, name))
		if errors.Is(err, os.ErrNotExist) {
			continue
		}
		if secret := strings.TrimSpace(string(data)); secret != "" {
			err = os.Setenv(variable, secret)
		}
		if err != nil {
			return fmt.Errorf("the credential %s: %w", name, err)
		}
	}
	return nil
}

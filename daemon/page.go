package daemon

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"io"
	"net/http"
	"strings"
)

var (
	//go:embed dashboard/index.html
	pageHTML string
	//go:embed dashboard/style.css
	pageStyle string
	//go:embed dashboard/main.js
	pageScript string
	//go:embed openapi.yaml
	openAPI []byte
)

// getPage answers with the whole dashboard, which holds nothing of a feed's. Without a token that is the body of the 401,
// where a browser asks for one.
func (d *daemon) getPage(w http.ResponseWriter, r *http.Request) {
	if w.Header().Set("Content-Type", "text/html; charset=utf-8"); d.roleOf(r) == "" {
		w.Header().Set("WWW-Authenticate", "Bearer")
		w.WriteHeader(http.StatusUnauthorized)
	}
	_, _ = io.WriteString(w, strings.NewReplacer("</style>", pageStyle+"</style>", "</script>", pageScript+"</script>").Replace(pageHTML))
}

// secured keeps a page from loading anything from elsewhere, running what a text holds, or being framed.
func secured(next http.Handler) http.HandlerFunc {
	only := func(content string) string {
		hash := sha256.Sum256([]byte(content))
		return "'sha256-" + base64.StdEncoding.EncodeToString(hash[:]) + "'"
	}
	policy := "default-src 'none'; script-src " + only(pageScript) + "; style-src " + only(pageStyle) + "; connect-src 'self'; " +
		"img-src blob: data:; frame-ancestors 'none'; form-action 'none'; base-uri 'none'; require-trusted-types-for 'script'"
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "no-referrer")
		next.ServeHTTP(w, r)
	}
}

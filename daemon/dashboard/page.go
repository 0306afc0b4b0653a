// Package dashboard is the web app: one page, and the charts that it shows.
package dashboard

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"io"
	"net/http"
	"strings"
)

var (
	//go:embed index.html
	html string
	//go:embed style.css
	style string
	//go:embed main.js
	script string
)

// WritePage answers with the whole dashboard, which holds nothing of a feed's. Without a token that is the body of the 401,
// where a browser asks for one.
func WritePage(w http.ResponseWriter, hasToken bool) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	if !hasToken {
		w.Header().Set("WWW-Authenticate", "Bearer")
		w.WriteHeader(http.StatusUnauthorized)
	}
	_, _ = io.WriteString(w, strings.NewReplacer("</style>", style+"</style>", "</script>", script+"</script>").Replace(html))
}

// Secured keeps a page from loading anything from elsewhere, running what a text holds, or being framed.
func Secured(next http.Handler) http.HandlerFunc {
	only := func(content string) string {
		hash := sha256.Sum256([]byte(content))
		return "'sha256-" + base64.StdEncoding.EncodeToString(hash[:]) + "'"
	}
	policy := "default-src 'none'; script-src " + only(script) + "; style-src " + only(style) + "; connect-src 'self'; " +
		"img-src blob: data:; frame-ancestors 'none'; form-action 'none'; base-uri 'none'; require-trusted-types-for 'script'"
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "no-referrer")
		next.ServeHTTP(w, r)
	}
}

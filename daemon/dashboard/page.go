// Package dashboard is the web app: one page and its modules, which a browser runs as they are. Start at assets/main.js.
package dashboard

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"net/http"
	"path"
	"time"
)

var (
	//go:embed index.html
	page []byte
	//go:embed assets/*.js assets/*/*.js assets/*/*.css assets/lib/LICENSES.txt
	assets embed.FS
)

// contentTypes does not rely on the machine's table of them: a browser refuses a module of another type.
var contentTypes = map[string]string{".js": "text/javascript", ".css": "text/css", ".txt": "text/plain"}

// WritePage answers with the dashboard, which holds nothing of a feed's. Without a token that is the body of the 401,
// where a browser asks for one.
func WritePage(w http.ResponseWriter, hasToken bool) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	if !hasToken {
		w.Header().Set("WWW-Authenticate", "Bearer")
		w.WriteHeader(http.StatusUnauthorized)
	}
	_, _ = w.Write(page)
}

// ServeAsset answers a request below /assets/. A browser checks its copy each time, so an upgrade never mixes two versions.
func ServeAsset(w http.ResponseWriter, r *http.Request) {
	content, err := assets.ReadFile(r.URL.Path[1:])
	if err != nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", contentTypes[path.Ext(r.URL.Path)]+"; charset=utf-8")
	w.Header().Set("Cache-Control", "no-cache")
	w.Header().Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256(content)))
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
}

// Secured keeps a page from loading anything from elsewhere, running what a text holds, or being framed.
func Secured(next http.Handler) http.HandlerFunc {
	const policy = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; " +
		"frame-ancestors 'none'; form-action 'none'; base-uri 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "no-referrer")
		next.ServeHTTP(w, r)
	}
}

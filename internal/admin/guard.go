package admin

import (
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// maxBody is the size of the largest request on the listener.
const maxBody = 1 << 20

// policy lets the page load only its own files. With Trusted Types required and no
// policy allowed, the browser refuses to parse any string as markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// guard refuses what another site has made a browser send.
func (g *Gate) guard(next http.Handler) http.Handler {
	origins := http.NewCrossOriginProtection()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", policy)
		h.Set("Cache-Control", "no-store")
		h.Set("Cross-Origin-Opener-Policy", "same-origin")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("Referrer-Policy", "no-referrer")
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("X-Frame-Options", "DENY")
		switch {
		case !g.goesBy((&url.URL{Host: r.Host}).Hostname()):
			http.Error(w, "the admin listener does not go by this name; use its address, or give the name to `rackwake serve --admin-name`", http.StatusMisdirectedRequest)
		case origins.Check(r) != nil:
			http.Error(w, "the admin listener takes no requests from other sites", http.StatusForbidden)
		case r.ContentLength > maxBody:
			refuseTooLarge(w)
		default:
			r.Body = http.MaxBytesReader(w, r.Body, maxBody)
			next.ServeHTTP(w, r)
		}
	})
}

func refuseTooLarge(w http.ResponseWriter) {
	http.Error(w, fmt.Sprintf("the request is larger than the limit of %d MiB; name fewer machines at a time", maxBody>>20), http.StatusRequestEntityTooLarge)
}

// goesBy keeps out a name that someone else's DNS has rebound to this listener. An
// address cannot be rebound, and the port is free so that tunnels work.
func (g *Gate) goesBy(host string) bool {
	if _, err := netip.ParseAddr(host); err == nil || strings.EqualFold(host, "localhost") {
		return true
	}
	return g.certificate != nil && g.certificate.VerifyHostname(host) == nil
}

// withToken takes the token only from a header, which no browser adds by itself.
// A route may accept lesser tokens too.
func (g *Gate) withToken(next http.Handler, lesser ...func() string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		scheme, shown, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		opens := func(token func() string) bool { return same(token(), shown) }
		if !strings.EqualFold(scheme, "Bearer") || !opens(g.token.get) && !slices.ContainsFunc(lesser, opens) {
			w.Header().Set("WWW-Authenticate", `Bearer realm="rackwake"`)
			http.Error(w, "the admin token is missing or wrong; `rackwake dashboard --token` on the server prints it", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}

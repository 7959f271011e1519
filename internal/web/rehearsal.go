package web

import (
	"net/http"

	"github.com/rackwake/rackwake/internal/fleet"
)

const (
	// PassHeader has the token of the doctor's pass.
	PassHeader = "Rackwake-Pass"
	// ServerHeader answers it, whether the token is good or not, so that the doctor can
	// tell who listens at an address before it shows the token there.
	ServerHeader = "Rackwake-Server"
)

// WithRehearsals has an understudy's routes answer a request that shows a pass, and
// leaves those that show none to next. The source address would not do: a proxy on this
// host lends it to anyone.
func WithRehearsals(f *fleet.Fleet, routes func(*fleet.Fleet) http.Handler, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		token := r.Header.Get(PassHeader)
		if token == "" {
			next.ServeHTTP(w, r)
			return
		}
		server, good := f.CheckPass(token)
		if w.Header().Set(ServerHeader, server); !good {
			http.Error(w, "the pass is not this server's, or has run out; run `rackwake doctor` again", http.StatusForbidden)
			return
		}
		routes(f.Understudy()).ServeHTTP(w, r)
	})
}

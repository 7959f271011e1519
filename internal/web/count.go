package web

import (
	"cmp"
	"net/http"

	"github.com/go-chi/chi/v5"
	"github.com/go-chi/chi/v5/middleware"

	"github.com/rackwake/rackwake/internal/metrics"
)

// counted counts each request of a router.
func counted(meter *metrics.Meter, listener metrics.Listener) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			// This wrapper keeps ReadFrom, without which there is no sendfile.
			watched := middleware.NewWrapResponseWriter(w, r.ProtoMajor)
			next.ServeHTTP(watched, r)
			meter.Request(listener, cmp.Or(chi.RouteContext(r.Context()).RoutePattern(), "other"), cmp.Or(watched.Status(), http.StatusOK))
		})
	}
}

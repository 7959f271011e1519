package bench

import (
	"net/http"
	"os"
	"path/filepath"
	"strconv"
)

const bareName = "bare"

// startBare runs net/http with nothing on top, on the files of a folder.
func (r *run) startBare(dir string, check checks) (server, error) {
	address, _ := r.newAddress()
	p, err := r.startSelf(bareName, address, dir)
	if err != nil {
		return server{}, err
	}
	s := server{p, address, check}
	return s, s.awaitPath("/assets/")
}

// serveBare sends the folder's assets, and from memory its files ipxe and ignition, if
// it has them, with the headers that Rackwake sends.
func serveBare(address, dir string) error {
	mux := http.NewServeMux()
	mux.Handle("/assets/", http.FileServer(http.Dir(dir)))
	for name, contentType := range map[route]string{scriptRoute: "text/plain; charset=utf-8", ignitionRoute: "application/json"} {
		body, err := os.ReadFile(filepath.Join(dir, string(name)))
		if err != nil {
			continue
		}
		length := strconv.Itoa(len(body))
		mux.HandleFunc(string(name), func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", contentType)
			w.Header().Set("Content-Length", length)
			w.Header().Set("Cache-Control", "no-store")
			w.Header().Set("X-Content-Type-Options", "nosniff")
			_, _ = w.Write(body) // the client checks it
		})
	}
	return http.ListenAndServe(address, mux)
}

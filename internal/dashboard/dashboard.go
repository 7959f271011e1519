// Package dashboard owns the operators' page: plain HTML, CSS and JavaScript modules,
// served as they are. They hold no data, which the page gets from the admin API.
package dashboard

import (
	"embed"
	"io/fs"
	"net/http"
)

//go:embed page
var files embed.FS

// Handler serves the page and its files.
func Handler() http.Handler {
	page, _ := fs.Sub(files, "page") // the name is valid
	return http.FileServerFS(page)
}

package kubetest

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rackwake/rackwake/internal/lab"
	. "github.com/rackwake/rackwake/internal/testkit"
)

const manifestType = "application/vnd.oci.image.manifest.v1+json"

// A registry stands in for a mirror. Its images are Debian's C library, busybox
// and iptables, with one program on top.
type registry struct {
	base descriptor
	// contents are by digest, and manifests also by "repository:tag".
	contents map[string][]byte
}

type descriptor struct {
	MediaType string `json:"mediaType"`
	Digest    string `json:"digest"`
	Size      int    `json:"size"`
}

// serveImages starts the mirror that testdata/snippets/mirror.bu names.
func (c *cluster) serveImages(t *testing.T, flannel string) {
	t.Helper()
	base, err := os.ReadFile(filepath.Join(c.debian, "base.tar"))
	OK(t, err)
	r := &registry{contents: map[string][]byte{}}
	r.base = r.addLayer(base)
	for _, name := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy"} {
		r.addImage(t, name+":"+version, filepath.Join(c.kubernetes, name), "usr/local/bin/"+name)
	}
	r.addImage(t, "etcd:3.5.16-0", filepath.Join(c.debian, "bin", "etcd"), "usr/local/bin/etcd")
	r.addImage(t, "pause:3.10.1", "", "")
	r.addImage(t, "flannel-io/flannel:v0.27.4", filepath.Join(flannel, "flanneld"), "opt/bin/flanneld")
	r.addImage(t, "flannel-io/flannel-cni-plugin:v1.8.0-flannel1", "testdata/stand-in/flannel", "flannel")

	listener, err := c.lab.Listen(lab.ServerAddress + ":5000")
	OK(t, err)
	server := &http.Server{Handler: r}
	go func() { _ = server.Serve(listener) }() // It ends only through Close.
	t.Cleanup(func() { OK(t, server.Close()) })
}

func (r *registry) add(mediaType string, data []byte) descriptor {
	digest := fmt.Sprintf("sha256:%x", sha256.Sum256(data))
	r.contents[digest] = data
	return descriptor{mediaType, digest, len(data)}
}

// Layers are not compressed: an emulated CPU would spend minutes on that.
func (r *registry) addLayer(archive []byte) descriptor {
	return r.add("application/vnd.oci.image.layer.v1.tar", archive)
}

func (r *registry) addImage(t *testing.T, name, program, path string) {
	t.Helper()
	layers, digests := []descriptor{r.base}, []string{r.base.Digest}
	if program != "" {
		data, err := os.ReadFile(program)
		OK(t, err)
		var archive bytes.Buffer
		w := tar.NewWriter(&archive)
		OK(t, w.WriteHeader(&tar.Header{Name: path, Mode: 0o755, Size: int64(len(data))}))
		_, err = w.Write(data)
		OK(t, err)
		OK(t, w.Close())
		layer := r.addLayer(archive.Bytes())
		layers, digests = append(layers, layer), append(digests, layer.Digest)
	}
	config, err := json.Marshal(map[string]any{
		"architecture": "amd64", "os": "linux",
		"rootfs": map[string]any{"type": "layers", "diff_ids": digests},
		"config": map[string]any{"Env": []string{"PATH=/usr/local/bin:/usr/sbin:/usr/bin"}, "Cmd": []string{"sleep", "infinity"}},
	})
	OK(t, err)
	manifest, err := json.Marshal(map[string]any{
		"schemaVersion": 2, "mediaType": manifestType,
		"config": r.add("application/vnd.oci.image.config.v1+json", config), "layers": layers,
	})
	OK(t, err)
	r.add(manifestType, manifest)
	r.contents[name] = manifest
}

func (r *registry) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	repository, key, isManifest := strings.Cut(strings.TrimPrefix(request.URL.Path, "/v2/"), "/manifests/")
	if !isManifest {
		_, key, _ = strings.Cut(request.URL.Path, "/blobs/")
	} else if !strings.HasPrefix(key, "sha256:") {
		key = repository + ":" + key
	}
	data, found := r.contents[key]
	if !found {
		http.NotFound(w, request)
		return
	}
	if isManifest {
		w.Header().Set("Content-Type", manifestType)
		w.Header().Set("Docker-Content-Digest", fmt.Sprintf("sha256:%x", sha256.Sum256(data)))
	}
	http.ServeContent(w, request, "", time.Time{}, bytes.NewReader(data))
}

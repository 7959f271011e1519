package web

import (
	"net/http"
	"strings"

	"github.com/rackwake/rackwake/internal/fleet"
	"github.com/rackwake/rackwake/internal/site"
)

// osSteps has the step that each file of the OS stands for.
var osSteps = map[string]fleet.Step{
	"kernel":        fleet.StepKernel,
	"initramfs.img": fleet.StepInitramfs,
	"rootfs.img":    fleet.StepRootfs,
}

func (h handlers) asset(w http.ResponseWriter, r *http.Request) {
	name := strings.TrimPrefix(r.URL.Path, "/assets/")
	file, info, err := site.OpenAsset(h.fleet.Dirs.Assets, name)
	if m := h.fleet.At(peer(r)); m != nil {
		switch step, isOS := osSteps[strings.TrimPrefix(name, m.Release().Path()+"/")]; {
		case isOS && err != nil:
			h.fleet.Trouble(m, fleet.ProblemBoot, "it asks for assets/"+name+", which cannot be served; `rackwake check` says why")
		case isOS:
			h.fleet.Saw(m, peer(r), step, name)
		}
	}
	if err != nil {
		http.NotFound(w, r)
		return
	}
	defer file.Close()
	// w must not be wrapped: without its ReadFrom there is no sendfile.
	http.ServeContent(w, r, name, info.ModTime(), file)
}

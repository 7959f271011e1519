package comparison

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/ProtonMail/go-crypto/openpgp"
	ignition "github.com/coreos/ignition/v2/config"

	. "github.com/rackwake/rackwake/internal/testkit"
)

var (
	chainRoutes = []string{"/boot.ipxe", "/boot.ipxe.0"}
	groupRoutes = []string{"/ipxe", "/grub", "/ignition", "/generic", "/cloud", "/metadata"}
)

func (p pair) get(s server, target string) answer {
	request, err := http.NewRequestWithContext(p.t.Context(), "GET", s.url+target, nil)
	OK(p.t, err)
	reply, err := s.http.Do(request)
	OK(p.t, err)
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	OK(p.t, err)
	return answer{reply.StatusCode == http.StatusOK, string(body)}
}

// canonical removes from a reply what is allowed to differ.
func (p pair) canonical(route string, a answer) answer {
	if !a.ok {
		return a
	}
	switch route {
	case "/ipxe":
		// iPXE shows no error's body, so Rackwake fails with a script that prints the reason.
		a.ok = strings.Contains(a.text, "\nkernel ")
	case "/metadata":
		a.text = strings.Join(slices.Sorted(strings.Lines(a.text)), "")
	case "/ignition":
		// Parsing raises any spec version to the newest. What does not parse stays as it is.
		if config, _, err := ignition.Parse([]byte(a.text)); err == nil {
			text, err := json.Marshal(config)
			OK(p.t, err)
			a.text = string(text)
		}
	}
	return a
}

// route compares the replies to a request, and returns them as they came.
func (p pair) route(route, query string) (theirs, ours answer) {
	target := route + "?" + query
	theirs, ours = p.get(p.theirs, target), p.get(p.ours, target)
	name := route
	if strings.Contains(route, "/assets/") {
		name = "/assets/"
	}
	p.judge(topic{"HTTP", name}, target, p.canonical(route, theirs), p.canonical(route, ours))
	return theirs, ours
}

// signedRoute also checks each server's two signatures against its own reply.
func (p pair) signedRoute(route, query string) {
	theirs, ours := p.route(route, query)
	for _, extension := range []string{".sig", ".asc"} {
		target := route + extension + "?" + query
		theirSignature, ourSignature := p.get(p.theirs, target), p.get(p.ours, target)
		theirSignature.text = p.verify(extension, theirs, theirSignature)
		ourSignature.text = p.verify(extension, ours, ourSignature)
		if route == "/metadata" {
			// Matchbox shuffles the lines for each request, so its signature is of another text.
			theirSignature.text = goodSignature
		}
		if ourSignature.text == goodSignature {
			ourSignature.ok = p.canonical(route, ours).ok // a script that holds is a failure, signed or not
		}
		p.judge(topic{"HTTP", extension}, target, theirSignature, ourSignature)
	}
}

const goodSignature = "a good signature"

func (p pair) verify(extension string, signed, signature answer) string {
	check := openpgp.CheckDetachedSignature
	if extension == ".asc" {
		check = openpgp.CheckArmoredDetachedSignature
	}
	if _, err := check(p.signer, strings.NewReader(signed.text), strings.NewReader(signature.text), nil); err != nil {
		return fmt.Sprint("a bad signature: ", err)
	}
	return goodSignature
}

// fixedRoutes compares what no group has a say in.
func (p pair) fixedRoutes(files Files) {
	for _, route := range chainRoutes {
		p.signedRoute(route, "")
	}
	p.route("/", "")
	p.route("/assets/missing", "")
	for name := range files {
		if strings.HasPrefix(name, "assets/") {
			p.route("/"+name, "")
			p.route("//"+name, "") // from an endpoint that ends in a slash
		}
	}
}

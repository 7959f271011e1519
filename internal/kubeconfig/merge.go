package kubeconfig

import (
	"bytes"
	"errors"
	"fmt"
	"net/url"
	"slices"
)

const caKey = "certificate-authority-data"

// MergeInto returns a kubeconfig's text with the credential in it. The text comes
// back as it is if it has that already. Of a cluster and a context that it has, it
// keeps what the user may have set, unless withServer asks for the server too.
func (c *Credential) MergeInto(text []byte, withServer bool) ([]byte, error) {
	if len(bytes.TrimSpace(text)) == 0 {
		return c.Text, nil
	}
	f, err := parse(text)
	if err != nil {
		return nil, err
	}
	if err := c.fits(f); err != nil {
		return nil, err
	}

	changed := false
	for _, l := range []list{clusters, users, contexts} {
		ours := c.items[l]
		switch theirs, found := f.find(l, ours.text("name")); {
		case !found:
			f.add(l, ours)
			changed = true
		case !theirs.body(l).same(ours.body(l)) && outdated(l, theirs.body(l), ours.body(l), withServer):
			theirs.set(string(l), ours.body(l).Node)
			changed = true
		}
	}
	for _, key := range []string{"apiVersion", "kind", "current-context"} {
		if ours := c.file.root.text(key); f.root.text(key) == "" && ours != "" && changed {
			f.root.setText(key, ours)
		}
	}
	if !changed {
		return text, nil
	}
	merged, err := f.encode()
	if _, broken := parse(merged); err == nil && broken != nil {
		return nil, errors.New("another entry refers to this credential's by a YAML alias")
	}
	return merged, err
}

// outdated reports whether an item that differs from ours has to give way to it.
func outdated(l list, theirs, ours mapping, withServer bool) bool {
	switch l {
	case clusters:
		return withServer || theirs.text("server") == "" || theirs.text(caKey) != "" && theirs.text(caKey) != ours.text(caKey)
	case contexts:
		return theirs.text(string(clusters)) == "" || theirs.text(string(users)) == ""
	case users:
	}
	return true
}

// fits refuses a file in which the credential would take the place of something else.
func (c *Credential) fits(f *file) error {
	if kind := f.root.text("kind"); kind != "Config" && (kind != "" || !slices.ContainsFunc([]string{"apiVersion", "clusters", "users", "contexts"}, func(key string) bool { return f.root.index(key) >= 0 })) {
		return errOtherYAML
	}
	name, ours := c.items[clusters].text("name"), c.items[clusters].body(clusters)
	item, _ := f.find(clusters, name)
	if theirs := item.body(clusters); theirs.text("server") != "" && apiName(theirs) != apiName(ours) && theirs.text(caKey) != ours.text(caKey) {
		return fmt.Errorf("it has another cluster called %q, at %s", name, theirs.text("server"))
	}
	user := c.items[users].text("name")
	for _, item := range f.items(contexts) {
		context := item.body(contexts)
		other, _ := f.find(clusters, context.text(string(clusters)))
		foreign := other.text("name") != name && other.body(clusters).text("server") != "" && other.body(clusters).text(caKey) != ours.text(caKey)
		if foreign && (context.text(string(users)) == user || item.text("name") == c.Context()) {
			return fmt.Errorf("its context %q uses one of this credential's names for another cluster", item.text("name"))
		}
	}
	return nil
}

// apiName is the name that clients expect in a cluster's certificate.
func apiName(cluster mapping) string {
	server, err := url.Parse(cluster.text("server"))
	if name := cluster.text("tls-server-name"); name != "" || err != nil {
		return name
	}
	return server.Hostname()
}

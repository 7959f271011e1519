package site

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/rackwake/rackwake/internal/problem"
	"github.com/rackwake/rackwake/profiles"
)

const (
	// baseProfile goes under every other. No cluster file can name it.
	baseProfile = "_base"
	// builtIn stands before the path of an embedded file in messages.
	builtIn = "built-in:"
	// actPath is the program that the join client hands the server's reply to.
	actPath = "/usr/local/bin/rackwake-act"
)

// profileSnippets returns, by role, the parts that a cluster's profile puts
// under the user's snippets. It also gives the cluster what profile.yaml declares.
func profileSnippets(in *inputs, c *Cluster) (map[Role][]snippetRef, problem.List) {
	var problems problem.List
	refs := map[Role][]snippetRef{}
	for _, name := range []string{baseProfile, c.Profile} {
		dir, embedded := path.Join("profiles", name), false
		files, err := fs.ReadDir(in, dir)
		if errors.Is(err, fs.ErrNotExist) {
			dir, embedded = name, true
			files, err = profiles.FS.ReadDir(dir)
		}
		switch {
		case errors.Is(err, fs.ErrNotExist):
			problems.Errorf(c.profileAt, "there is no profile %s; %s", problem.Quote(name),
				problem.Suggest(name, slices.Values(profileNames(in)), "write `profile: plain`, or put your own in profiles/"+name+"/"))
		case err != nil:
			problems.Errorf(c.profileAt, "%v", err)
		}
		if name == c.Profile && slices.ContainsFunc(files, func(file fs.DirEntry) bool { return file.Name() == needsFile }) {
			problems.Add(applyNeeds(in, c, path.Join(dir, needsFile), embedded))
		}
		for _, role := range []Role{Controller, Worker} {
			for _, part := range []string{"common.bu", string(role) + ".bu"} {
				for _, file := range files {
					if strings.TrimSuffix(file.Name(), ".tmpl") == part {
						refs[role] = append(refs[role], snippetRef{at: c.profileAt, path: path.Join(dir, file.Name()), embedded: embedded})
					}
				}
			}
		}
	}
	c.needsKnown = !problems.Failed() && !c.versionRefused
	return refs, problems
}

func profileNames(in *inputs) []string {
	own, _ := fs.ReadDir(in, "profiles") // a site need not have any
	embedded, _ := profiles.FS.ReadDir(".")
	var names []string
	for _, dir := range slices.Concat(own, embedded) {
		if dir.IsDir() && !strings.HasPrefix(dir.Name(), "_") {
			names = append(names, dir.Name())
		}
	}
	return names
}

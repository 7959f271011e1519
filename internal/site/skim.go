package site

import "github.com/rackwake/rackwake/internal/problem"

// Skim reads only the cluster files, for their names. It renders nothing and reports
// nothing, so a name may be empty or come twice, and no machine has a config.
func Skim(dirs Dirs) []*Cluster {
	l := NewPassingLoader(dirs)
	files, _ := l.list(new(problem.List))
	var all []*Cluster
	for _, file := range files {
		clusters, _ := readClusters(l.inputs(), file)
		all = append(all, clusters...)
	}
	return all
}

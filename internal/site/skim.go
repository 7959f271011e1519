package site

import "github.com/rackwake/rackwake/internal/problem"

// Skim reads only the cluster files, for their names. It renders nothing and reports
// nothing, so a name may be empty or come twice, and no machine has a config. It
// leaves out a file that would take it past a budget of bytes.
func Skim(dirs Dirs, budget int64) []*Cluster {
	l := NewPassingLoader(dirs)
	files, _ := l.list(new(problem.List))
	var all []*Cluster
	for _, file := range files {
		in := l.inputs()
		if info := in.stat(file); info != nil && info.Size() <= budget {
			clusters, _ := readClusters(in, file)
			all, budget = append(all, clusters...), budget-info.Size()
		}
	}
	return all
}

package bench

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// describeHost says what the figures depend on.
func describeHost(work string) string {
	var host unix.Utsname
	_ = unix.Uname(&host) // it fails only for a bad pointer
	load, _ := os.ReadFile("/proc/loadavg")
	minute, _, _ := strings.Cut(string(load), " ")
	dnsmasq := "no dnsmasq"
	if out, err := exec.Command("dnsmasq", "--version").Output(); err == nil && len(strings.Fields(string(out))) > 2 {
		dnsmasq = "dnsmasq " + strings.Fields(string(out))[2]
	}
	return fmt.Sprintf("%d CPUs (%s), Linux %s, %s, %s. %s The load was %s at the start.", runtime.NumCPU(),
		cmp.Or(field("/proc/cpuinfo", "model name"), runtime.GOARCH), unix.ByteSliceToString(host.Release[:]), runtime.Version(), dnsmasq, describeDisk(work), minute)
}

func describeDisk(dir string) string {
	var fs unix.Statfs_t
	if unix.Statfs(dir, &fs) == nil && fs.Type == unix.TMPFS_MAGIC {
		return "The files were in memory, so NO LEASE WAS DURABLE; name a disk with --dir."
	}
	file, err := os.Create(filepath.Join(dir, "sync"))
	if err != nil {
		return err.Error() + "."
	}
	defer file.Close()
	times := make([]float64, 21)
	for i := range times {
		start := time.Now()
		if _, err := file.Write(make([]byte, 4096)); err != nil || file.Sync() != nil {
			return "The disk could not be written."
		}
		times[i] = time.Since(start).Seconds()
	}
	slices.Sort(times)
	return "A write and its sync took " + seconds(times[len(times)/2]) + "."
}

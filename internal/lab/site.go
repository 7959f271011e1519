package lab

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// copySite copies the cluster files, with the snippets beside them, and the
// profiles. The rest of a site describes its real network and its real state.
func (l *Lab) copySite(from, to string, mode DHCPMode) error {
	if err := os.CopyFS(filepath.Join(to, "groups"), os.DirFS(filepath.Join(from, "groups"))); err != nil {
		return fmt.Errorf("copying the site %s: %w", from, err)
	}
	err := os.CopyFS(filepath.Join(to, "profiles"), os.DirFS(filepath.Join(from, "profiles")))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("copying the site %s: %w", from, err)
	}
	if mode != DHCPServer {
		return nil
	}
	network := fmt.Sprintf("subnets:\n  - {cidr: %s, range: %s-%s}\n", subnet, PoolFirst, PoolLast)
	for _, s := range l.segments {
		network += fmt.Sprintf("  - cidr: %s\n    range: %[2]s100-%[2]s200\n", s.cidr(), s.Net)
		if s.relayed {
			network += "    gateway: " + s.Net + "1\n"
		}
	}
	return os.WriteFile(filepath.Join(to, "network.yaml"), []byte(network), 0o600)
}

// copyAssets puts the stand-in guest where the server looks for the real OS.
// Symbolic links would not do: the server follows none out of its folder.
func copyAssets(config ServerConfig, to string) error {
	if config.Assets != "" {
		if err := os.CopyFS(to, os.DirFS(config.Assets)); err != nil {
			return err
		}
	}
	osDir := filepath.Join(to, "fedora-coreos", config.OSVersion, "x86_64")
	if err := os.MkdirAll(osDir, 0o750); err != nil {
		return err
	}
	for _, name := range []string{"kernel", "initramfs.img", "rootfs.img"} {
		if err := copyFile(filepath.Join(config.Guest, name), filepath.Join(osDir, name)); err != nil {
			return fmt.Errorf("%w; scripts/build-guest builds the stand-in guest", err)
		}
	}
	if config.Loaders == "" {
		return nil
	}
	return os.CopyFS(filepath.Join(to, "loaders"), os.DirFS(config.Loaders))
}

func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()
	target, err := os.Create(to)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close())
}

package fleet

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/rackwake/rackwake/internal/keyring"
	"github.com/rackwake/rackwake/internal/ledger"
)

const (
	ledgerFile = "ledger.db"
	keysFile   = "keys.json"
)

// prepareState makes the state directory, or takes it over, for this user alone.
func prepareState(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	var names []string
	for _, e := range entries {
		if name := e.Name(); name != "lost+found" && name[0] != '.' {
			names = append(names, name)
		}
	}
	if names != nil && !slices.Contains(names, ledgerFile) && !slices.Contains(names, keysFile) {
		// It may be /tmp, say, whose mode is not ours to change.
		if info, err := os.Stat(dir); err != nil || info.Mode().Perm() == 0o700 {
			return err
		}
		return fmt.Errorf("%s holds other files, and its mode is not 0700", dir)
	}
	if err := os.Chmod(dir, 0o700); err != nil {
		return err
	}
	// The site is meant for git, whatever its own .gitignore says; the keys are not.
	ignore := filepath.Join(dir, ".gitignore")
	if _, err := os.Lstat(ignore); err == nil {
		return nil
	}
	return os.WriteFile(ignore, []byte("*\n"), 0o600)
}

func openKeys(path string, l *ledger.Ledger) (*keyring.Keyring, error) {
	keys, err := keyring.Open(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return keys, err
	}
	used := false
	if err := l.View(func(tx *ledger.Tx) {
		for range tx.Records() {
			used = true
			break
		}
	}); err != nil {
		return nil, err
	}
	if used {
		return nil, fmt.Errorf("%s is missing, and the ledger's tickets and secrets depend on it; run `rackwake restore`, or move the whole state directory away to start anew", path)
	}
	return keyring.Create(path)
}

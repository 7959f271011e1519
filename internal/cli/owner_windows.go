package cli

import (
	"errors"
	"fmt"
)

func writeSecret(path string, _ []byte) error {
	return fmt.Errorf("cannot keep %s from other users on Windows; name no file, and send the output to a safe place", path)
}

// The rest is for the package's service and for doctor, which need Linux.

func ownerFor(string) (uid, gid int) { return -1, -1 }

func letOthersRead() {}

func becomeOwner(string) error { return errors.ErrUnsupported }

func mayWrite(string) error { return errors.ErrUnsupported }

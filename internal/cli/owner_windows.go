package cli

import "errors"

// These are for the package's service and for doctor, which need Linux.

func ownerFor(string) (uid, gid int) { return -1, -1 }

func letOthersRead() {}

func becomeOwner(string) error { return errors.ErrUnsupported }

func mayWrite(string) error { return errors.ErrUnsupported }

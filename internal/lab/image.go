package lab

// DiskImage returns the file that holds a machine's disk, to be written while it is off.
func (vm *VM) DiskImage() string { return vm.disks[0].image }

package cli

import (
	"os"

	"golang.org/x/sys/windows"
)

// drawable asks the console to follow escape codes, which an old one cannot.
func drawable(terminal *os.File) bool {
	var mode uint32
	console := windows.Handle(terminal.Fd())
	return windows.GetConsoleMode(console, &mode) == nil && windows.SetConsoleMode(console, mode|windows.ENABLE_VIRTUAL_TERMINAL_PROCESSING) == nil
}

func suspendSignals() []os.Signal { return nil }

// obey ends the program, since Windows cannot raise a signal again.
func obey(os.Signal) {
	const interrupted = 130
	os.Exit(interrupted)
}

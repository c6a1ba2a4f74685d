// Package pnlab carries the project's own files, so that the pnlab command
// works away from a checkout. The library is package pnlib.
package pnlab

import (
	"embed"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
)

// Files holds the module's definition, the library, the kernel's set-up and the course.
// The course is named in parts, to leave out what a reader's cells write beside the lessons.
//
//go:embed go.mod go.sum pnlib kernel
//go:embed notebooks/[0-9][0-9]-*.ipynb notebooks/solutions/[0-9][0-9]-*.ipynb notebooks/data
var Files embed.FS

// Checkout returns the working tree that this program was built from. It
// returns "" if that is gone, or if the program was built for release
// (with -trimpath) or from a downloaded module.
func Checkout() string {
	_, file, _, _ := runtime.Caller(0)
	if info, ok := debug.ReadBuildInfo(); !filepath.IsAbs(file) || ok && info.Main.Sum != "" {
		return ""
	}
	if _, err := os.Stat(file); err != nil {
		return ""
	}
	return filepath.Dir(file)
}

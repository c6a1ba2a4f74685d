// Package simd chooses the instruction set for the kernels of packages vec and
// dense. Their assembly is written by the program in _gen.
package simd

import (
	"os"
	"runtime"
	"slices"

	"golang.org/x/sys/cpu"
)

//go:generate go run -modfile=_gen/gen.mod ./_gen -out ../vec/kernels_amd64.s vec amd64
//go:generate go run -modfile=_gen/gen.mod ./_gen -out ../vec/kernels_arm64.s vec arm64
//go:generate go run -modfile=_gen/gen.mod ./_gen -out ../dense/kernels_amd64.s dense amd64
//go:generate go run -modfile=_gen/gen.mod ./_gen -out ../dense/kernels_arm64.s dense arm64
//go:generate go run -modfile=_gen/gen.mod ./_gen -out ../../store/table/decimal_amd64.s table amd64

// Level is an instruction set.
type Level int

// The instruction sets.
const (
	Portable Level = iota
	AVX2
	AVX512
	NEON
)

// Active is the level in use. Only tests change it.
var Active = choose(supported(), os.Getenv("PNLAB_KERNELS"))

// String returns the name that PNLAB_KERNELS has for the level.
func (l Level) String() string { return [...]string{"portable", "avx2", "avx512", "neon"}[l] }

// Lanes returns the number of float64 values in a vector.
func (l Level) Lanes() int { return [...]int{1, 4, 8, 2}[l] }

// Each runs do once with each level active that this processor supports, for tests.
func Each(do func(Level)) {
	defer func(before Level) { Active = before }(Active)
	for _, Active = range supported() {
		do(Active)
	}
}

// supported lists this processor's levels, the fastest last.
func supported() []Level {
	switch x := &cpu.X86; {
	case runtime.GOARCH == "arm64": // Go itself needs NEON there
		return []Level{Portable, NEON}
	case runtime.GOARCH != "amd64" || !x.HasAVX2 || !x.HasFMA:
		return []Level{Portable}
	case x.HasAVX512F && x.HasAVX512DQ && x.HasAVX512VL:
		return []Level{Portable, AVX2, AVX512}
	default:
		return []Level{Portable, AVX2}
	}
}

// choose returns the named level if it is among the given ones, and otherwise the last.
func choose(levels []Level, name string) Level {
	if i := slices.IndexFunc(levels, func(l Level) bool { return l.String() == name }); i >= 0 {
		return levels[i]
	}
	return levels[len(levels)-1]
}

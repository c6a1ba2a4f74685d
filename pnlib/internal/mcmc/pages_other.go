//go:build !linux

package mcmc

import "github.com/pnlab/pnlab/pnlib/internal/dense"

func newDraws(rows, cols int) dense.Matrix { return dense.New(rows, cols) }

// Package solve solves systems of differential equations adaptively, with an
// error bar and with derivatives in their inputs.
//
// The states are polynomials of bounded total degree on boxes that are clipped
// by the domain. In each cell an equation of order m holds exactly against the
// polynomials of m degrees fewer, which leaves few unknowns a cell (an embedded
// Trefftz method). These minimise the squares of the remaining moments, of the
// conditions and of the jumps across faces, by a sparse QR factorisation.
// Poisson's equation also gets harmonic series about corners and holes.
// Initial-value problems are solved in slabs of time, one after the other. The
// error is estimated by a second solve at a higher degree.
//
// Inside the package a matrix of coefficients or residuals holds one solution in each row.
package solve

import (
	"github.com/pnlab/pnlab/pnlib/internal/domain"
	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/space"
)

// Problem is a system of equations with its conditions. Unknowns are numbered: the states, then the inputs.
type Problem struct {
	Domain     *domain.Domain
	Names      []string // of the unknowns, for messages
	States     int
	Inputs     []Input
	Equations  []*expr.Expr // each vanishes inside
	Conditions []Condition
	Interfaces []Interface
	Periodic   [3]bool // by axis
}

// Condition is an expression that vanishes on Domain.Sides[Side].
type Condition struct {
	Side     int
	Residual *expr.Expr
}

// Interface is a coordinate plane on which a coefficient, source or condition jumps or kinks.
type Interface struct {
	Axis int
	At   float64
	// Fluxes[e][j], if there is one, is continuous across the plane in place of the
	// normal derivative of order m−1−j, where m is the normal order of equation e.
	Fluxes [][]*expr.Expr
}

// Input is a scalar, which takes one entry of θ, or a function of some axes,
// which takes the Space.Size() local coefficients.
type Input struct {
	Space *space.Space // nil for a scalar
	Axes  []int        // nil for all
}

func (in Input) size() int {
	if in.Space == nil {
		return 1
	}
	return in.Space.Size()
}

// Options say what to solve for. The zero value is a sensible default.
type Options struct {
	// Accuracy is the root-mean-square error wanted. It is an error if it cannot be reached.
	Accuracy float64
	// Relative, if Accuracy is 0, is the error to aim at, as a share of each state's
	// root-mean-square variation. A solve that gets too large stops short of it.
	Relative float64
	// Derivatives, if positive, is the relative error that will do in the derivatives in θ, as when they give no more than a variance.
	Derivatives float64
	// Start has an entry for each state, which may be nil. The solution that it leads to comes first.
	Start []*expr.Expr
	// MaxIterations limits each run of Newton's method.
	MaxIterations int
	// Unchecked refines by its misfit alone, and puts off the second solve until the error bar is asked for.
	Unchecked bool
	// First stops at the first solution.
	First bool
	// Effort, if positive, multiplies the work of the search for further solutions, and adds descents, which also find Folds.
	Effort int
	// Open accepts a finite null space: θ gains an entry for each null function.
	Open bool
}

package noise

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mathext"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/pnlab/pnlab/pnlib/internal/num/par"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// Alarm is the p-value below which a test counts as failed.
const Alarm = 1e-3

// Check compares residuals with independent noise.
type Check struct {
	// RMS is the root mean square of the residuals, in units of σ.
	RMS float64
	// Large and Small are p-values against residuals that are too large or too small for σ.
	Large, Small float64
	// Pattern is the p-value against residuals whose local means stray from zero, at any scale.
	Pattern float64
	// Varies is the p-value against residuals whose size differs from place to place.
	Varies float64
	// Outlier is the p-value against the largest residual, which is that of Row.
	Outlier float64
	Row     int
}

// Test checks residuals z, in units of σ, from a fit that spent at most so many degrees of freedom on them.
func (m Model) Test(p Points, z []float64, spent float64) Check {
	n := float64(len(z))
	squares := vec.Dot(z, z)
	c := Check{RMS: math.Sqrt(squares / n), Small: 1, Pattern: 1, Varies: 1, Outlier: 1}
	if m.Student != 0 {
		z = slices.Clone(z)
		for i, v := range z {
			tail := distuv.StudentsT{Sigma: 1, Nu: m.Student}.CDF(-math.Abs(v))
			z[i] = math.Copysign(mathext.NormalQuantile(max(tail, 1e-300)), v)
		}
		squares = vec.Dot(z, z)
	}
	if c.Large = chiSquareTail(squares, n); n-spent >= 1 {
		c.Small = 1 - chiSquareTail(squares, n-spent)
	}
	if !(squares > 0 && squares < math.Inf(1)) {
		return c
	}
	variance := max(1, squares/n)
	par.For(2, func(_, test int) {
		if test == 0 {
			c.Pattern = p.pattern(z, nil, variance, quickRows).P
			return
		}
		row, largest := 0, 0.0
		for i, v := range z {
			if v*v > largest {
				row, largest = i, v*v
			}
		}
		c.Row, c.Outlier, c.Varies = row, min(1, n*chiSquareTail(largest/variance, 1)), p.Varies(z, spent)
	})
	return c
}

package pnlib

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pnlab/pnlab/pnlib/internal/noise"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
	"github.com/pnlab/pnlab/pnlib/internal/store/saved"
)

// ResidualCheck says whether the residuals at the MAP look like the noise that the model assumes.
type ResidualCheck struct {
	// RMS is the root mean square of the residuals in units of σ, for each part of the data. It should be near 1.
	RMS []float64
	// Faults explains each test that failed, at a p-value below 0.001.
	Faults []string
}

// OK reports whether the model fits the data.
func (c ResidualCheck) OK() bool { return len(c.Faults) == 0 }

// String gives the verdict.
func (c ResidualCheck) String() string {
	if c.OK() {
		return "The residuals look like noise."
	}
	return "The model does not fit the data. " + strings.Join(c.Faults, " ")
}

// CheckResiduals tests the residuals for their size, for patterns at every scale, for noise that varies, and for outliers.
// It does not question a σ that was inferred, the rows that the fit has set aside, or an exact equation.
func (p Posterior) CheckResiduals() (ResidualCheck, error) {
	return then(p.get, func(f *fitted) (check ResidualCheck, _ error) {
		if f.record.Solved() {
			return check, nil
		}
		parts, err := p.Residuals().get()
		if err != nil {
			return check, err
		}
		for i, g := range parts {
			z, points := g.residuals, noise.Points{Lo: f.setting.Domain.Lo, Hi: f.setting.Domain.Hi, X: g.x}
			for _, row := range g.Outliers {
				z[row] = 0
			}
			// A fit that shrinks takes up to twice its degrees of freedom from the sum of squares.
			spent := min(2*g.DegreesOfFreedom, float64(f.record.Dimension)) + float64(len(g.Outliers))
			c := noise.Model{Student: f.record.Tails}.Test(points, z, spent)
			check.RMS = append(check.RMS, c.RMS)
			// What is left of exact values is the error of approximation, which is no noise.
			if c.RMS*g.Sigma < 1e-4*vec.RMS(g.Y) && f.record.Model == saved.General {
				continue
			}
			fault := func(p float64, format string, a ...any) {
				if p < noise.Alarm {
					check.Faults = append(check.Faults, "The residuals of "+g.of+fmt.Sprintf(format, a...))
				}
			}
			if g.Refined {
				fault(0, " have a pattern at the stated level. The fit used level %v instead.", f.record.Space.Level)
			}
			if g.Understated && slices.Contains(f.record.KnownSigma, i) {
				fault(0, " show that the stated σ is too small. The fit used %.3g instead.", g.Sigma)
			} else if !slices.Contains(f.record.Chosen, "sigma") || slices.Contains(f.record.KnownSigma, i) {
				if f.record.Tails > 0 && c.RMS > 3*noise.Spread(z) {
					fault(c.Large, " have heavier tails than Student(%g), about a bulk of %.3g times σ: lower its degrees of freedom.", f.record.Tails, noise.Spread(z))
				} else {
					fault(c.Large, " are %.3g times σ: σ may be too small, or the prior too narrow.", c.RMS)
				}
				fault(c.Small, " are only %.3g times σ: σ is too large, so the bands are too wide.", c.RMS)
			}
			fault(c.Pattern, " have a pattern: check the equation and the boundary conditions, or raise the level.")
			if !g.Varying {
				fault(c.Varies, " are larger in some places than in others: give each row its σ, or leave out σ and the amplitude.")
			}
			if g.places != nil && c.Outlier < noise.Alarm {
				c.Row = slices.Index(g.places, int32(c.Row))
			}
			fault(c.Outlier, " hold an outlier, %s: look for a slip there, or allow for Student noise.", g.place(c.Row))
		}
		return check, nil
	})()
}

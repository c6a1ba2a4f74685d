package pnlib_test

import (
	"testing"

	"github.com/pnlab/pnlab/pnlib"
)

func TestProjectionKeepsAFunctionOfTheSpace(t *testing.T) {
	for text, space := range map[string]pnlib.Space{"x^2*(1-x)": pnlib.Splines(5, 6), "sin(3*pi*x)": pnlib.Eigenbasis(3)} {
		eq, f := pnlib.Semilinear(1, "0", pnlib.UnitInterval, pnlib.Dirichlet), pnlib.Func(text)
		if miss, err := eq.Basis(space).Project(f).Minus(f).Norm(pnlib.Sup); err != nil || miss > 1e-12 {
			t.Errorf("%s moved by %g: %v", text, miss, err)
		}
	}
}

func TestProjectionDropsFinerLevels(t *testing.T) {
	for _, domain := range []pnlib.Domain{pnlib.UnitInterval, pnlib.UnitSquare} {
		eq := pnlib.Semilinear(1, "0", domain, pnlib.Dirichlet)
		fine := sure(eq.Basis(pnlib.Splines(3, 3)).Functions(3))(t)[0]
		if size, err := eq.Basis(pnlib.Splines(3, 1)).Project(fine).Norm(pnlib.Sup); err != nil || size > 1e-11 {
			t.Errorf("on %v, a function of level 3 has a part of size %g in V₁: %v", domain, size, err)
		}
	}
}

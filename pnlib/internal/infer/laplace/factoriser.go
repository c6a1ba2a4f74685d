package laplace

import (
	"context"
	"fmt"

	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
	"github.com/pnlab/pnlab/pnlib/internal/space"
)

// DenseLimit is the most unknowns whose Hessian may have a dense factor.
const DenseLimit = 9000

// maxEntries bounds a sparse factor, at 12 GB.
const maxEntries = 1.5e9

// factoriser factors systems on one space in the cheaper way, each in the memory of the one before.
type factoriser struct {
	sparse bool // even where a dense factor is cheaper
	room   dense.Matrix
	markov markovFactor
}

// cost holds the work of a factorisation and of a solve with it, in multiply-adds of a large dense product.
type cost struct{ factor, solve float64 }

// plan returns the prior for a sparse factor, or nil if a dense one is to be made.
func (f *factoriser) plan(s system) (*markovPrior, cost) {
	n := float64(len(s.scale))
	cheapest, small := cost{n * n * (n/6 + 180), 12 * n * n}, 1500.0
	if s.form.Space().Axes() == 1 {
		small = 300
	}
	if n <= small && !f.sparse {
		return nil, cheapest
	}
	prior := newMarkovPrior(s.form.Space(), s.scale)
	if prior == nil || prior.Entries() > maxEntries {
		return nil, cheapest
	}
	// Assembly and small fronts cost in proportion to the entries.
	entries := float64(prior.Entries())
	if c := (cost{prior.Work() + 800*entries, 24 * entries}); f.sparse || n > DenseLimit || c.factor < cheapest.factor {
		return prior, c
	}
	return nil, cheapest
}

// checkSize returns an error if no factor would be within the limits.
func checkSize(v *space.Space, scale []float64) error {
	n := len(scale)
	if n <= DenseLimit {
		return nil
	}
	switch prior := newMarkovPrior(v, scale); {
	case prior == nil:
		return fmt.Errorf("a prior whose variances rise with the level allows at most %d unknowns, not %d: raise the smoothness or lower the level", DenseLimit, n)
	case prior.Entries() > maxEntries:
		return fmt.Errorf("the Hessian's factor would take %.0f GB, and the limit is %.0f: lower the level or the degree", 8e-9*float64(prior.Entries()), 8e-9*maxEntries)
	}
	return nil
}

// factor fails with errIndefinite or errRounding if the normal equations have no factor that can be trusted.
func (f *factoriser) factor(ctx context.Context, s system) (Factor, error) {
	n := len(s.scale)
	if prior, _ := f.plan(s); prior != nil {
		// A dense factor, in the multilevel basis, copes with more precise data.
		err := f.markov.factor(ctx, s, prior)
		if err == nil {
			return &f.markov, nil
		}
		if n > DenseLimit || ctx.Err() != nil {
			return nil, err
		}
	}
	if err := checkSize(s.form.Space(), s.scale); err != nil {
		return nil, err
	}
	if f.room.Rows == 0 {
		f.room = dense.Of(n, n, vec.Room(n*n)) // the upper triangle is never touched
	}
	if err := cholesky(ctx, f.room, s.lower(f.room, everyLevel)); err != nil {
		return nil, err
	}
	return Cholesky{f.room}, nil
}

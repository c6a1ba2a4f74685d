package solve

import (
	"context"
	"math"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/domain"
	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// worthMerging reports whether a rule has far more nodes than a grid has bins.
func worthMerging(r domain.Rule, bins, axes int) bool {
	return float64(len(r.W)) > 1.5*math.Pow(float64(bins), float64(axes))
}

// thinSurface returns a rule with fewer nodes. Least squares needs a stable inner product more than an exact one.
func (s *system) thinSurface(r domain.Rule, b box, points int) domain.Rule {
	if !worthMerging(r, 2*points, s.dim-1) {
		return r
	}
	return s.merge(r, b, 2*points, false)
}

// thinVolume returns a rule with fewer nodes that is still exact to a degree, which is to hold a residual's leading terms. An error in the
// residual's mean would shift the whole solution, by an amount that the finer solve for the error bar may happen to share.
func (s *system) thinVolume(r domain.Rule, b box, points, degree int) domain.Rule {
	// Above second order a residual is so large beside its error that its further terms matter too.
	if s.space() == 2 && !s.marching && slices.Max(s.orders) > 2 {
		return r
	}
	fill := max(vec.Sum(r.W)/b.measure(), 0.05)
	bins := int(byDim[float64](s.dim, 1, 1.4, 1.15) * float64(points) / math.Pow(fill, 1/float64(2*s.dim)))
	var moments []float64
	for ; worthMerging(r, bins, s.dim); bins += 1 + bins/4 {
		if moments == nil {
			moments = make([]float64, basisSize(s.dim, degree))
			addSumsAt(moments, r.W, degree, b.reference(r.X))
		}
		if few := s.merge(r, b, bins, true); fitMoments(few.W, b.reference(few.X), degree, moments) {
			return few
		}
	}
	return r
}

// fitMoments changes the weights least so that they give the polynomials of a degree these integrals. It fails if they cannot stay positive.
func fitMoments(weights []float64, xi [][]float64, degree int, moments []float64) bool {
	const tries, least, ridge = 3, 0.1, 1e-14
	space := borrow()
	defer space.release()
	basis, total := tabulate(degree, expr.Index{}, xi, space), vec.Sum(weights)
	weighted, change := space.rawMatrix(basis.Rows, basis.Cols), space.rawMatrix(1, basis.Cols)
	for range tries {
		dense.RowProducts(weighted, basis, single(weights))
		gram, excess := space.matrix(basis.Rows, basis.Rows), space.rawMatrix(1, basis.Rows)
		dense.DotsLowerAdd(gram, weighted, basis)
		for i := range gram.Rows {
			gram.Row(i)[i] += ridge * total // the box's polynomials are nearly dependent on a thin part of it
		}
		if dense.Cholesky(context.Background(), gram) != nil {
			return false
		}
		vec.Scale(excess.Data, -1, moments)
		dense.DotsAdd(excess, single(weights), basis)
		divideT(excess, gram)
		divide(excess, gram)
		dense.Mul(change, excess, basis)
		for i, c := range change.Data {
			weights[i] *= max(1-c, least)
		}
		if slices.Max(change.Data) <= 1-least {
			return true
		}
	}
	return false
}

// merge joins the nodes of a rule that share a bin of a Chebyshev grid on a box. In a volume a bin's node is its centroid, if that is in the domain.
func (s *system) merge(r domain.Rule, b box, bins int, volume bool) domain.Rule {
	// A table over even steps finds a coordinate's bin, to within a step.
	steps := 4 * bins * bins
	binAt := make([]int32, steps+1)
	for bin, step := 0, 0; step <= steps; bin++ {
		for edge := (1 - math.Cos(math.Pi*float64(bin+1)/float64(bins))) / 2; step <= steps && (float64(step)+0.5 < edge*float64(steps) || bin == bins-1); step++ {
			binAt[step] = int32(bin)
		}
	}
	member := make([]int32, len(r.W))
	var scales [3]float64
	for a := range r.X {
		scales[a] = float64(steps) / max(b.width(a), 1e-300)
	}
	for i := range member {
		bin := int32(0)
		for a, x := range r.X {
			bin = bin*int32(bins) + binAt[min(max(int((x[i]-b.lo[a])*scales[a]), 0), steps)]
		}
		member[i] = bin
	}
	number, count := make([]int32, int(math.Pow(float64(bins), float64(s.dim)))), int32(0)
	for i, bin := range member {
		if number[bin] == 0 {
			count++
			number[bin] = count
		}
		member[i] = number[bin] - 1
	}
	out := domain.Rule{X: make([][]float64, s.dim), W: vec.Make(int(count))}
	for i, bin := range member {
		out.W[bin] += r.W[i]
	}
	for a, x := range r.X {
		out.X[a] = vec.Make(int(count))
		for i, bin := range member {
			out.X[a][bin] += r.W[i] * x[i]
		}
	}
	for _, x := range out.X {
		vec.Div(x, x, out.W)
	}
	kept := make([]bool, len(out.W))
	if volume {
		kept = s.Domain.Mask(out.X)
	}
	if !slices.Contains(kept, false) {
		return out
	}
	nearest, least := make([]int, len(out.W)), slices.Repeat([]float64{math.Inf(1)}, len(out.W))
	for i, bin := range member {
		if kept[bin] {
			continue
		}
		square := 0.0
		for a, x := range r.X {
			if off := (x[i] - out.X[a][bin]) / b.width(a); b.width(a) > 0 {
				square += off * off
			}
		}
		if square < least[bin] {
			nearest[bin], least[bin] = i, square
		}
	}
	for bin, i := range nearest {
		for a := 0; a < s.dim && !kept[bin]; a++ {
			out.X[a][bin] = r.X[a][i]
		}
	}
	return out
}

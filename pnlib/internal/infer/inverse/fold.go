package inverse

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/infer/laplace"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/par"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
	"github.com/pnlab/pnlab/pnlib/internal/solve"
	"github.com/pnlab/pnlab/pnlib/internal/space"
)

// Two branches can meet in a fold within the noise of the source's rows. The estimated source may then lack them, although the true one has them.

// margin is how far beyond a fold, in standard deviations, its branches are taken up.
const margin = 0.7

// pastFolds adds a mode for each branch that begins at such a fold.
func (m *mode) pastFolds(ctx context.Context, known []*mode) []*mode {
	for _, fold := range known[0].solution.Folds() {
		if len(m.blocks) > 1 || fold.Open() > 0 || slices.Max(m.v) > 0 {
			break
		}
		x, direction, size := m.softest(fold.Solution)
		distance := -expr.Eval(x, expr.Sub(fold.Next[0], fold.States()[0]))[0][0] / size
		leeway := math.Abs(distance) * fold.Doubt
		if !(math.Abs(distance)-leeway < m.farthest()) {
			continue
		}
		for _, start := range fold.Sides {
			b, err := m.clone(), error(nil)
			b.v, b.outlying = times(distance+math.Copysign(max(margin, leeway), distance), direction), true
			if b.solution, err = b.restart(ctx, start); err == nil && !b.among(ctx, known) {
				known = append(known, b)
			}
		}
	}
	return known
}

// among reports whether the nearest of some modes is on m's branch.
func (m *mode) among(ctx context.Context, others []*mode) bool {
	nearest := slices.MinFunc(others, func(a, b *mode) int { return cmp.Compare(m.gap(m.solution, a.solution), m.gap(m.solution, b.solution)) })
	moved := nearest.solution.Near(ctx, m.solution.Theta())
	return moved != nil && m.gap(m.solution, moved) < max(0.1*m.gap(m.solution, nearest.solution), m.blur(moved))
}

// gap returns the distance between two solutions.
func (m *mode) gap(a, b *solve.Solution) float64 {
	return vec.RMS(expr.Eval(m.probes, expr.Sub(a.States()[0], b.States()[0]))[0])
}

// blur returns the distance that the mesh's accuracy leaves open.
func (m *mode) blur(s *solve.Solution) float64 {
	return 2 * m.accuracy.Relative * deviation(expr.Eval(m.probes, s.States()[0])[0])
}

// onBranch returns the solution at a v nearby, or nil if the branch ends before that. Up to a fold,
// a solution moves at most twice as far as its tangent does, so one that moves further is on another branch.
func (m *mode) onBranch(ctx context.Context, from *solve.Solution, v []float64) *solve.Solution {
	theta := m.blocks.theta(v)
	to := from.Near(ctx, theta)
	if to == nil || m.branchCount == 1 {
		return to
	}
	vec.Sub(theta, theta, from.Theta())
	linear := from.Tangent(dense.Column(theta)).Solution(0)
	if linear == nil || m.gap(to, linear) > 1.5*m.gap(linear, from)+m.blur(to) {
		return nil
	}
	return to
}

// acrossFolds returns a mode on a branch that the centre lacks, or nil. It looks for one if those found do not explain the readings.
// It takes the readings for precise, and follows them from the nearest modes whatever folds lie between.
func acrossFolds(ctx context.Context, found []*mode) (best *mode) {
	if len(found) == 0 || len(found[0].terms) == 0 || !found[0].bends() {
		return nil
	}
	leader := leader(found)
	// A few readings pass for noise on any branch.
	if leader.explains() && !slices.ContainsFunc(leader.terms, func(t term) bool { return t.Sigma == 0 && vec.RMS(t.of(leader.residuals)) > 0.3*t.variation() }) {
		return nil
	}
	nearest := slices.SortedStableFunc(slices.Values(found), func(a, b *mode) int { return cmp.Compare(vec.Norm(a.residuals), vec.Norm(b.residuals)) })
	reached := make([]*mode, min(len(found), []int{8, 4, 4}[len(leader.probes)-1]))
	par.For(len(reached), func(_, i int) {
		m := nearest[i].clone()
		m.held, m.crossing, m.branch, m.setup = true, true, m.branchCount, new(*m.setup)
		for k, t := range m.terms {
			m.sigmas[k] = cmp.Or(t.Sigma, 0.03*t.variation())
		}
		m.maxIterations = min(m.maxIterations, 25)
		if m, _ = m.descend(ctx, 0.5); m != nil {
			m.held = false
			if m, _ = m.descend(ctx, 0.02); m != nil {
				m.integrate(ctx, true)
				m.crossing, m.crossed, m.setup, m.accuracy.Unchecked, reached[i] = false, true, leader.setup, true, m
			}
		}
	})
	least := leader.logEvidence - 5
	for _, m := range reached {
		if m != nil && m.logEvidence > least && !slices.ContainsFunc(found, m.meets) {
			best, least = m, m.logEvidence
		}
	}
	return best
}

// meets reports whether two modes that started on different branches have come to one. Those on
// the two sides of a fold can be as near, but have opposite Green's functions.
func (m *mode) meets(other *mode) bool {
	if !(m.gap(m.solution, other.solution) < 1.5*m.spread(m.factor.root)+m.blur(m.solution)) {
		return false
	}
	u := expr.Jet(expr.Index{})
	greens := func(m *mode) (values []float64) {
		_, at := m.blocks[:m.source].each(nil)
		s, gradients := m.blocks[m.source].law.Space, m.solution.Jacobian(u, space.Slice(m.probes, 0, tried))
		for j, rows := 0, s.Reduce(gradients.View(at, 0, s.Size(), tried)).T(); j < tried; j++ {
			values = append(values, expr.Eval(m.probes, s.Function(rows.Row(j)))[0]...)
		}
		return values
	}
	a, b := greens(m), greens(other)
	return vec.Dot(a, b) > 0.7*vec.Norm(a)*vec.Norm(b)
}

// spread returns the root-mean-square deviation of u, in the linearised model, under a root of the covariance of v.
func (m *mode) spread(root func(dense.Matrix) dense.Matrix) float64 {
	changes := m.blocks.push(m.v, root(antithetic(laplace.Normals(len(m.v), 0, 4, 4))))
	draws, variance := m.solution.Tangent(changes).Values(expr.Jet(expr.Index{}), m.probes), 0.0
	for i := range draws.Rows {
		variance += math.Pow(deviation(draws.Row(i)), 2) / float64(draws.Rows)
	}
	return math.Sqrt(variance)
}

// joinTwins makes one mode of two that the readings hold beside the fold between them. Its draws then cross the fold.
func joinTwins(modes []*mode) []*mode {
	for _, twin := range slices.Clone(modes) {
		for _, m := range modes {
			if m == twin || !twin.pinned || m.pinned && m.logEvidence < twin.logEvidence || !m.stated() && m.terms.rows() < 4 {
				continue
			}
			// The rows alone leave u open about a fold by the geometric mean of the gap and the tangent's spread.
			if gap, spread := m.gap(m.solution, twin.solution), m.spread(m.factor.root); gap < spread && 4*spread*spread < gap*m.spread(func(w dense.Matrix) dense.Matrix { return w }) {
				m.crossed, modes = true, slices.DeleteFunc(modes, func(other *mode) bool { return other == twin })
				break
			}
		}
	}
	return modes
}

// tried is the number of points at which Green's functions are looked at.
const tried = 8

// sensitivities returns a few points, and the gradients of u there in v (columns). They grow without bound towards a fold, and turn about at it.
func (m *mode) sensitivities(s *solve.Solution) (x [][]float64, gradients dense.Matrix) {
	x = space.Slice(m.probes, 0, tried)
	return x, m.blocks.pull(m.v, s.Jacobian(expr.Jet(expr.Index{}), x))
}

// softest returns the point at which u moves most with v, the direction in v that moves it, and by how much.
func (m *mode) softest(s *solve.Solution) (x [][]float64, direction []float64, size float64) {
	x, gradients := m.sensitivities(s)
	squares := laplace.SquaredNorms(gradients)
	at := max(0, slices.Index(squares, slices.Max(squares)))
	direction, size = gradients.T().Row(at), math.Sqrt(squares[at])
	vec.Scale(direction, 1/size, direction)
	return space.Slice(x, at, at+1), direction, size
}

func times(factor float64, v []float64) []float64 {
	out := make([]float64, len(v))
	vec.Scale(out, factor, v)
	return out
}

var (
	errRare = errors.New("few of the sources that the data allow have a solution on this branch")
	errFold = errors.New("the step leads to the end of the branch")
)

// takeUp moves the solution to the centre of the source's new law, or as near as its branch allows, and adapts the mesh to that law.
func (m *mode) takeUp(ctx context.Context) error {
	if m.regression == nil || m.operator.Order() == 0 {
		return m.adaptToSource(ctx)
	}
	if m.branchCount > 1 && len(m.blocks) == 1 {
		near := m.clone()
		err := near.approach(ctx)
		if err == nil {
			*m = *near
		}
		if err == nil || m.outlying {
			return err
		}
	}
	if err := m.settleOnBranch(ctx); err != nil {
		return err
	}
	return m.adaptClear(ctx)
}

// adaptClear is adaptToSource. A finer mesh can move a fold past the solution, which then retreats from it.
func (m *mode) adaptClear(ctx context.Context) (err error) {
	accuracy := m.accuracy
	for distance := 1.0; ; distance *= 4 {
		if err = m.adaptToSource(ctx); err == nil || distance > 100 || len(m.blocks) > 1 || m.affine || ctx.Err() != nil {
			return err
		}
		_, direction, size := m.softest(m.solution)
		moved := false
		for sign := 1.0; sign >= -1 && !moved; sign -= 2 {
			v := slices.Clone(m.v)
			vec.Axpy(v, sign*distance, direction, v)
			if s := m.onBranch(ctx, m.solution, v); s != nil {
				if _, _, less := m.softest(s); less < 0.95*size {
					m.solution, m.v, m.accuracy, m.outlying, moved = s, v, accuracy, true, true
				}
			}
		}
		if !moved {
			return err
		}
	}
}

// approach is takeUp for one of several branches. It keeps the margin from a fold.
func (m *mode) approach(ctx context.Context) error {
	var centre *solve.Solution
	if !m.outlying {
		centre = m.onBranch(ctx, m.solution, m.v)
	}
	if centre != nil {
		m.solution = centre
	} else if err := m.keep(ctx); err != nil {
		return err
	}
	if err := m.adaptClear(ctx); err != nil {
		return err
	}
	last, end := m.solution, 1.0
	for beyond, next := 0.0, 0.0; (end-beyond)*vec.Norm(m.v) > 0.2; next = (end + beyond) / 2 {
		if s := m.onBranch(ctx, last, times(next, m.v)); s != nil {
			last, end = s, next
		} else {
			beyond = next
		}
	}
	from, v := m.solution, times(end, m.v)
	if m.outlying = slices.Max(v) > 0; m.outlying {
		inward, distance := m.inward()
		if vec.Axpy(v, margin-0.1, inward, v); end*distance > m.farthest() {
			return errRare
		}
	} else {
		_, direction, _ := m.softest(last)
		m.solution, m.v, from = last, v, last
		if v = times(margin/2, direction); m.onBranch(ctx, last, times(-1, v)) != nil {
			if m.onBranch(ctx, last, v) != nil {
				return nil
			}
			v = times(-1, v)
		}
	}
	if s := m.onBranch(ctx, from, v); s != nil {
		m.solution, m.v = s, v
	}
	return nil
}

// keep finds the least v, in coordinates that have changed, that moves the solution little beside a deviation in its softest direction.
func (m *mode) keep(ctx context.Context) error {
	x := space.Slice(m.probes, 0, tried)
	slopes, change := m.solution.Jacobian(expr.Jet(expr.Index{}), x), m.solution.Theta()
	vec.Sub(change, change, m.blocks.theta(m.v))
	gaps, gradients := dense.Product(slopes.T(), dense.Column(change)), m.blocks.pull(m.v, slopes)
	gram := dense.Gram(gradients.T())
	for i, ridge := 0, 1e-3*vec.Dot(gradients.Data, gradients.Data); i < gram.Rows; i++ {
		gram.Row(i)[i] += ridge
	}
	if err := dense.Cholesky(ctx, gram); err != nil {
		return err
	}
	dense.SolveLower(gram, gaps)
	dense.SolveLowerT(gram, gaps)
	m.v, m.outlying = dense.Product(gradients, gaps).Data, true
	if m.solution = m.solution.Near(ctx, m.blocks.theta(m.v)); m.solution == nil {
		return errRare
	}
	return nil
}

// inward returns the direction in which an outlying branch leaves its fold, and how far v lies along that.
func (m *mode) inward() (direction []float64, distance float64) {
	_, direction, _ = m.softest(m.solution)
	distance = vec.Dot(direction, m.v)
	return times(math.Copysign(1, distance), direction), math.Abs(distance)
}

// farthest returns the distance to a fold, in standard deviations, up to which its branches can hold mass.
func (m *mode) farthest() float64 {
	if len(m.terms) == 0 {
		return 4
	}
	return 6
}

// sources turns standard normals (columns) into draws of the source in the whitened coordinates of a mode that no readings bear on.
// It leaves out those well short of an outlying branch, and returns the share that is left.
func (m *mode) sources(normals dense.Matrix) (w dense.Matrix, share float64) {
	w, share = normals.T(), 1
	if m.outlying {
		direction, distance := m.inward()
		share = distuv.UnitNormal.Survival(distance - 2*margin)
		for j := range w.Rows {
			z := vec.Dot(w.Row(j), direction)
			vec.Axpy(w.Row(j), -distuv.UnitNormal.Quantile(share*distuv.UnitNormal.CDF(-z))-z, direction, w.Row(j))
		}
	}
	w = w.T()
	for i, v := range m.v {
		vec.Affine(w.Row(i), 1, w.Row(i), -v/m.scale[i])
	}
	return w, share
}

// weighExistence weighs a branch that no readings bear on by the share of the sources that have a solution on it.
func (m *mode) weighExistence(ctx context.Context) error {
	if len(m.terms) > 0 || m.regression == nil || m.branchCount == 1 || m.response < 0.005 && !m.outlying {
		return nil
	}
	w, share := m.sources(antithetic(laplace.Normals(len(m.v), 0, []int{32, 12, 6}[len(m.probes)-1], 5)))
	draws, found := m.solution.Draws(ctx, m.blocks.thetas(m.shifted(w))), 0
	for j := range draws.Len() {
		if draws.Exists(j) {
			found++
		}
	}
	if m.logEvidence += math.Log(share * float64(max(1, found)) / float64(draws.Len())); m.outlying && found < draws.Len()/6 {
		return errRare
	}
	return nil
}

// checkStep returns errFold if a step passes a fold, or nears one by more than it gains.
// In u the posterior's density vanishes at a fold, although in v it may be greatest there.
func (m *mode) checkStep(next *mode) error {
	if m.branchCount == 1 || m.crossing {
		return nil
	}
	_, before := m.sensitivities(m.solution)
	_, after := m.sensitivities(next.solution)
	sd := m.noiseOf(m.sigmas)
	gain := m.objective(m.v, m.residuals, m.scale, sd) - m.objective(next.v, next.residuals, m.scale, sd)
	if next.lag = max(0, m.lag+math.Log(vec.Norm(after.Data)/vec.Norm(before.Data))-max(0, gain)); !(vec.Dot(before.Data, after.Data) > 0 && next.lag < 0.3) {
		return errFold
	}
	return nil
}

// shortOfFold takes a bent step, or the share of it that keeps clear of a fold.
func (m *mode) shortOfFold(ctx context.Context, step []float64) (next *mode, share float64, err error) {
	for share = 1; ; share /= 2 {
		v := slices.Clone(m.v)
		vec.Axpy(v, share, step, v)
		next, err = m.bent(ctx, v)
		if m.branchCount > 1 && errors.Is(err, errStalled) && !m.crossing { // no solution
			err = errFold
		}
		if !errors.Is(err, errFold) || share < 0.2 {
			return next, share, err
		}
	}
}

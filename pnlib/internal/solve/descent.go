package solve

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// Any function solves the equations for some source. Levenberg and Marquardt's method lowers the smooth part of that source,
// and Newton's removes the rest. Such a descent ends at a root, or at a fold, where two solutions appear under a smooth source.

// Fold is a function at which the linearised equations are singular, and which solves them more nearly than its neighbours do.
type Fold struct {
	*Solution
	// Next holds the states after a step of Newton's method.
	Next []*expr.Expr
	// Sides holds a start for each of the two solutions beyond the fold.
	Sides [2][]*expr.Expr
	// Doubt is the share of the step that may be due to the search's mesh.
	Doubt float64
}

// Folds returns those that the search came upon, if it had some Effort. Only the first solution has them.
func (s *Solution) Folds() []Fold { return s.folds }

// Searched reports whether the equations may have other solutions than this first one, as far as can be told from their form.
func (s *Solution) Searched() bool { return s.searched }

// descents holds what those of one search share.
type descents struct {
	effort  int          // the linearisations that are left to them
	sources dense.Matrix // smooth ones, as residuals
	metric  *linearisation
	// bend is the distance at which the equations stop being linear.
	bend float64
	// visited holds the paths that led to a root or a fold, and failed the starts of the others.
	visited, failed [][]float64
	ends            []trial
	folds           []Fold
}

// descendAbout descends from starts about a centre, until so many linearisations have brought no solution, or there are enough.
func (s *search) descendAbout(centre []float64, patience, enough int) {
	if s.effort <= 0 {
		return
	}
	last := s.effort
	for _, from := range s.scattered(centre) {
		if s.effort <= max(0, last-patience) || len(s.solutions) >= enough || s.ctx.Err() != nil {
			return
		}
		if s.metric.apart(from.c, slices.Concat(s.known, s.visited, s.failed)) > 0.3*from.distance && s.add(s.descend(from)) {
			last = s.effort
		}
	}
}

// reduced is a linearisation with its responses to the smooth sources.
type reduced struct {
	*linearisation
	// axes (rows) are an orthonormal basis of the responses, the softest first, and stiffness is the size of each one's source.
	axes, duals dense.Matrix
	stiffness   []float64
}

func (s *search) reduce(lin *linearisation) *reduced {
	if s.sources.Rows == 0 {
		waves := exponents(s.dim, byDim(s.dim, 4, 2, 1))
		s.sources = dense.New(len(waves), s.mesh.length)
		for j, w := range waves {
			copy(s.sources.Row(j), s.source(lin, w).Data)
		}
	}
	responses, duals, n := lin.step(s.sources), dense.New(s.sources.Rows, s.mesh.size), s.sources.Rows
	for j := range n {
		copy(duals.Row(j), lin.weigh(responses.Row(j)))
	}
	gram, mix := dense.New(n, n), dense.New(n, n)
	if dense.DotsAdd(gram, responses, duals); !vec.Finite(gram.Data...) {
		return nil
	}
	squares, vectors := dense.Eigen(gram)
	q := &reduced{linearisation: lin}
	for j := range n {
		q.stiffness = append(q.stiffness, 1/math.Sqrt(max(squares[n-1-j], 1e-14*squares[n-1])))
		for i := range n {
			mix.Set(j, i, vectors.At(i, n-1-j)*q.stiffness[j])
		}
	}
	q.axes, q.duals = dense.Product(mix, responses), dense.Product(mix, duals)
	return q
}

// along returns the components of each row.
func (q *reduced) along(rows dense.Matrix) dense.Matrix {
	out := dense.New(rows.Rows, q.axes.Rows)
	dense.DotsAdd(out, rows, q.duals)
	return out
}

// force returns the size of the source whose response has some components. No axis counts as softer than a floor.
func (q *reduced) force(components []float64, floor float64) (size float64) {
	for i, x := range components {
		size = math.Hypot(size, x*max(floor, q.stiffness[i]))
	}
	return size
}

func (l *linearisation) length2(c []float64) float64 { return vec.Dot(c, l.weigh(c)) }

// apart returns the distance from a point to the nearest of some others.
func (l *linearisation) apart(c []float64, others [][]float64) float64 {
	least := math.Inf(1)
	for _, other := range others {
		least = min(least, l.length2(shifted(c, -1, other)))
	}
	return math.Sqrt(least)
}

// scattered returns random starts about a centre, beyond where the equations are linear. Those come first whose residuals fall furthest short of linear growth.
func (s *search) scattered(centre []float64) (starts []start) {
	const decades = 6
	var scale []float64
	if s.metric != nil {
		scale = s.metric.scale
	}
	lin, err := s.mesh.linearise(s.ctx, centre, nil, s.in, scale)
	if err != nil {
		return nil
	}
	q := s.reduce(lin)
	if q == nil {
		return nil
	}
	// The softest axis may be at a fold, and is no measure.
	n, floor := q.axes.Rows, q.stiffness[1]
	try := func(moves dense.Matrix) (points, steps dense.Matrix) {
		points = dense.Product(moves, q.axes)
		for j := range points.Rows {
			vec.Add(points.Row(j), points.Row(j), centre)
		}
		return points, q.along(lin.step(s.residuals(points)))
	}
	if s.bend == 0 {
		moves := dense.New(8*decades+1, n)
		for j := 1; j < moves.Rows; j++ {
			moves.Set(j, 0, float64(1-j%2*2)*math.Pow(10, float64(j)/4-decades))
		}
		_, steps := try(moves)
		s.bend = math.Inf(1)
		for j := moves.Rows - 1; j > 0; j-- {
			if height := math.Abs(moves.At(j, 0)); !(q.force(shifted(shifted(steps.Row(j), -1, steps.Row(0)), 1, moves.Row(j)), 0) < 0.1*floor*height) {
				s.bend = height
			}
		}
	}
	if math.IsInf(s.bend, 1) {
		return nil
	}
	farthest := max(10*s.bend, 2*math.Sqrt(lin.length2(centre)))
	random, moves := rand.New(rand.NewPCG(5, uint64(len(s.visited)))), dense.New(byDim(s.dim, 192, 64, 24), n) //nolint:gosec // any fixed samples serve
	for j := range moves.Rows {
		for i := range n {
			moves.Set(j, i, random.NormFloat64()*math.Exp(random.NormFloat64()-0.6*float64(i)))
		}
		vec.Scale(moves.Row(j), s.bend/2*math.Pow(2*farthest/s.bend, random.Float64())/vec.Norm(moves.Row(j)), moves.Row(j))
	}
	points, steps := try(moves)
	ratios, order := make([]float64, moves.Rows), []int(nil)
	for j := range ratios {
		height := vec.Norm(moves.Row(j))
		ratios[j] = q.force(steps.Row(j), 0) / q.force(moves.Row(j), floor) * math.Sqrt(height)
		if finite(ratios[j]) && vec.Norm(shifted(steps.Row(j), 1, moves.Row(j))) > 0.3*height {
			order = append(order, j)
		}
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(ratios[a], ratios[b]) })
	for _, j := range order {
		starts = append(starts, start{points.Row(j), lin.scale, vec.Norm(moves.Row(j))})
	}
	s.metric = lin
	return starts
}

// descend returns a root that is not yet known, or nil. It notes a new fold if it ends at one.
// It gives up where it joins the path of an earlier descent.
func (s *search) descend(from start) (root []float64) {
	const most, tries = 20, 5
	c, earlier, reach := from.c, s.visited, from.distance
	radius := reach / 4
	var merits []float64
	for round := range most {
		s.effort--
		lin, err := s.mesh.linearise(s.ctx, c, nil, s.in, from.scale)
		if err != nil {
			break
		}
		q := s.reduce(lin)
		if q == nil {
			break
		}
		at := s.trial(q, c)
		size, next := math.Sqrt(lin.length2(at.step)), shifted(c, 1, at.step)
		if s.visited = append(s.visited, c); !finite(size) || size < 2*reach && lin.apart(next, s.known) < max(size/5, 1e-3*reach) {
			return nil
		} else if size < 1e-3*reach {
			return next
		}
		if merits = append(merits, at.merit); round >= 4 && at.merit > 0.98*merits[round-4] {
			break
		}
		best, cut := at, 0
		for ; cut < tries; cut++ {
			// A second step with the same linearisation follows the bend of a valley.
			move := q.damped(at, radius)
			first := s.trial(q, shifted(c, 1, move))
			if best = s.trial(q, shifted(first.c, 1, q.damped(first, min(radius, size)/4))); !(best.merit < first.merit) {
				best = first
			}
			if best.merit < at.merit {
				break
			}
			radius = min(radius, size) / 3
		}
		if !(best.merit < 0.99*at.merit) && cut > 0 {
			if size < 10*radius || at.merit > 1.1*q.force(at.components, 0) {
				break
			}
			// The floor of a valley can be flat for a long way.
			if slices.ContainsFunc(s.ends, func(end trial) bool {
				return math.Abs(end.merit-at.merit) < 0.05*at.merit && lin.apart(c, [][]float64{end.c}) < s.bend
			}) {
				return nil
			}
			here := s.solution([]*piece{{slab: s.mesh, c: c, lin: lin, scale: lin.scale, fresh: true}}).memoise()
			states := func(c []float64) []*expr.Expr { return here.whole.functions(s.system, c) }
			side := 0.1 * min(reach, 2*s.bend, lin.apart(c, s.known))
			s.folds = append(s.folds, Fold{here, states(next), [2][]*expr.Expr{states(shifted(c, side, q.axes.Row(0))), states(shifted(c, -side, q.axes.Row(0)))}, 0.003 * q.stiffness[1] * s.bend / at.merit})
			s.ends = append(s.ends, at)
			return nil
		}
		if cut == 0 {
			radius = min(2*radius, reach/2)
		}
		if c = best.c; lin.apart(c, earlier) < 0.1*min(reach, s.bend) {
			return nil
		}
	}
	s.visited = earlier
	s.failed = append(s.failed, from.c)
	return nil
}

// trial is a point with Newton's step from it, and that step's components. Its merit is the size of the source that it solves for.
type trial struct {
	c, step, components []float64
	merit               float64
}

func (s *search) trial(q *reduced, c []float64) trial {
	step := q.step(s.residuals(single(c)))
	components := q.along(step)
	rest := shifted(step.Data, -1, dense.Product(components, q.axes).Data)
	return trial{c, step.Data, components.Data, math.Hypot(q.force(components.Data, 0), slices.Max(q.stiffness)*math.Sqrt(q.length2(rest)))}
}

// damped returns a step of at most about some length. It holds back most of Newton's along the axes that are softer than a threshold.
func (q *reduced) damped(at trial, radius float64) []float64 {
	held, kept := make([]float64, len(at.components)), slices.Clone(at.components)
	for threshold := q.stiffness[0] / 4; vec.Norm(kept) > radius && finite(at.merit); threshold *= 1.2 {
		for i, x := range at.components {
			kept[i] = x / (1 + threshold*threshold/q.stiffness[i]/q.stiffness[i])
			held[i] = x - kept[i]
		}
	}
	move := shifted(at.step, -1, dense.Product(single(held), q.axes).Data)
	vec.Scale(move, min(1, 1.5*radius/math.Sqrt(q.length2(move))), move)
	return move
}

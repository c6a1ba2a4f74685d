package solve

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
)

// Solution is one solution at one θ. It is immutable and safe for concurrent use.
type Solution struct {
	system     *system
	theta      []float64
	centre     []float64 // the θ of the solution whose chords led here, if any
	goal       goal
	strictness float64
	pieces     []*piece
	whole      *layout // of all pieces
	c          []float64
	folds      []Fold
	searched   bool

	states   func() []*expr.Expr
	estimate func() *estimate
	tangents func() []*tangent
}

// join lays the pieces' coefficients end to end.
func join(pieces []*piece) (*layout, []float64) {
	var (
		cells []*cell
		c     []float64
	)
	for _, p := range pieces {
		cells, c = append(cells, p.cells...), append(c, p.c...)
	}
	whole := newLayout(cells, pieces[0].series, func(k *cell) box { return k.inner })
	return &whole, c
}

// solution leaves all else to be computed on demand, once memoise is called.
func (r *run) solution(pieces []*piece) *Solution {
	s := &Solution{system: r.system, theta: r.in.theta.Data, goal: r.goal, strictness: r.strictness, pieces: pieces}
	s.whole, s.c = join(pieces)
	s.states = func() []*expr.Expr { return s.whole.functions(s.system, s.c) }
	s.estimate, s.tangents = s.solveFiner, s.linearise
	return s
}

func (s *Solution) memoise() *Solution {
	s.states, s.estimate, s.tangents = sync.OnceValue(s.states), sync.OnceValue(s.estimate), sync.OnceValue(s.tangents)
	return s
}

// run continues from the solution at some θ, with no probes.
func (s *Solution) run(ctx context.Context, theta []float64) *run {
	return &run{system: s.system, ctx: ctx, in: inputs{theta: dense.Column(theta)}, goal: s.goal, strictness: s.strictness, room: 1}
}

// States returns the states as functions of the coordinates.
func (s *Solution) States() []*expr.Expr { return slices.Clone(s.states()) }

// Theta returns θ, with the entries of any null functions at its end.
func (s *Solution) Theta() []float64 { return slices.Clone(s.theta) }

// Open returns the number of null functions.
func (s *Solution) Open() int { return len(s.system.pins) }

// Null returns the null functions, each with an entry for each state.
func (s *Solution) Null() (functions [][]*expr.Expr) {
	for _, p := range s.system.pins {
		functions = append(functions, p.null)
	}
	return functions
}

// Size returns the numbers of cells and of coefficients, and the highest degree.
func (s *Solution) Size() (cells, coefficients, degree int) {
	return len(s.whole.cells), len(s.c), slices.MaxFunc(s.whole.cells, byDegree).degree
}

// At solves at another θ on the same mesh and the same branch.
func (s *Solution) At(ctx context.Context, theta []float64) (*Solution, error) {
	if len(theta) != len(s.theta) {
		return nil, fmt.Errorf("the inputs take %d numbers, not %d", len(s.theta), len(theta))
	}
	next, err := s.follow(ctx, slices.Clone(theta), 4)
	return next, public(err)
}

// Near is a quick At, for a θ nearby. It keeps the error bar, factors nothing unless it must, and returns nil if it fails.
func (s *Solution) Near(ctx context.Context, theta []float64) *Solution {
	return s.Ensemble(ctx, dense.Column(theta)).Solution(0)
}

// follow goes by way of the midpoint if Newton's method fails, down to some depth.
func (s *Solution) follow(ctx context.Context, theta []float64, depth int) (*Solution, error) {
	r := s.run(ctx, theta)
	pieces, err := r.again(s.pieces)
	if err == nil {
		return r.solution(pieces).memoise(), nil
	}
	if !recoverable(err) || depth == 0 || s.system.linear || s.system.marching {
		return nil, err
	}
	half, err := s.follow(ctx, shifted(theta, 0.5, shifted(s.theta, -1, theta)), depth-1)
	if err != nil {
		return nil, err
	}
	return half.follow(ctx, theta, depth-1)
}

// again solves on the slabs of other pieces, starting from those.
func (r *run) again(old []*piece) ([]*piece, error) {
	pieces := make([]*piece, len(old))
	var previous *piece
	for i, from := range old {
		p := &piece{slab: from.slab, c: from.c, previous: previous, unresolved: from.unresolved, lin: from.lin}
		how := newton{stationary: true, scale: from.scale, most: 15}
		err := r.converge(p, how)
		if recoverable(err) && previous != nil {
			p.c = p.fill(previous.continued())
			err = r.converge(p, how)
		}
		if err != nil {
			return nil, err
		}
		p.fresh, p.misfit = true, p.lin.misfit(p.r, p.scale, nil)
		pieces[i], previous = p, p
	}
	return pieces, nil
}

// WithErrorOf returns the solution with the error bar of one nearby, if that has the same mesh.
func (s *Solution) WithErrorOf(near *Solution) *Solution {
	if !slices.Equal(s.whole.cells, near.whole.cells) {
		return s
	}
	next := *s
	next.estimate = near.estimate
	return &next
}

// Refine adapts the mesh further, at the solution's θ.
func (s *Solution) Refine(ctx context.Context, o Options) (*Solution, error) {
	return s.RefineAt(ctx, s.theta, o)
}

// RefineAt is Refine at a θ nearby.
func (s *Solution) RefineAt(ctx context.Context, theta []float64, o Options) (*Solution, error) {
	r, first := s.system.newRun(ctx, theta, o), s.pieces[0]
	if s.system.marching {
		next, err := r.integrate(r.initial(r.levels(first.cells)))
		return next, public(err)
	}
	p, outlines := new(*first), r.withinKnots(first.cells)
	if first.fresh && len(outlines) == len(first.cells) && slices.Equal(theta, s.theta) {
		r.setTolerance(p)
		r.probe(p)
	} else {
		var err error
		if p, err = r.solveOn(r.build(outlines, first.cells), nil, first.slab, first.transfer(first.c), newton{}); err != nil {
			return nil, public(err)
		}
	}
	next, err := r.adapt(p)
	return next, public(err)
}

// Onto returns the solution for the same inputs in finer spaces, in which they are θ. It solves nothing, and its
// mesh need not resolve those spaces, so it serves for rough derivatives and as a start for Refine.
func (s *Solution) Onto(finer []Input, theta []float64) *Solution {
	r := &run{system: new(*s.system), in: inputs{theta: dense.Column(theta)}, goal: s.goal, strictness: s.strictness}
	r.setInputs(finer)
	pieces, before := make([]*piece, len(s.pieces)), &piece{}
	for i, from := range s.pieces {
		// Whole cells can take far more knots than they resolve, and then keep their factors.
		kept, outlines := true, outlinesOf(from.cells)
		for _, k := range from.cells {
			for a := range r.space() {
				kept = kept && k.whole && k.width(a) <= 4.001*r.mostKnots()*r.knotSpacing(a)
			}
		}
		if !kept {
			outlines = r.withinKnots(from.cells)
		}
		next := &piece{slab: r.newSlab(r.build(outlines, nil), before.slab, nil)}
		if kept && next.length == from.length && from.lin != nil && (i == 0 || before.lin != nil) {
			slab := next.slab
			*next = *from
			next.slab, next.lin, next.probes = slab, new(*from.lin), nil
			next.lin.slab = slab
		} else {
			next.c = next.fill(from.transfer(from.c))
		}
		if i > 0 {
			next.previous = before
		}
		pieces[i], before = next, next
	}
	return r.solution(pieces).memoise()
}

// Coarsener returns a function that takes solutions on this mesh to lower degrees. It solves nothing, and they serve for rough derivatives.
func (s *Solution) Coarsener() func(*Solution) *Solution {
	slabs, before := make([]*slab, len(s.pieces)), (*slab)(nil)
	for i, p := range s.pieces {
		outlines := outlinesOf(p.cells)
		for j, o := range outlines {
			outlines[j].degree = min(o.degree, max(slices.Max(s.system.orders)+2, 4, o.degree*2/3))
		}
		slabs[i] = s.system.newSlab(s.system.build(outlines, p.cells), before, nil)
		before = slabs[i]
	}
	return func(fine *Solution) *Solution {
		pieces, previous := make([]*piece, len(slabs)), (*piece)(nil)
		for i, p := range fine.pieces {
			pieces[i] = &piece{slab: slabs[i], c: slabs[i].fill(p.transfer(p.c)), previous: previous, scale: p.scale}
			previous = pieces[i]
		}
		return s.run(context.Background(), fine.theta).solution(pieces).memoise()
	}
}

// tooWide reports whether a cell spans more of the inputs' knots than it may.
func (s *system) tooWide(k *cell) bool {
	for a := range s.space() {
		if k.width(a) > 1.001*s.mostKnots()*s.knotSpacing(a) {
			return true
		}
	}
	return false
}

// withinKnots returns the outlines of cells, split where they span too many of the inputs' knots.
func (r *run) withinKnots(cells []*cell) (outlines []outline) {
	first, _ := r.degrees()
	for _, k := range cells {
		if !r.tooWide(k) {
			outlines = append(outlines, k.outline)
			continue
		}
		for _, o := range r.firstOutlines(k.outline) {
			if share := math.Pow(o.measure()/k.measure(), 0.5/float64(r.space())); !r.marching {
				o.degree, o.lower = min(k.degree, max(first, int(share*float64(k.degree)+0.5))), 0
			}
			outlines = append(outlines, o)
		}
	}
	return outlines
}

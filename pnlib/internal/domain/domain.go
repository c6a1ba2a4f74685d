// Package domain describes where a problem lives: a box in one to three
// dimensions, a set {ω > 0} inside a box or a polygon, less any holes, and
// perhaps over an interval of time.
package domain

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/num/par"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

const maxDim = len(expr.Index{})

// Domain is a bounded open set. It is immutable and safe for concurrent use.
type Domain struct {
	Lo, Hi []float64
	// Inside is positive on the domain and negative in the rest of the box. It is nil on a box.
	Inside *expr.Expr
	// Implicit is set if Inside is the user's ω, which vanishes on the whole boundary in space.
	Implicit bool
	// Time is set if the last axis is time.
	Time bool
	// Sides lists the parts of the boundary: those in space, then tmin and tmax.
	Sides []Side
	// Discs lists the round holes.
	Discs []Hole

	section      *Domain // the domain in space, if there are both space and time
	omega        *expr.Program
	withGradient *expr.Program // Inside, then its derivative along each axis
	surfaces     []*surface
	vertices     []point // where surfaces meet on the boundary, in two dimensions
	corners      []Corner
	cutters      sync.Pool
	volume       func() float64
}

// Side is a part of the boundary.
type Side struct {
	// Name is xmin, tmax, edge1, hole1 or the like, or Curved. The edges of a polygonal hole share a name.
	Name string
	// Normal is the outward unit normal, by axis.
	Normal []*expr.Expr
	// Axis is −1 unless the side lies in a face of the box: its lower one if End is 0, its upper one if End is 1.
	Axis, End int
}

// Curved names the side {ω = 0}.
const Curved = "boundary"

// Shape describes a domain in space: the box from Lo to Hi, the set {Inside > 0}
// within that box, or a polygon. In two dimensions it may have holes.
type Shape struct {
	Lo, Hi  []float64
	Inside  *expr.Expr
	Polygon [][2]float64
	Holes   []Hole
}

// Hole is a polygon, or else a disc. It may overlap the outer boundary and other holes.
type Hole struct {
	Polygon [][2]float64
	Centre  [2]float64
	Radius  float64
}

// New makes the box [lo, hi], or the set {inside > 0} within it. That set must
// not be empty or reach past the box, and ∇ω must not vanish on its boundary.
func New(lo, hi []float64, inside *expr.Expr) (*Domain, error) {
	return Shape{Lo: lo, Hi: hi, Inside: inside}.Domain()
}

// Domain makes the domain of the shape.
func (s Shape) Domain() (*Domain, error) {
	if s.Polygon != nil {
		if err := checkPolygon(s.Polygon); err != nil {
			return nil, err
		}
		s.Lo, s.Hi = Bounds(s.Polygon)
	}
	d, err := newBox(s.Lo, s.Hi)
	switch {
	case err != nil:
		return nil, err
	case len(s.Holes) > 0 && d.Dim() != 2:
		return nil, errors.New("holes need a domain with two axes in space; otherwise leave them out through ω")
	case s.Polygon != nil:
		d.Inside = d.addPolygon(s.Polygon, 1, func(edge int) string { return fmt.Sprint("edge", edge+1) })
	case s.Inside != nil:
		err = d.addRegion(s.Inside)
	default:
		for axis := range d.Lo {
			d.addFace(axis, 0)
			d.addFace(axis, 1)
		}
	}
	for i := 0; i < len(s.Holes) && err == nil; i++ {
		err = d.addHole(s.Holes[i], fmt.Sprint("hole", i+1))
	}
	if err != nil {
		return nil, err
	}
	d.compile()
	if d.Dim() == 2 {
		d.findCorners()
	}
	if d.Inside == nil {
		return d, nil
	}
	d.volume = sync.OnceValue(func() float64 {
		points := [...]int{2: 12, 3: 8}[d.Dim()] // in 3D more would take seconds
		return vec.Sum(d.Quadrature(slices.Repeat([]int{1}, d.Dim()), points).W)
	})
	return d, d.dropEmptySides(len(s.Holes))
}

func newBox(lo, hi []float64) (*Domain, error) {
	if len(lo) != len(hi) || len(lo) < 1 || len(lo) > maxDim {
		return nil, fmt.Errorf("a domain needs 1 to %d lower bounds and as many upper bounds, not %d and %d", maxDim, len(lo), len(hi))
	}
	for a := range lo {
		if width := hi[a] - lo[a]; !(width > 0 && width <= math.MaxFloat64) {
			return nil, fmt.Errorf("axis %d of the domain runs from %v to %v; its bounds must be finite, the lower one first", a+1, lo[a], hi[a])
		}
	}
	return &Domain{Lo: slices.Clone(lo), Hi: slices.Clone(hi)}, nil
}

// WithTime adds the axis of time to a domain in space. On a nil domain it is the only axis.
func (d *Domain) WithTime(start, end float64) (*Domain, error) {
	space := cmp.Or(d, &Domain{})
	if space.Time || space.Dim() == maxDim {
		return nil, errors.New("a time axis can be added once, to a domain with one or two axes")
	}
	t, err := newBox(append(slices.Clone(space.Lo), start), append(slices.Clone(space.Hi), end))
	if err != nil {
		return nil, err
	}
	t.Inside, t.Implicit, t.Time, t.section, t.corners = space.Inside, space.Implicit, true, d, space.corners
	t.Discs = space.Discs
	for _, side := range space.Sides {
		side.Normal = append(slices.Clone(side.Normal), expr.Const(0))
		t.Sides = append(t.Sides, side)
	}
	t.Sides = append(t.Sides, t.face("t", space.Dim(), 0), t.face("t", space.Dim(), 1))
	t.volume = func() float64 { return space.Volume() * (end - start) }
	t.compile()
	return t, nil
}

// face is the side at one end of an axis.
func (d *Domain) face(name string, axis, end int) Side {
	normal := slices.Repeat([]*expr.Expr{expr.Const(0)}, d.Dim())
	normal[axis] = expr.Const(float64(2*end - 1))
	return Side{name + [...]string{"min", "max"}[end], normal, axis, end}
}

func (d *Domain) compile() {
	if d.Inside != nil {
		d.omega = expr.Compile(expr.Coords(d.Dim()), []*expr.Expr{d.Inside})
		d.withGradient = expr.Compile(expr.Coords(d.Dim()), d.jet(d.Inside))
	}
}

// jet lists a function and its derivative along each axis.
func (d *Domain) jet(e *expr.Expr) []*expr.Expr {
	outputs := []*expr.Expr{e}
	for a := range d.Dim() {
		var order expr.Index
		order[a] = 1
		outputs = append(outputs, e.D(order))
	}
	return outputs
}

// Dim is the number of axes.
func (d *Domain) Dim() int { return len(d.Lo) }

// Volume is the Lebesgue measure of the domain.
func (d *Domain) Volume() float64 {
	if d.Inside != nil {
		return d.volume()
	}
	volume := 1.0
	for a := range d.Lo {
		volume *= d.width(a)
	}
	return volume
}

func (d *Domain) width(axis int) float64 { return d.Hi[axis] - d.Lo[axis] }

// Key identifies the domain in every process, unless ω has no key.
func (d *Domain) Key() (key string, ok bool) {
	key = fmt.Sprint(d.Lo, d.Hi, d.Time)
	if d.Inside == nil {
		return key, true
	}
	omega, ok := d.Inside.Key()
	if !ok {
		return "", false
	}
	return key + omega, true
}

// resolution is the least distance along an axis that rounding does not blur.
func (d *Domain) resolution(axis int) float64 {
	return 1e-13 * max(-d.Lo[axis], d.Hi[axis], d.width(axis))
}

// slack is how far rounding to eight digits may carry a point past the boundary.
func (d *Domain) slack(axis int) float64 {
	return min(1e-7*max(-d.Lo[axis], d.Hi[axis]), 1e-3*d.width(axis))
}

// Outside is the index of the first point that is not in the closed domain, or
// −1. Rounding to eight digits is forgiven, and NaN is outside.
func (d *Domain) Outside(x [][]float64) int {
	n := len(x[0])
	const chunk = 1 << 15
	firsts := slices.Repeat([]int{n}, 1+n/chunk)
	par.Ranges(n, chunk, func(_, lo, hi int) {
		for a := range d.Lo {
			if end := lo + d.inRange(a, x[a][lo:hi]); end < hi {
				firsts[lo/chunk], hi = end, end
			}
		}
	})
	n = slices.Min(firsts)
	if d.Inside != nil {
		const batch = 1 << 16
		for lo := 0; lo < n; lo += batch {
			if i := slices.Index(d.Mask(section(x, lo, min(n, lo+batch))), false); i >= 0 {
				return lo + i
			}
		}
	}
	if n == len(x[0]) {
		return -1
	}
	return n
}

// inRange counts the leading values that lie between the bounds of an axis.
func (d *Domain) inRange(axis int, values []float64) int {
	lo, hi := d.Lo[axis]-d.slack(axis), d.Hi[axis]+d.slack(axis)
	for i, v := range values {
		if !(v >= lo && v <= hi) {
			return i
		}
	}
	return len(values)
}

// Mask says which points are in the closed domain, as Outside judges it.
func (d *Domain) Mask(x [][]float64) []bool {
	mask := slices.Repeat([]bool{true}, len(x[0]))
	for a := range d.Lo {
		for i := d.inRange(a, x[a]); i < len(mask); i += 1 + d.inRange(a, x[a][i+1:]) {
			mask[i] = false
		}
	}
	if d.Inside == nil {
		return mask
	}
	var doubtful []int
	for i, omega := range d.omega.Map(x)[0] {
		if mask[i] && !(omega >= 0) {
			doubtful = append(doubtful, i)
		}
	}
	v := d.withGradient.Map(pick(x, doubtful))
	for k, i := range doubtful {
		reach := v[0][k]
		for a := range d.Lo {
			reach += math.Abs(v[1+a][k]) * d.slack(a)
		}
		mask[i] = reach >= 0 && !math.IsInf(reach, 1)
	}
	return mask
}

// interior keeps those points of the box at which ω is positive.
func (d *Domain) interior(x [][]float64) [][]float64 {
	if d.Inside == nil {
		return x
	}
	var kept []int
	for i, omega := range d.omega.Map(x)[0] {
		if omega > 0 {
			kept = append(kept, i)
		}
	}
	return pick(x, kept)
}

// Grid gives about n evenly spaced points of the open domain, and at least
// one: the centres of nearly square cells.
func (d *Domain) Grid(n int) [][]float64 {
	share := d.Volume()
	for a := range d.Lo {
		share /= d.width(a)
	}
	for target := float64(max(n, 1)) / share; ; target *= 2 {
		centres := make([][]float64, d.Dim())
		for a, cells := range d.squareCells(target) {
			for i := range cells {
				centres[a] = append(centres[a], d.Lo[a]+d.width(a)*(float64(i)+0.5)/float64(cells))
			}
		}
		if x := d.interior(tensor(centres)); len(x[0]) > 0 {
			return x
		}
	}
}

// squareCells cuts the box into about n cells. The short axes choose first,
// so that the long ones can make up for their rounding.
func (d *Domain) squareCells(n float64) []int {
	axes := d.box().axes()
	slices.SortStableFunc(axes, func(a, b int) int { return cmp.Compare(d.width(a), d.width(b)) })
	cells := make([]int, d.Dim())
	for k, a := range axes {
		cube := n
		for _, b := range axes[k:] {
			cube *= d.width(a) / d.width(b)
		}
		cells[a] = max(1, int(math.Round(math.Pow(cube, 1/float64(len(axes)-k)))))
		n /= float64(cells[a])
	}
	return cells
}

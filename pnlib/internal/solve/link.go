package solve

import (
	"math"
	"sync"

	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// link is a group of equations on a surface: conditions on a side of one cell, or continuity across a face between two.
type link struct {
	patches []*patch // of the one cell, or of the upper and the lower one
	side    int      // of the domain, or −1
	axis    int      // the nearest to its normal
	extent  box      // whose widths bound the waves along it
	measure float64
	// If the form is affine, the residual is an offset plus each cell's coefficients times its slope.
	once   sync.Once
	slopes [2]*linkSlope
	offset []float64
}

// linkSlope is the derivative of a link's residual in the coefficients (rows) of one of its cells.
type linkSlope struct {
	matrix dense.Matrix
	sizes  []float64 // the root mean square of each term's slope
}

// tieKey tells apart the slopes that one set of nodes has for forms with constant coefficients.
type tieKey struct {
	form   *form
	side   int
	lever  float64
	widths [3]float64 // along the axes that are differentiated
}

func (l *link) form() *form { return l.patches[0].form }

func (l *link) rows() int { return len(l.form().exprs) * l.patches[0].size() }

// affineLink returns a link of an affine form, with its slopes and offset in place.
func (s *system) affineLink(l *link) *link {
	l.once.Do(func() {
		f, space := l.form(), borrow()
		defer space.release()
		for side, p := range l.patches {
			create := func() *linkSlope { return s.newSlope(p, side, nil, inputs{scratch: space}) }
			if !f.uniform {
				l.slopes[side] = create()
				continue
			}
			key := tieKey{form: f, side: side, lever: p.lever}
			for _, t := range f.terms {
				for a, times := range t.Order {
					if times > 0 {
						key.widths[a] = p.cell.inner.width(a)
					}
				}
			}
			l.slopes[side] = p.ties.get(key, create)
		}
		if !f.homogeneous {
			l.offset = make([]float64, l.rows())
			l.addValues(single(l.offset), func(_ int, p *patch) [][]float64 { return s.values(p, dense.Matrix{Rows: 1}, inputs{scratch: space}) })
		}
	})
	return l
}

// addValues turns zeros into the residuals of values at the patches.
func (l *link) addValues(r dense.Matrix, evaluate func(side int, p *patch) [][]float64) {
	n := l.patches[0].size()
	for side, p := range l.patches {
		for e, values := range evaluate(side, p) {
			accumulate(columns(r, e*n, n), float64(1-2*side), dense.Of(r.Rows, n, values))
		}
	}
	for at := 0; at < r.Cols; at += n {
		l.patches[0].weigh(columns(r, at, n), at/n)
	}
}

// newSlope linearises one side of a link at the cell's coefficients c.
func (s *system) newSlope(p *patch, side int, c []float64, in inputs) *linkSlope {
	slopes, weighted := s.slopes(p, c, in), in.scratch.raw(p.size())
	out := &linkSlope{dense.New(p.cell.unknowns, len(p.form.exprs)*p.size()), make([]float64, len(slopes))}
	for i, slope := range slopes {
		vec.Mul(weighted, slope, p.root)
		out.sizes[i] = math.Sqrt(squares(weighted))
	}
	for row := range p.form.exprs {
		own := columns(out.matrix, row*p.size(), p.size())
		s.addGradient(own, p, slopes, row, float64(1-2*side))
		p.weigh(own, row)
	}
	return out
}

// addGradient adds to out, which has a row for each of the cell's coefficients
// and a column for each point, the derivative of one expression times factor.
func (s *system) addGradient(out dense.Matrix, p *patch, slopes [][]float64, row int, factor float64) {
	space := borrow()
	defer space.release()
	for i, t := range p.form.terms {
		if t.row != row || s.input(t.Variable) >= 0 {
			continue
		}
		space.reset()
		at, weights := s.slot(p.cell, t.Variable), space.raw(p.size())
		vec.Scale(weights, factor*p.cell.inner.stretch(t.Order), slopes[i])
		var table dense.Matrix
		if p.form.affine { // the slope is kept, and the table is not needed again
			table = tabulate(p.degree, t.Order, p.xi, space)
		} else {
			table = p.table(t.Order)
		}
		dense.RowProductsAdd(band(out, at.at, at.size), band(table, 0, at.size), single(weights))
	}
}

// weigh turns rows of one expression's values on a link into residuals. Their mean counts for more than the
// rest, because a lack of conservation pollutes the whole domain while other jumps stay local.
func (p *patch) weigh(values dense.Matrix, row int) {
	emphasis := 6.0
	if p.lever > 0 && (p.form.force || p.form.exprs[row].Order() == 3) {
		emphasis *= p.lever
	} else if values.Cols == 1 {
		return
	}
	space := borrow()
	defer space.release()
	scaleColumns(values, p.root)
	means := space.matrix(1, values.Rows)
	dense.DotsAdd(means, single(p.root), values)
	scaleAll(means, emphasis)
	dense.MulAdd(values, dense.Column(means.Data), single(p.root))
}

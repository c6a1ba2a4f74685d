package solve

import (
	"math"
	"sync"

	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// slab is a mesh whose cells are solved together: the whole domain, or one step of a march.
//
// Its residual has for each cell the moments that must vanish, those that are
// only minimised, and the norm of each equation beyond all moments. The links'
// values follow, times the roots of their quadrature weights.
type slab struct {
	*system
	layout
	before *slab  // the previous step
	rows   []span // by cell
	links  []joint
	length int // of the residual
	work   int // the multiplications of one residual, roughly
	volume float64
	// expanded returns the residual (columns) of each function of the expansion.
	expanded func() dense.Matrix
	// fixedPulls serves every solution on the slab, if the system is additive.
	fixedPulls memo[struct{}, []pull]
}

// joint is a link within a slab.
type joint struct {
	*link
	span
	cells   [2]int
	earlier bool // the second cell is in the slab before
}

// newSlab joins cells to one another and to the slab before, if any. It reuses the faces of an old slab, if any.
func (s *system) newSlab(cells []*cell, before, old *slab) *slab {
	m := &slab{system: s, layout: newLayout(cells, s.expansion, func(k *cell) box { return k.box }), before: before,
		rows: make([]span, len(cells)), links: make([]joint, 0, s.dim*len(cells)+2)}
	for i, k := range cells {
		m.rows[i] = span{m.length, s.States * (k.basis + 1)}
		m.length += m.rows[i].size
		m.work += k.unknowns * k.interior.size() * 4
		m.volume += k.volume
	}
	if len(s.expansion) > 0 {
		m.expanded = sync.OnceValue(m.expansionSlopes)
	}
	add := func(l *link, upper, lower int, earlier bool) {
		if l != nil {
			s.setLever(l)
			m.links = append(m.links, joint{l, span{m.length, l.rows()}, [2]int{upper, lower}, earlier})
			m.length += l.rows()
		}
	}
	type pair struct {
		upper, lower *cell
		axis         int
	}
	known := map[pair]*link{}
	if old != nil {
		for _, j := range old.links {
			if len(j.patches) == 2 && !j.form().force {
				known[pair{j.patches[0].cell, j.patches[1].cell, j.axis}] = j.link
			}
		}
	}
	for i, k := range cells {
		for _, l := range k.sides {
			add(l, i, -1, false)
		}
		for _, c := range s.freeCorners {
			if m.tree.nearest([3]float64{c.within[0], c.within[1], k.middle(2)}) == i {
				add(s.forceLink(c.force, k, c.at), i, -1, false)
			}
		}
		for _, pin := range s.pins {
			if m.tree.nearest(pin.at) == i {
				add(s.pinLink(pin, k), i, -1, false)
			}
		}
		for a := range s.dim {
			others, face := m.across(k, a)
			if others == nil {
				continue
			}
			others.tree.touching(face, func(j int) {
				if lower := others.cells[j]; lower.hi[a] == face.hi[a] {
					l := known[pair{k, lower, a}]
					if l == nil {
						l = s.faceAt(k, lower, a)
					}
					if add(l, i, j, others != m); l != nil {
						for _, end := range s.junctions(l, k, lower) {
							add(end, i, j, false)
						}
					}
				}
			})
		}
	}
	return m
}

// across returns the slab that lies beyond a cell's lower face, if any, and where the face is in it.
func (m *slab) across(k *cell, axis int) (*slab, box) {
	face, others := k.box, m
	face.hi[axis] = face.lo[axis]
	switch {
	case m.faces[axis] == nil:
		return nil, face
	case m.marching && axis == m.dim-1:
		others = m.before
	case k.lo[axis] > m.bounds.lo[axis]:
	case m.Periodic[axis]:
		face.lo[axis], face.hi[axis] = m.bounds.hi[axis], m.bounds.hi[axis]
	default:
		others = nil
	}
	return others, face
}

// beside views the coefficients on one side of a joint.
func (m *slab) beside(j *joint, side int, c, before dense.Matrix) dense.Matrix {
	if side == 1 && j.earlier {
		return m.before.local(before, j.cells[1])
	}
	return m.local(c, j.cells[side])
}

// exact is the number of moments of an equation that vanish in a cell.
func (s *system) exact(k *cell, equation int) int {
	return basisSize(s.dim, k.degree-s.orders[equation])
}

// constraints is the number of moments that vanish in a cell.
func (s *system) constraints(k *cell) (n int) {
	for e := range s.States {
		n += s.exact(k, e)
	}
	return n
}

// momentSpans returns where an equation's exact and minimised moments lie among a cell's rows.
func (s *system) momentSpans(k *cell, equation int) (exact, loose span) {
	for e := range equation {
		exact.at += s.exact(k, e)
	}
	exact.size = s.exact(k, equation)
	return exact, span{s.constraints(k) + equation*k.basis - exact.at, k.basis - exact.size}
}

// momentsIn returns zeros in which to sum the moments of one equation, for putMoments to put among some rows of a cell.
func (s *system) momentsIn(rows dense.Matrix, k *cell, space *scratch) dense.Matrix {
	if s.States == 1 {
		return columns(rows, 0, k.basis)
	}
	return space.matrix(rows.Rows, k.basis)
}

func (s *system) putMoments(rows dense.Matrix, k *cell, equation int, moments dense.Matrix) {
	if s.States > 1 {
		exact, loose := s.momentSpans(k, equation)
		dense.Copy(columns(rows, exact.at, exact.size), columns(moments, 0, exact.size))
		dense.Copy(columns(rows, loose.at, loose.size), columns(moments, exact.size, loose.size))
	}
}

// residual takes the coefficients of this slab and of the one before.
func (m *slab) residual(c, before dense.Matrix, in inputs) dense.Matrix {
	return m.assemble(c, before, func(p *patch, c dense.Matrix, s *scratch) [][]float64 { return m.values(p, c, in.using(s)) })
}

// evaluator returns the values of a patch's expressions, given its cell's coefficients.
type evaluator func(*patch, dense.Matrix, *scratch) [][]float64

// assemble is layOut, with the affine links' own residuals.
func (m *slab) assemble(c, before dense.Matrix, evaluate evaluator) dense.Matrix {
	r := m.layOut(c, before, evaluate)
	each(len(m.links), m.work*c.Rows/4, func(i int) {
		j := &m.links[i]
		if !j.form().affine {
			return
		}
		out := columns(r, j.at, j.size)
		for row, offset := 0, m.affineLink(j.link).offset; row < c.Rows && offset != nil; row++ {
			copy(out.Row(row), offset)
		}
		for side := range j.patches {
			dense.MulAdd(out, m.beside(j, side, c, before), j.slopes[side].matrix)
		}
	})
	if m.expanded != nil {
		dense.MulAdd(r, columns(c, m.size-m.series.size(), m.series.size()), m.expanded())
	}
	return r
}

// layOut turns values at each patch into a residual. It leaves zeros for the affine links.
func (m *slab) layOut(c, before dense.Matrix, evaluate evaluator) dense.Matrix {
	r := dense.New(c.Rows, m.length)
	each(len(m.cells), m.work*c.Rows, func(i int) {
		k, out := m.cells[i], columns(r, m.rows[i].at, m.rows[i].size)
		space := borrow()
		defer space.release()
		for e, values := range evaluate(k.interior, m.local(c, i), space) {
			moments := m.momentsIn(out, k, space)
			k.interior.addMoments(moments, dense.Of(c.Rows, k.interior.size(), values))
			m.putMoments(out, k, e, moments)
			if c.Rows == 1 {
				m.setRemainder(out.Row(0), k, e, values)
			}
		}
	})
	space := borrow()
	defer space.release()
	for i := range m.links {
		if j := &m.links[i]; !j.form().affine {
			space.reset()
			j.addValues(columns(r, j.at, j.size), func(side int, p *patch) [][]float64 { return evaluate(p, m.beside(j, side, c, before), space) })
		}
	}
	return r
}

// setRemainder records the norm of an equation's values beyond their moments. It spoils the values.
func (s *system) setRemainder(rows []float64, k *cell, equation int, values []float64) {
	exact, loose := s.momentSpans(k, equation)
	vec.Mul(values, values, k.interior.root)
	total := squares(values)
	rest := total - squares(rows[exact.at:][:exact.size]) - squares(rows[loose.at:][:loose.size])
	rows[s.States*k.basis+equation] = math.Sqrt(max(rest-1e-14*total, 0))
}

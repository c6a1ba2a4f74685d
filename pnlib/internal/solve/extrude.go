package solve

// A march over a shape meets the same cut cells and faces in every slab, stretched
// along time. Their nodes and orthogonal bases are made once.

// section names a cut cell, or a face between two, whatever its time.
type section struct {
	boxes   [2]box
	degrees [2]int // of the two cells, or of the one with its rule's points
	axis    int    // of the face, or −1 for a cell
	first   bool   // it touches the initial time
}

// extrusion is the cell or the face that a section was first made as. Both are nil outside the domain.
type extrusion struct {
	cell *cell
	face *link
}

func (s *system) extrudes() bool { return s.marching && s.dim == 3 && s.Domain.Inside != nil }

// during returns a box with another's extent in time.
func (b box) during(other box) box {
	b.lo[2], b.hi[2] = other.lo[2], other.hi[2]
	return b
}

func (s *system) recall(key section, create func() extrusion) (_ extrusion, known bool) {
	s.mutex.Lock()
	e, known := s.sections[key]
	s.mutex.Unlock()
	if !known {
		e = create()
		s.mutex.Lock()
		s.sections[key] = e
		s.mutex.Unlock()
	}
	return e, known
}

// cellAt is newCell, with the nodes of an earlier slab if there are any.
func (s *system) cellAt(o outline, old *cell) *cell {
	if !s.extrudes() {
		return s.newCell(o, old)
	}
	key := section{[2]box{o.during(box{})}, [2]int{o.degree, s.clipPoints(o.box, o.degree+2)}, -1, o.lo[2] == s.bounds.lo[2]}
	e, known := s.recall(key, func() extrusion { return extrusion{cell: s.newCell(o, old)} })
	if !known || e.cell == nil {
		return e.cell
	}
	if e.cell.whole && s.knots[2] > 1 { // its rule has joints at the knots
		return s.newCell(o, old)
	}
	k, stretch := new(*e.cell), o.width(2)/e.cell.width(2)
	k.outline, k.inner, k.volume, k.sides = o, k.inner.during(o.box), k.volume*stretch, nil
	k.interior = s.newPatch(s.interior, k, e.cell.interior.nodes, nil)
	for _, from := range e.cell.sides {
		l := &link{patches: []*patch{s.newPatch(s.sides[from.side], k, from.patches[0].nodes, nil)}, side: from.side, axis: from.axis,
			extent: k.inner, measure: from.measure}
		if l.axis != 2 {
			l.measure *= stretch
		}
		k.sides = append(k.sides, l)
	}
	return k
}

// faceAt is newFace, with the nodes of an earlier slab if there are any.
func (s *system) faceAt(upper, lower *cell, axis int) *link {
	if !s.extrudes() || upper.whole && lower.whole || len(s.Interfaces) > 0 {
		return s.newFace(upper, lower, axis)
	}
	key := section{boxes: [2]box{upper.inner.during(box{}), lower.inner.during(box{})}, degrees: [2]int{upper.degree, lower.degree}, axis: axis}
	e, known := s.recall(key, func() extrusion { return extrusion{face: s.newFace(upper, lower, axis)} })
	if !known || e.face == nil {
		return e.face
	}
	l := &link{side: -1, axis: axis, extent: e.face.extent, measure: e.face.measure}
	if axis != 2 {
		l.extent, l.measure = l.extent.during(upper.box), l.measure*upper.width(2)/l.extent.width(2)
	}
	for side, k := range []*cell{upper, lower} {
		l.patches = append(l.patches, s.newPatch(s.faces[axis], k, e.face.patches[side].nodes, nil))
	}
	return l
}

package space

// Resolution returns, for each axis, the number of cells on which a function of
// the space is a polynomial, and its degree. For a Basis they are nil and 0.
func (f *field) Resolution() (cells []int, degree int) {
	for _, a := range f.space.axes {
		cells, degree = append(cells, a.cells), a.p-1
	}
	return cells, degree
}

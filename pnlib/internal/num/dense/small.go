package dense

// The small kernels are serial, and neither pack nor allocate. Their result must
// not overlap an operand. Each checks that its operands hold the entries it will
// use, since the kernels beneath it do not.

// effect is what a kernel does with its result: the factor by which it adds it
// to the destination, or 0 to replace the destination.
type effect float64

const (
	overwrite effect = 0
	add       effect = 1
	subtract  effect = -1
)

// Mul sets c = a·b.
func Mul(c, a, b Matrix) { product(&c, &a, &b, false, overwrite) }

// MulAdd adds a·b to c.
func MulAdd(c, a, b Matrix) { product(&c, &a, &b, false, add) }

// MulT sets c = aᵀ·b.
func MulT(c, a, b Matrix) { product(&c, &a, &b, true, overwrite) }

// MulTAdd adds aᵀ·b to c.
func MulTAdd(c, a, b Matrix) { product(&c, &a, &b, true, add) }

// MulTSquaresAdd adds to out the squared norm of each column of c + aᵀ·b. It spoils c. No operand may be empty.
func MulTSquaresAdd(out []float64, c, a, b Matrix) {
	c.mustHold(c.Rows, c.Cols)
	b.mustHold(b.Rows, c.Cols)
	a.mustHold(b.Rows, c.Rows)
	mulSquares(out[:c.Cols], &c, &a, &b, 1, a.Stride)
}

// DotsAdd adds a·bᵀ to c.
func DotsAdd(c, a, b Matrix) { dotProducts(&c, &a, &b, c.Cols, add) }

// DotsLowerAdd adds a·bᵀ to the lower triangle of c, and spoils a few entries
// above the diagonal. Large operands are packed, in pooled scratch space.
func DotsLowerAdd(c, a, b Matrix) {
	if c.Rows < packedDotsRows {
		dotProducts(&c, &a, &b, 0, add)
		return
	}
	packedProduct(c, operand{Matrix: a}, operand{b.View(0, 0, b.Rows, a.Cols), true}, 0, add)
}

// RowProducts sets row i·b.Rows + j of c to the elementwise product a[i]∘b[j].
func RowProducts(c, a, b Matrix) { pairRows(&c, &a, &b, overwrite) }

// RowProductsAdd adds a[i]∘b[j] to row i·b.Rows + j of c.
func RowProductsAdd(c, a, b Matrix) { pairRows(&c, &a, &b, add) }

// SumProducts sets out = Σ a[i]∘b[i].
func SumProducts(out []float64, a, b Matrix) { sumRows(out, &a, &b, overwrite) }

// SumProductsAdd adds Σ a[i]∘b[i] to out.
func SumProductsAdd(out []float64, a, b Matrix) { sumRows(out, &a, &b, add) }

// Powers sets row k of c to t^k.
func Powers(c Matrix, t []float64) {
	if c.Rows > 0 && c.Cols > 0 {
		c.mustHold(c.Rows, c.Cols)
		powers(&c, t[:c.Cols])
	}
}

func (m *Matrix) mustHold(rows, cols int) {
	if m.Stride < 0 || (rows-1)*m.Stride+cols > cap(m.Data) {
		panic("dense: an operand is too small")
	}
}

func product(c, a, b *Matrix, transposed bool, how effect) {
	if c.Rows <= 0 || c.Cols <= 0 {
		return
	}
	if b.Rows <= 0 {
		if how == overwrite {
			c.Zero()
		}
		return
	}
	c.mustHold(c.Rows, c.Cols)
	b.mustHold(b.Rows, c.Cols)
	if transposed {
		a.mustHold(b.Rows, c.Rows)
		mul(c, a, b, 1, a.Stride, how)
	} else {
		a.mustHold(c.Rows, b.Rows)
		mul(c, a, b, a.Stride, 1, how)
	}
}

func dotProducts(c, a, b *Matrix, lead int, how effect) {
	if c.Rows > 0 && c.Cols > 0 && a.Cols > 0 {
		c.mustHold(c.Rows, c.Cols)
		a.mustHold(c.Rows, a.Cols)
		b.mustHold(c.Cols, a.Cols)
		dots(c, a, b, lead, how)
	}
}

func pairRows(c, a, b *Matrix, how effect) {
	if a.Rows > 0 && b.Rows > 0 && c.Cols > 0 {
		c.mustHold(a.Rows*b.Rows, c.Cols)
		a.mustHold(a.Rows, c.Cols)
		b.mustHold(b.Rows, c.Cols)
		rowProducts(c, a, b, how)
	}
}

func sumRows(out []float64, a, b *Matrix, how effect) {
	if a.Rows > 0 && len(out) > 0 {
		a.mustHold(a.Rows, len(out))
		b.mustHold(a.Rows, len(out))
		sumProducts(out, a, b, how)
	} else if how == overwrite {
		clear(out)
	}
}

// transpose sets t = aᵀ.
func transpose(t, a Matrix) {
	if a.Rows <= 0 || a.Cols <= 0 {
		return
	}
	t.mustHold(a.Cols, a.Rows)
	a.mustHold(a.Rows, a.Cols)
	transposeFours(&t, &a)
	rows, cols := a.Rows&^3, a.Cols&^3
	transposeRange(&t, &a, 0, rows, cols, a.Cols)
	transposeRange(&t, &a, rows, a.Rows, 0, a.Cols)
}

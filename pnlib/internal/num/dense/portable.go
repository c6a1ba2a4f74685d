package dense

import "github.com/pnlab/pnlab/pnlib/internal/num/vec"

// The portable twins of the assembly, which also say what each kernel does.

// mulGo applies A·b to c, where A(i, k) is a.Data[i*down+k*along].
func mulGo(c, a, b *Matrix, down, along int, how effect) {
	tiles{c, strided{a.Data, down, along}, strided{b.Data, 1, b.Stride}, b.Rows, how}.cover(c.Cols)
}

// mulSquaresGo adds to out the squared norm of each column of c + A·b. It may spoil c.
func mulSquaresGo(out []float64, c, a, b *Matrix, down, along int) {
	mulGo(c, a, b, down, along, add)
	sumProductsGo(out, c, c, add)
}

// mulStripGo adds or subtracts a·b, for c of one tile's rows and b a packed strip.
// The assembly also prefetches two rows of a, starting at row ahead.
func mulStripGo(c, a, b *Matrix, _ int, how effect) { mulGo(c, a, b, a.Stride, 1, how) }

// dotsGo adds or subtracts a·bᵀ. Row i of c need only be right up to column i + lead.
func dotsGo(c, a, b *Matrix, lead int, how effect) {
	tiles{c, strided{a.Data, a.Stride, 1}, strided{b.Data, b.Stride, 1}, a.Cols, how}.cover(lead)
}

func rowProductsGo(c, a, b *Matrix, how effect) {
	for i := range a.Rows {
		for j := range b.Rows {
			if row := c.Row(i*b.Rows + j); how == overwrite {
				vec.Mul(row, a.Row(i), b.Row(j))
			} else {
				vec.MulAdd(row, a.Row(i), b.Row(j), row)
			}
		}
	}
}

func sumProductsGo(out []float64, a, b *Matrix, how effect) {
	if how == overwrite {
		clear(out)
	}
	for i := range a.Rows {
		vec.MulAdd(out, a.Row(i), b.Row(i), out)
	}
}

func powersGo(c *Matrix, t []float64) {
	vec.Fill(c.Row(0), 1)
	for k := 1; k < c.Rows; k++ {
		vec.Mul(c.Row(k), c.Row(k-1), t)
	}
}

// substituteGo solves t·x = b in place, taking row i of b to start at b.Data[first+i*step].
func substituteGo(t *triangle, b *Matrix, first, step int) {
	for i := range b.Rows {
		row := b.Data[first+i*step:][:b.Cols]
		for k := range i {
			vec.Axpy(row, -t[i][k], b.Data[first+k*step:], row)
		}
		vec.Scale(row, t[i][i], row)
	}
}

// transposeFoursGo transposes the whole 4×4 blocks of a into t.
func transposeFoursGo(t, a *Matrix) { transposeRange(t, a, 0, a.Rows&^3, 0, a.Cols&^3) }

func transposeRange(t, a *Matrix, top, bottom, left, right int) {
	for i := top; i < bottom && left < right; i++ {
		for j, x := range a.Data[i*a.Stride:][left:right] {
			t.Data[(left+j)*t.Stride+i] = x
		}
	}
}

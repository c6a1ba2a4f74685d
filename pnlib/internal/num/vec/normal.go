package vec

import (
	"math"
	"math/rand/v2"
)

// Normals fills a matrix, whose rows lie stride apart in dst, with standard normals. Each column
// is a stream of xoshiro256+, with a seed from the source that is returned for it, under Box and Muller's transform.
func Normals(dst []float64, rows, cols, stride int, source func(col int) *rand.PCG) {
	const size, width = 512, 128 // a tile stays in the first-level cache
	var (
		state              [4][width]float64
		radii, angles, cos [size]float64
	)
	for left := 0; left < cols; left += width {
		n := min(width, cols-left)
		for j := range n {
			seeds := source(left + j)
			for k := range state {
				state[k][j] = math.Float64frombits(seeds.Uint64())
			}
		}
		for top := 0; top < rows; top += 2 * (size / n) {
			pairs := min(size/n, (rows-top+1)/2)
			for i := range pairs {
				uniform(radii[i*n:][:n], state[0][:], state[1][:], state[2][:], state[3][:])
				uniform(angles[i*n:][:n], state[0][:], state[1][:], state[2][:], state[3][:])
			}
			r, a := radii[:pairs*n], angles[:pairs*n]
			Affine(r, -1, r, 2)
			Log(r, r)
			Scale(r, -2, r)
			Sqrt(r, r)
			Scale(a, 2*math.Pi, a)
			Cos(cos[:len(a)], a)
			Sin(a, a)
			for i := range pairs {
				row := top + 2*i
				if Mul(dst[row*stride+left:][:n], r[i*n:], cos[i*n:]); row+1 < rows {
					Mul(dst[(row+1)*stride+left:][:n], r[i*n:], a[i*n:])
				}
			}
		}
	}
}

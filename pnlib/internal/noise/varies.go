package noise

import (
	"math"

	"gonum.org/v1/gonum/mathext"

	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// Varies returns the p-value against a size of z that differs from place to place. It uses ranks, so heavy tails do
// not pass for such a difference. They are those of contrasts between rows nearby, from which the fit's own error cancels.
// A fit that has spent degrees of freedom shrinks some residuals more than others, so the test then asks for more.
func (p Points) Varies(z []float64, spent float64) float64 {
	const (
		most  = 1 << 13 // rows that show any difference large enough to matter
		group = 5
		depth = 10
	)
	share, stride := spent/float64(len(z)), 1+len(z)/most
	if share >= 0.5 || len(z) < 2*group {
		return 1
	}
	// Rows are put in Morton's order, with the row's number in the low bits.
	keys, spread := make([]uint64, len(z)/stride), make([]uint32, 1<<depth)
	for cell := range spread {
		spread[cell] = spread[cell/2]<<len(p.X) | uint32(cell&1)
	}
	for axis, x := range p.X {
		lo, density := p.Lo[axis], (1<<depth)/(p.Hi[axis]-p.Lo[axis])
		for i := range keys {
			keys[i] |= uint64(spread[max(0, min(int((x[i*stride]-lo)*density), 1<<depth-1))])<<(32+axis) | uint64(i*stride)
		}
	}
	room := make([]uint64, len(keys))
	radixSort(keys, room, 32)
	few, sizes, contrasts, sum := Points{p.Lo, p.Hi, nil}, room[:0], make([]float64, 0, len(keys)), 0.0
	for range p.X {
		few.X = append(few.X, make([]float64, 0, len(keys)))
	}
	for i, key := range keys {
		row, k := int(uint32(key)), float64(i%group)
		if k == 0 {
			sum = 0
		} else { // Helmert's contrasts are independent
			contrasts = append(contrasts, (k*z[row]-sum)/math.Sqrt(k*(k+1)))
			size := float32(math.Abs(contrasts[len(sizes)]))
			sizes = append(sizes, uint64(math.Float32bits(size))<<32|uint64(len(sizes))*scramble&(1<<32-1))
			for axis, x := range p.X {
				few.X[axis] = append(few.X[axis], x[row])
			}
		}
		sum += z[row]
	}
	quiet, scores := quietRun(contrasts), contrasts
	radixSort(sizes, keys, 16)
	for rank := range (len(sizes) + 1) / 2 {
		score := mathext.NormalQuantile((float64(rank) + 0.5) / float64(len(sizes)))
		scores[uint32(sizes[rank])*unscramble], scores[uint32(sizes[len(sizes)-1-rank])*unscramble] = score, -score
	}
	return math.Pow(min(1, 2*quiet, 2*few.pattern(scores, nil, 1, quickRows).P), 1/(1+6*share))
}

// radixSort sorts stably by the bits from low up, which is a multiple of 16. On thousands of keys it takes a fifth of the time of slices.Sort.
func radixSort(keys, room []uint64, low int) {
	for from, to := keys, room[:len(keys)]; low < 64; from, to, low = to, from, low+8 {
		var starts [257]int32
		for _, key := range from {
			starts[1+int(byte(key>>(low&63)))]++
		}
		for digit := range 256 {
			starts[digit+1] += starts[digit]
		}
		for _, key := range from {
			next := &starts[byte(key>>(low&63))]
			to[*next] = key
			*next++
		}
	}
}

// quietRun returns the p-value against a run of values far smaller than the typical one, which ranks understate.
func quietRun(v []float64) float64 {
	const run = 10
	least, scale := math.Inf(1), Spread(v)
	for i := 0; i+run <= len(v); i++ {
		if squares := vec.Dot(v[i:i+run], v[i:i+run]); squares > 0 && squares < least { // equal readings are rounded, not precise
			least = squares
		}
	}
	if !(least < run*scale*scale) {
		return 1
	}
	// The scale is itself uncertain, and heavy tails go with a narrow middle.
	return float64(len(v)) * mathext.GammaIncReg(run/2, least/scale/scale)
}

// These are inverses modulo 2³². They break ties, as between rounded readings, without regard to place.
const scramble, unscramble = 2654435761, 244002641

package regression

import (
	"math"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// spectrum is the prior's standard deviation by level, in units of σ. It is level up to each axis's
// corner, and falls by 2^−smoothness with each level beyond. With all corners at 0 it is the series prior.
type spectrum struct {
	corners    [3]int
	amplitude  float64 // its log to base 2
	smoothness float64
}

// beyond returns how many levels a function lies past the corners.
func (s spectrum) beyond(levels [3]int) int {
	return max(0, levels[0]-s.corners[0], levels[1]-s.corners[1], levels[2]-s.corners[2])
}

// octaves returns the log to base 2 of a function's standard deviation.
func (s spectrum) octaves(levels [3]int) float64 {
	return s.amplitude - s.smoothness*float64(s.beyond(levels))
}

// node is a spectrum with its log posterior density and the σ² to expect under it.
type node struct {
	spectrum
	logDensity, variance float64
}

// The lattice of spectra, in octaves.
const (
	latticeStep   = 0.25
	maxSmoothness = 6
	// tableReach is how many steps the tables go above and below a block's present standard deviation.
	tableReach = 48
)

// logPrior is the hyperprior's log density. The amplitude is half-Cauchy, on the scale of the values'
// spread, so that weak data never pass for proof of a flat function. The smoothness is normal about
// (d + 1)/2 with standard deviation 2, and each level by which a corner lies above 0 costs a factor e.
func (t *trial) logPrior(s spectrum, variance float64) float64 {
	ratio := math.Exp2(s.amplitude) * math.Sqrt(variance/max(variance*float64(len(t.y))/t.total, t.squares/t.total))
	z := (s.smoothness - float64(len(t.levels)+1)/2) / 2
	return math.Log(ratio/(1+ratio*ratio)) - z*z/2 - float64(slices.Max(s.corners[:]))
}

// block holds, for the functions that share their levels, the changes in log det H and in the
// quadratic form that other standard deviations would bring, were the coefficients independent.
type block struct {
	levels          [3]int
	octaves         float64
	logDet, squares [2*tableReach + 1]float64
}

// blocks tabulates them from each coefficient's cavity: what the data say of it, apart from its own prior.
func (t *trial) blocks() []block {
	var blocks []block
	members := map[[3]int][]int{}
	for i, levels := range t.functions {
		if members[levels] == nil {
			blocks = append(blocks, block{levels: levels, octaves: math.Log2(t.scale[i])})
		}
		members[levels] = append(members[levels], i)
	}
	var ratios [2*tableReach + 1]float64
	for k := range ratios {
		ratios[k] = math.Exp2(2 * latticeStep * float64(k-tableReach))
	}
	for b := range blocks {
		rows := members[blocks[b].levels]
		precision, pull, work := make([]float64, len(rows)), make([]float64, len(rows)), make([]float64, len(rows))
		shares := make([]float64, len(rows))
		for k, i := range rows {
			v := t.variances[i]
			precision[k], pull[k] = max(0, 1/v-1), t.mode[i]*t.mode[i]/(v*v)
		}
		at := func(ratio float64) (logDet, squares float64) {
			vec.Affine(work, ratio, precision, 1)
			vec.Div(shares, pull, work)
			vec.Log(work, work)
			return vec.Sum(work), -ratio * vec.Sum(shares)
		}
		logDet, squares := at(1)
		for k := range blocks[b].logDet {
			l, q := at(ratios[k])
			blocks[b].logDet[k], blocks[b].squares[k] = l-logDet, q-squares
		}
	}
	return blocks
}

// add adds the block's tables, from an entry on, to the sums of consecutive amplitudes.
func (b *block) add(logDets, squares []float64, first int) {
	const last = 2 * tableReach
	if first >= 0 && first+len(logDets) <= last {
		vec.Add(logDets, logDets, b.logDet[first:][:len(logDets)])
		vec.Add(squares, squares, b.squares[first:][:len(squares)])
		return
	}
	for k := range logDets {
		// Past the table the determinant grows at its last rate.
		at := max(0, min(first+k, last))
		logDets[k] += b.logDet[at] + float64(max(0, first+k-last))*(b.logDet[last]-b.logDet[last-1])
		squares[k] += b.squares[at]
	}
}

// lattice returns the posterior of the spectrum, from the cavities. It is exact to first order at the trial's own.
func (t *trial) lattice() (nodes []node) {
	blocks := t.blocks()
	smoothnesses := []float64{t.smoothness}
	corners := [][3]int{{}}
	if math.IsNaN(t.smoothness) {
		smoothnesses = nil
		for s := 0.0; s <= maxSmoothness; s += latticeStep * (1 + math.Floor(s/2)) {
			smoothnesses = append(smoothnesses, s)
		}
		corners = t.corners()
	}
	const reach = tableReach / 2
	var (
		s                spectrum
		logDets, squares [2*reach + 1]float64
	)
	top, ceiling := t.logDensity-10, t.ceiling()
	for _, s.corners = range corners {
		for _, s.smoothness = range smoothnesses {
			s.amplitude = t.spectrum.amplitude
			vec.Fill(logDets[:], t.logDet)
			vec.Fill(squares[:], t.quadratic)
			for b := range blocks {
				blocks[b].add(logDets[:], squares[:], tableReach-reach+int(math.Round((s.octaves(blocks[b].levels)-blocks[b].octaves)/latticeStep)))
			}
			for k, logDet := range logDets {
				if s.amplitude = t.spectrum.amplitude + latticeStep*float64(k-reach); s.amplitude > ceiling {
					break
				}
				// Coefficients that are not independent can together promise more than the whole misfit.
				logEvidence, variance := t.evidence(logDet, max(squares[k], t.quadratic/4))
				if logEvidence > top-7 { // the hyperprior only lowers it
					nodes = append(nodes, node{s, logEvidence + t.logPrior(s, variance), variance})
					top = max(top, nodes[len(nodes)-1].logDensity)
				}
			}
		}
	}
	return slices.DeleteFunc(nodes, func(n node) bool { return !(n.logDensity > top-7) })
}

// distrust revises a lattice that promised too much: its better nodes are no better than the trial. Those that narrow a block
// go. Where few rows inform many coefficients, the others can stand in for any one, so its cavity hides the loss of them all.
func (t *trial) distrust() {
	blocks := slices.Compact(slices.SortedFunc(slices.Values(t.functions), func(a, b [3]int) int { return slices.Compare(a[:], b[:]) }))
	t.nodes = slices.DeleteFunc(t.nodes, func(n node) bool {
		return slices.ContainsFunc(blocks, func(f [3]int) bool { return n.octaves(f) < t.spectrum.octaves(f)-latticeStep/2 })
	})
	t.nodes = append(t.nodes, node{t.spectrum, t.logDensity, t.variance})
	for i, n := range t.nodes {
		t.nodes[i].logDensity, t.nodes[i].variance = min(n.logDensity, t.logDensity), max(n.variance, t.variance)
	}
}

// corners lists those of the series prior, the trial's own, and those one level from them on one axis or on all.
func (t *trial) corners() [][3]int {
	all := [][3]int{{}}
	for _, step := range []int{0, 1, -1} {
		for moved := -1; moved < len(t.levels); moved++ {
			var c [3]int
			for axis, level := range t.levels {
				if c[axis] = t.spectrum.corners[axis]; moved < 0 || moved == axis {
					c[axis] += step
				}
				c[axis] = max(0, min(c[axis], level))
			}
			if !slices.Contains(all, c) {
				all = append(all, c)
			}
		}
	}
	return all
}

// ceiling is the greatest amplitude at which the normal equations keep the prior's part.
func (r *rows) ceiling() float64 { return math.Log2(1e13/r.total) / 2 }

// mixture is the posterior of the spectrum and σ, as weighted nodes.
type mixture struct {
	nodes   []node
	weights []float64
	// logMass is the log of the integral of the density.
	logMass float64
}

func newMixture(nodes []node) mixture {
	m, top := mixture{nodes: nodes, weights: make([]float64, len(nodes))}, best(nodes).logDensity
	for i, n := range nodes {
		m.weights[i] = math.Exp(n.logDensity - top)
	}
	sum := vec.Sum(m.weights)
	vec.Scale(m.weights, 1/sum, m.weights)
	const normaliser = 0.12 // of the hyperprior, over a cell's volume
	m.logMass = top + math.Log(sum*normaliser*latticeStep*latticeStep)
	return m
}

func best(nodes []node) node {
	top := nodes[0]
	for _, n := range nodes {
		if n.logDensity > top.logDensity {
			top = n
		}
	}
	return top
}

func (m mixture) mean(of func(node) float64) (sum float64) {
	for i, n := range m.nodes {
		sum += m.weights[i] * of(n)
	}
	return sum
}

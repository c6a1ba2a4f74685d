package mcmc

import (
	"math"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/infer/diagnostics"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/par"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

const (
	// pilotSteps is the length of each chain before the proposal is first judged.
	pilotSteps = 96
	// warmDraws is the number of draws that each chain discards.
	warmDraws = 16
	// maxThinning is the most proposals for a draw. Past it NUTS is as cheap, and safer.
	maxThinning = 7
)

// walk is independence Metropolis. Its proposals do not depend on the chains'
// states, so blocks of them are made and weighed in parallel.
type walk struct {
	*sampler
	q     mixture
	thin  int
	steps int // made by each chain
	// state has a column for each chain.
	state               dense.Matrix
	weight, phi         [Chains]float64
	logWeights          []float64 // of all proposals but the starts
	accepted, undefined int
	rooms               [][]float64  // for each worker's block
	moved               [Chains]bool // during warm-up
}

// block holds proposals, chain after chain.
type block struct {
	xi           dense.Matrix
	phi, weights []float64
	random       source
}

func (s *sampler) newWalk(q mixture) *walk {
	w := &walk{sampler: s, q: q, state: dense.New(s.Dim(), Chains), rooms: make([][]float64, par.Workers())}
	w.restart(1)
	return w
}

// independence fills in the draws. If judged, it thins them as the weights
// require, and returns false as soon as those show that the proposal will not do.
func (s *sampler) independence(q mixture, judged bool) bool {
	w := s.newWalk(q)
	if w.advance(pilotSteps); judged && !w.nearlyIndependent() && !s.stopped() {
		if len(q) == 1 && s.Draws > Chains*pilotSteps {
			other := s.newWalk(mixture{s.recentre(q[0])})
			if other.advance(pilotSteps); other.accepted > w.accepted {
				w = other
			} else {
				w.steps = 0 // the other has overwritten its draws
			}
		}
		if thin := thinning(w.logWeights); thin > maxThinning {
			return false
		} else if thin > 1 || w.steps == 0 {
			w.restart(thin)
		}
	}
	for w.advance(w.goal() - w.steps); judged && !s.stopped(); w.advance(w.goal()) {
		thin := thinning(w.logWeights)
		if thin > maxThinning || heavyTailed(w.logWeights) {
			return false
		}
		if thin <= 2*w.thin && !slices.Contains(w.moved[:], false) && (w.nearlyIndependent() && s.Draws >= 3*Chains*diagnostics.MinESS || s.mixed()) {
			break
		}
		if thin = max(thin, 2*w.thin); thin > maxThinning {
			return false
		}
		w.restart(thin)
	}
	s.Record = Record{Method: Independence, Acceptance: float64(w.accepted) / float64(max(1, len(w.logWeights))),
		Thinning: w.thin, Undefined: w.undefined, Modes: len(q), Warning: s.Warning}
	if !judged && heavyTailed(w.logWeights) {
		s.Warning = "the posterior has heavier tails than its Laplace approximation, which proposals from that miss"
	}
	if slices.ContainsFunc(s.Result.Potentials, func(phi float64) bool { return math.IsInf(phi, 1) }) {
		s.Warning = "a chain found no point at which the operator is defined"
	}
	return true
}

func (s *sampler) mixed() bool {
	_, short := s.shortfall()
	return !short
}

func (w *walk) nearlyIndependent() bool {
	return 10*w.accepted >= 9*len(w.logWeights) && flat(w.logWeights)
}

func (w *walk) goal() int { return (warmDraws + w.length()) * w.thin }

func (w *walk) restart(thin int) {
	w.thin, w.steps, w.accepted, w.undefined, w.moved = thin, 0, 0, 0, [Chains]bool{}
	w.logWeights = make([]float64, 0, Chains*max(w.goal(), pilotSteps))
	w.plan(w.goal())
}

// blockSteps returns how many steps of each chain make a block: enough to
// share the cost of reading the data, and few enough to stay in cache and to stop promptly.
func (w *walk) blockSteps() int {
	return 16 * max(1, min(8, 4e8/64/w.Likelihood.Len(), max(3, min(1<<20/64, w.Likelihood.Len()/16)/w.Dim())))
}

// advance makes further steps in each chain.
func (w *walk) advance(steps int) {
	if steps <= 0 {
		return
	}
	// An even number of equal blocks keeps two threads level.
	count := 2 * ((steps-1)/(2*w.blockSteps()) + 1)
	size := ((steps-1)/count/4 + 1) * 4
	count = (steps + size - 1) / size
	first, before, blocks := w.reserve(count), w.steps, make([]block, par.Workers())
	par.Ordered(count, func(worker, task int) {
		if !w.stopped() {
			blocks[worker] = w.propose(worker, min(size, steps-task*size), w.stream(first+uint64(task)), before == 0 && task == 0)
		}
	}, func(worker, _ int) {
		if !w.stopped() {
			w.scan(blocks[worker])
		}
	})
}

// propose returns a block. In the opening one, each chain's first column is its dispersed start.
func (w *walk) propose(worker, steps int, r source, opening bool) block {
	b := block{random: r}
	b.xi, b.weights = w.q.draw(&w.rooms[worker], r, Chains*steps, func(j int) float64 {
		if opening && j%steps == 0 {
			return dispersion(w.Dim())
		}
		return 1
	})
	b.phi = w.Problem.Potentials(b.xi)
	for j, phi := range b.phi {
		b.weights[j] = w.q[0].Objective - phi - b.weights[j]
	}
	return b
}

// scan accepts or rejects a block's proposals, and keeps the draws.
func (w *walk) scan(b block) {
	const before = -1 // stands for a column: the state that a chain came with
	steps := b.xi.Cols / Chains
	var (
		kept        [Chains][]int32
		first, last [Chains]int
	)
	for c := range Chains {
		lo, hi := Span(w.Draws, c)
		at := before
		for i := range steps {
			j, step := c*steps+i, w.steps+i
			if step == 0 {
				at, w.weight[c], w.phi[c] = j, b.weights[j], b.phi[j]
				continue
			}
			w.logWeights = append(w.logWeights, b.weights[j])
			if math.IsInf(b.phi[j], 1) {
				w.undefined++
			} else if b.random.accepts(b.weights[j] - w.weight[c]) {
				at, w.weight[c], w.phi[c] = j, b.weights[j], b.phi[j]
				w.moved[c] = w.moved[c] || step < warmDraws*w.thin
				w.accepted++
			}
			if draw := lo + step/w.thin - warmDraws; (step+1)%w.thin == 0 && draw >= lo && draw < hi {
				if kept[c] == nil {
					first[c], kept[c] = draw, make([]int32, 0, steps)
				}
				kept[c], w.Result.Potentials[draw] = append(kept[c], int32(at)), w.phi[c]
			}
		}
		last[c] = at
	}
	par.Ranges(len(w.Scale), 1<<10, func(_, top, bottom int) {
		for i := top; i < bottom; i++ {
			row, state, scale := b.xi.Row(i), w.state.Row(i), w.Scale[i]
			for c, columns := range kept {
				out, at := w.Result.Theta.Row(i)[first[c]:][:len(columns)], state[c]
				vec.Prefetch(w.Result.Theta.Row(min(i+2, bottom-1))[first[c]:][:len(columns)])
				for k, j := range columns {
					if j != before {
						at = row[j]
					}
					out[k] = scale * at
				}
				if last[c] != before {
					state[c] = row[last[c]]
				}
			}
		}
	})
	w.steps += steps
	w.report(steps)
}

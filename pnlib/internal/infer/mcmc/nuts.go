package mcmc

import (
	"math"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/infer/laplace"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

const (
	maxDepth = 10
	// divergent is the rise in energy at which a trajectory has left the true one for good.
	divergent = 1000
)

// phase is a point of a trajectory. Its slices never change. The position z, the momentum and the force are in whitened
// coordinates, in which ξ is centre + R·stretch·z and the kinetic energy is ‖momentum‖²/2. The force is the gradient of Φ − ‖z‖²/2.
type phase struct {
	xi, z, momentum, force []float64
	phi                    float64
}

func (p phase) energy() float64 { return p.phi + vec.Dot(p.momentum, p.momentum)/2 }

// trajectory is one transition of the no-U-turn sampler, in its multinomial
// form (Hoffman and Gelman 2014; Betancourt 2017), with a Hessian, stretched in a few directions, as the mass matrix.
type trajectory struct {
	*sampler
	guide   guide
	centre  []float64
	metric  laplace.Factor
	stretch stretch
	random  source
	energy  float64 // at the start

	leapfrogs           int
	acceptance          float64 // summed over the leapfrog steps
	diverged, undefined bool
}

// tree is a stretch of a trajectory, from near to far in the direction of travel.
type tree struct {
	near, far, chosen phase
	momenta           []float64 // their sum
	logWeight         float64
}

func (t *trajectory) at(xi, z []float64) phase {
	phi, gradient := t.guide(xi)
	force := t.stretch.apply(t.metric.MulRootT(dense.Column(gradient)).Data, false)
	vec.Sub(force, force, z)
	return phase{xi: xi, z: z, force: force, phi: phi}
}

// leapfrog follows the Gaussian's motion, a rotation, exactly. So only Φ's departure from it limits the step, and the dimension does not.
func (t *trajectory) leapfrog(from phase, step float64) phase {
	sin, cos := math.Sincos(step)
	z, momentum := make([]float64, len(from.z)), make([]float64, len(from.z))
	vec.Axpy(momentum, -step/2, from.force, from.momentum)
	vec.Scale(z, cos, from.z)
	vec.Axpy(z, sin, momentum, z)
	vec.Scale(momentum, cos, momentum)
	vec.Axpy(momentum, -sin, from.z, momentum)
	xi := t.metric.MulRoot(dense.Column(t.stretch.apply(slices.Clone(z), false))).Data
	vec.Add(xi, xi, t.centre)
	to := t.at(xi, z)
	vec.Axpy(momentum, -step/2, to.force, momentum)
	to.momentum = momentum
	return to
}

// transition returns the next point after one whose force is in the trajectory's metric.
func (t *trajectory) transition(from phase, step float64) phase {
	from.momentum = t.random.normals(t.metric.Rank(), 1).Data
	if len(from.momentum) > len(from.xi) { // the part that moves nothing has no place in the energy
		from.momentum = t.metric.MulRootT(t.metric.Apply(t.metric.MulRoot(dense.Column(from.momentum)))).Data
	}
	t.energy = from.energy()
	whole := tree{from, from, from, from.momentum, 0}
	for depth, ok := 0, true; ok && depth < maxDepth; depth++ {
		if t.random.Float64() < 0.5 {
			step, whole.near, whole.far = -step, whole.far, whole.near
		}
		var next tree
		if next, ok = t.build(whole.far, step, depth); ok {
			if t.random.accepts(next.logWeight - whole.logWeight) {
				whole.chosen = next.chosen
			}
			ok = whole.join(next)
		}
	}
	return whole.chosen
}

// build makes 2^depth leapfrog steps. It fails if they turn back, diverge, or reach a point where Φ is undefined.
func (t *trajectory) build(from phase, step float64, depth int) (tree, bool) {
	if depth == 0 {
		to := t.leapfrog(from, step)
		rise := to.energy() - t.energy
		if t.leapfrogs++; rise < divergent {
			t.acceptance += min(1, math.Exp(-rise))
			return tree{to, to, to, to.momentum, -rise}, !t.stopped()
		}
		t.undefined = math.IsInf(to.phi, 1)
		t.diverged = !t.undefined
		return tree{}, false
	}
	first, ok := t.build(from, step, depth-1)
	if !ok {
		return first, false
	}
	second, ok := t.build(first.far, step, depth-1)
	if !ok {
		return first, false
	}
	if ok = first.join(second); t.random.accepts(second.logWeight - first.logWeight) {
		first.chosen = second.chosen
	}
	return first, ok
}

// join appends the next stretch, and reports whether the whole has not yet turned
// back. Each part is also tested with one point of the other, or a full circle would pass.
func (a *tree) join(b tree) bool {
	onward := func(p, q phase, sum, more []float64) bool {
		return vec.Dot(p.momentum, sum)+vec.Dot(p.momentum, more) > 0 && vec.Dot(q.momentum, sum)+vec.Dot(q.momentum, more) > 0
	}
	ok := onward(a.near, b.far, a.momenta, b.momenta) &&
		onward(a.near, b.near, a.momenta, b.near.momentum) && onward(a.far, b.far, b.momenta, a.far.momentum)
	sum := make([]float64, len(a.momenta))
	vec.Add(sum, a.momenta, b.momenta)
	a.far, a.momenta = b.far, sum
	a.logWeight = max(a.logWeight, b.logWeight) + math.Log1p(math.Exp(-math.Abs(a.logWeight-b.logWeight)))
	return ok
}

// averager tunes a step towards a target acceptance, by Nesterov's dual averaging.
type averager struct {
	target, anchor       float64
	count, shortfall, at float64
}

func newAverager(step, target float64) averager {
	return averager{target: target, anchor: math.Log(step), at: math.Log(step)}
}

// next takes the last acceptance and returns the step to try.
func (a *averager) next(acceptance float64) float64 {
	a.count++
	a.shortfall += (a.target - acceptance - a.shortfall) / (a.count + 10)
	trial := max(-60, min(0, a.anchor-10*math.Sqrt(a.count)*a.shortfall))
	a.at += (trial - a.at) * math.Pow(a.count, -0.75)
	return math.Exp(trial)
}

func (a *averager) settled() float64 { return math.Exp(a.at) }

// Package smc samples a density that is near the standard normal, without gradients, by sequential Monte Carlo.
// Many walkers move at once, which suits a density that is quickest on a batch of points.
package smc

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// Target returns the log of a density at each column, or −Inf. Its integral is the evidence.
type Target func(points dense.Matrix) []float64

// Population is a set of walkers that are distributed as a target.
type Population struct {
	// LogEvidence estimates the log of the target's integral.
	LogEvidence float64

	undefined int
	// budget is the number of evaluations that are left.
	budget int
	target Target
	// surrogate, unless nil, is a cheap density near the target, for which a walker makes an excursion of so many moves.
	surrogate Target
	excursion int
	random    *rand.Rand
	points    dense.Matrix // a walker to a column
	logs      []float64
	// The moves leave a Student law invariant, with this centre and root of its scale matrix (none for the identity).
	centre []float64
	root   dense.Matrix
	// step is the share of a walker's deviation that a move renews: 1 makes the proposals independent.
	step   float64
	tuning bool
	// forgetting is the fall, in one move, of the log of the greatest correlation with the past.
	forgetting float64
	// far says that the Student law is not near the target. Then bent holds the few axes along which
	// they differ most, and shape is the law of the walkers along those.
	far   bool
	bent  dense.Matrix
	shape mixture
}

// ErrLost says that the target has no density where the walkers start.
var ErrLost = errors.New("the posterior has no mass near its Laplace approximation")

// ErrBudget says that the walkers had not settled when the evaluations ran out.
var ErrBudget = errors.New("sampling the posterior takes too many solves")

// freedom is that of the Student law. Its tails cover a skewed target, but must not spread the radius of many coordinates.
func (p *Population) freedom() float64 { return float64(5 + 2*p.points.Rows) }

// student returns the log density of the standard Student law at a squared radius.
func (p *Population) student(squares float64) float64 {
	nu, n := p.freedom(), float64(p.points.Rows)
	return studentConstant(nu, n) - (nu+n)/2*math.Log1p(squares/nu)
}

// studentConstant is the log density at the centre of the standard Student law in n dimensions.
func studentConstant(nu, n float64) float64 {
	above, _ := math.Lgamma((nu + n) / 2)
	below, _ := math.Lgamma(nu / 2)
	return above - below - n/2*math.Log(nu*math.Pi)
}

func (p *Population) references(points dense.Matrix) []float64 {
	logs := make([]float64, points.Cols)
	dense.SumProducts(logs, points, points)
	for j, squares := range logs {
		logs[j] = p.student(squares)
	}
	return logs
}

// noise returns normal columns, each over the root of a gamma variate with the shape and its own rate.
func (p *Population) noise(shape float64, rate func(j int) float64) dense.Matrix {
	w, factors := dense.New(p.points.Rows, p.points.Cols), make([]float64, p.points.Cols)
	for j := range factors {
		factors[j] = 1 / math.Sqrt(distuv.Gamma{Alpha: shape, Beta: rate(j), Src: p.random}.Rand())
	}
	for i := range w.Rows {
		for j, factor := range factors {
			w.Row(i)[j] = factor * p.random.NormFloat64()
		}
	}
	return w
}

func (p *Population) evaluate(points dense.Matrix) []float64 {
	logs := p.target(points)
	p.budget -= len(logs)
	for j, v := range logs {
		if math.IsNaN(v - v) {
			logs[j] = math.Inf(-1)
			p.undefined++
		}
	}
	return logs
}

// Plan says how to reach a target.
type Plan struct {
	Target Target
	// Surrogate, unless nil, is a much cheaper density. It is used if it proves to be near the target.
	Surrogate Target
	// Cheap says that the target is so quick that moves may be fitted to it even if it looks near the Student law.
	Cheap        bool
	Dim, Walkers int
	// Budget bounds the evaluations of the target.
	Budget int
	Seed   uint64
}

// Temper returns walkers that are distributed as the target.
func Temper(ctx context.Context, plan Plan) (*Population, error) {
	if plan.Surrogate != nil {
		p, err := temper(ctx, Plan{Target: plan.Surrogate, Cheap: true, Dim: plan.Dim, Walkers: plan.Walkers, Budget: 1000 * plan.Walkers, Seed: plan.Seed})
		if err == nil && p.promote(ctx, plan.Target) {
			return p, ctx.Err()
		}
	}
	return temper(ctx, plan)
}

// promote leads walkers from a surrogate to the target, and reports whether the two are near enough for that.
func (p *Population) promote(ctx context.Context, target Target) bool {
	p.surrogate, p.target, p.excursion = p.target, target, int(min(100, math.Ceil(2.5/p.forgetting)))
	gaps, weights := p.logs, make([]float64, len(p.logs))
	p.logs = p.evaluate(p.points)
	vec.Sub(gaps, p.logs, gaps)
	logMean, worth := weigh(weights, gaps, 1)
	if !(worth > float64(len(gaps))/6) {
		return false
	}
	p.LogEvidence, p.budget = p.LogEvidence+logMean, math.MaxInt
	p.resample(weights)
	p.mix(ctx, 1)
	return true
}

// temper leads walkers from a standard Student law to the target, through densities in between.
func temper(ctx context.Context, plan Plan) (*Population, error) {
	walkers := plan.Walkers
	p := &Population{target: plan.Target, budget: plan.Budget, random: rand.New(rand.NewPCG(plan.Seed, 0x736d63)),
		points: dense.New(plan.Dim, walkers), centre: make([]float64, plan.Dim), step: 1, tuning: true}
	p.points = p.noise(p.freedom()/2, func(int) float64 { return p.freedom() / 2 })
	p.logs = p.evaluate(p.points)
	distance := 0.0 // the log of the factor by which direct weighting would lower the walkers' worth
	for power, stage := 0.0, 0; power < 1; stage++ {
		gaps := p.references(p.points)
		vec.Sub(gaps, p.logs, gaps)
		if math.IsInf(slices.Max(gaps), -1) || stage == 60 {
			return nil, ErrLost
		}
		// The power rises as far as keeps half of the walkers' worth.
		rise, weights := 1-power, make([]float64, walkers)
		_, whole := weigh(weights, gaps, 1e-12)
		logMean, worth := weigh(weights, gaps, rise)
		distance = max(distance, math.Log(whole/worth))
		p.far = distance > 1 || plan.Cheap
		for ; worth < whole/2; logMean, worth = weigh(weights, gaps, rise) {
			rise *= 0.8
		}
		if p.LogEvidence += logMean; rise == 1-power {
			power = 1
		} else {
			power += rise
		}
		p.adapt(ctx, p.points, weights, worth)
		p.resample(weights)
		p.follow(ctx, p.points)
		p.mix(ctx, power)
		// The further the target is from the Student law, the longer its tails take to fill,
		// and the more dimensions it has, the longer it takes to find the axes that they lie along.
		if power == 1 && p.far {
			p.fill(ctx, min(16, max(4, int(6*(distance-0.7)))+plan.Dim/4))
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		} else if p.budget < 0 {
			return nil, ErrBudget
		}
	}
	if p.far {
		p.bridge()
	}
	return p, nil
}

// fill fits the moves to the walkers of the last rounds, and mixes, some times over. One round has too few of them in the tails.
func (p *Population) fill(ctx context.Context, rounds int) {
	const remembered = 6
	var past []float64 // a walker after another
	for n := p.points.Rows; rounds > 0; rounds-- {
		past = append(past[max(0, len(past)-(remembered-1)*len(p.points.Data)):], p.points.T().Data...)
		points := dense.Of(len(past)/n, n, past).T()
		p.adapt(ctx, points, ones(points.Cols, 1/float64(points.Cols)).Data, float64(points.Cols+p.points.Cols)/2)
		p.follow(ctx, points)
		p.mix(ctx, 1)
	}
}

// follow fits the shape to walkers.
func (p *Population) follow(ctx context.Context, points dense.Matrix) {
	if p.bent.Cols > 0 {
		p.shape = fitMixture(ctx, dense.Product(p.bent.T(), points), max(1, min(max(6, 32/p.bent.Cols), points.Cols/(25*p.bent.Cols))))
	}
}

// bridge estimates the evidence again, by Meng and Wong's bridge between the walkers and draws
// of the shape, if that spans all axes, or else of the Student law. Unlike the stages' weights, it counts the tails that the walkers found late.
func (p *Population) bridge() {
	logDet := 0.0
	for i := range p.root.Rows {
		logDet += math.Log(p.root.At(i, i))
	}
	draws := p.noise(p.freedom()/2, func(int) float64 { return p.freedom() / 2 })
	ofWalkers, ofDraws := p.references(p.standardise()), p.references(draws)
	if draws = p.restore(draws); p.shape != nil && p.bent.Rows == p.bent.Cols {
		draws, _ = p.jump()
		logDet, ofWalkers, ofDraws = 0, p.shape.logs(dense.Product(p.bent.T(), p.points)), p.shape.logs(dense.Product(p.bent.T(), draws))
	}
	vec.Sub(ofWalkers, p.logs, ofWalkers)
	vec.Sub(ofDraws, p.evaluate(draws), ofDraws)
	for range 30 {
		var above, below float64
		for j := range ofDraws {
			above += 1 / (1 + math.Exp(p.LogEvidence-logDet-ofDraws[j]))
			below += 1 / (1 + math.Exp(ofWalkers[j]+logDet-p.LogEvidence))
		}
		if change := math.Log(above / below); !math.IsNaN(change - change) {
			p.LogEvidence += change
		}
	}
}

// standardise returns the walkers in the coordinates in which the Student law is standard.
func (p *Population) standardise() dense.Matrix {
	standard := centred(dense.New(p.points.Rows, p.points.Cols), p.points, p.centre)
	if p.root.Rows > 0 {
		dense.SolveLower(p.root, standard)
	}
	return standard
}

// restore is the inverse of standardise, and may overwrite its argument.
func (p *Population) restore(points dense.Matrix) dense.Matrix {
	if p.root.Rows > 0 {
		points = dense.Product(p.root, points)
	}
	for i, mean := range p.centre {
		vec.Affine(points.Row(i), 1, points.Row(i), mean)
	}
	return points
}

// mix moves the walkers, and tunes the step, until they have forgotten where they were. It measures how fast that is.
func (p *Population) mix(ctx context.Context, power float64) {
	start, logs := p.points.Clone(), slices.Clone(p.logs)
	chance := math.Sqrt(2 * math.Log(float64(start.Rows+1)) / float64(start.Cols))
	for moves, memory := 1, 1.0; memory > 0.25 && moves <= 60 && p.budget >= 0 && ctx.Err() == nil; moves++ {
		p.move(power)
		memory = stat.Correlation(logs, p.logs, nil)
		for i := range start.Rows {
			memory = max(memory, stat.Correlation(start.Row(i), p.points.Row(i), nil)-chance/2)
		}
		p.forgetting = -math.Log(max(0.05, min(0.99, memory))) / float64(moves)
	}
}

// weigh writes the normalised weights exp(rise·gap), and returns the log of their mean and their effective number.
func weigh(weights, gaps []float64, rise float64) (logMean, worth float64) {
	top := slices.Max(gaps)
	for j, gap := range gaps {
		weights[j] = math.Exp(rise * (gap - top))
	}
	sum := vec.Sum(weights)
	vec.Scale(weights, 1/sum, weights)
	return rise*top + math.Log(sum/float64(len(gaps))), 1 / vec.Dot(weights, weights)
}

// resample is systematic.
func (p *Population) resample(weights []float64) {
	points, logs := dense.New(p.points.Rows, p.points.Cols), make([]float64, len(weights))
	from, sum, start := 0, weights[0], p.random.Float64()
	// Copies of one walker are spread over the population, so that no chain starts from one alone.
	for k, j := range p.random.Perm(len(weights)) {
		for sum < (float64(k)+start)/float64(len(weights)) && from < len(weights)-1 {
			from++
			sum += weights[from]
		}
		logs[j] = p.logs[from]
		copyColumn(points, j, p.points, from)
	}
	p.points, p.logs = points, logs
}

func copyColumn(to dense.Matrix, j int, from dense.Matrix, k int) {
	for i := range to.Rows {
		to.Set(i, j, from.At(i, k))
	}
}

// Draws are walkers' paths, one after another.
type Draws struct {
	Points dense.Matrix
	Logs   []float64
	// Acceptance is the share of the moves that were taken, and Thinning their number from one draw to the next.
	Acceptance float64
	Thinning   int
	// Undefined counts the proposals at which the target had no density.
	Undefined int
}

// Draws continues the walkers, in a copy, as Markov chains with fixed moves, for the target and surrogate that Temper
// had. It thins them so that the draws are worth about so many independent ones, if at most maxThinning moves a draw allow that.
func (p Population) Draws(ctx context.Context, target Target, count, worth, maxThinning int, seed uint64, progress func(done, total int)) (Draws, error) {
	p.target, p.undefined, p.tuning = target, 0, false
	p.points, p.logs, p.random = p.points.Clone(), slices.Clone(p.logs), rand.New(rand.NewPCG(seed, 0x736d64))
	// With the correlation c between draws, they are worth (1 − c)/(1 + c) of their number.
	share := min(0.9, float64(worth)/float64(count))
	d := Draws{Points: dense.New(p.points.Rows, count), Logs: make([]float64, count),
		Thinning: max(1, int(min(float64(maxThinning), math.Ceil(math.Log((1+share)/(1-share))/p.forgetting))))}
	length := (count + p.points.Cols - 1) / p.points.Cols
	for k := range length {
		for range d.Thinning {
			if err := ctx.Err(); err != nil {
				return d, err
			}
			d.Acceptance += p.move(1) / float64(length*d.Thinning)
		}
		for j := 0; j*length+k < count; j++ {
			d.Logs[j*length+k] = p.logs[j]
			copyColumn(d.Points, j*length+k, p.points, j)
		}
		if progress != nil {
			progress(k+1, length)
		}
	}
	d.Undefined = p.undefined
	return d, nil
}

// Coverage fits random problems under the defaults, and reports how often the 95% band holds the truth.
package main

import (
	"flag"
	"fmt"
	"log"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"time"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/pnlab/pnlab/pnlib"
)

// problem is an equation with a truth that meets its conditions.
type problem struct {
	kind, shape string
	eq          pnlib.Equation
	truth       string
	n           int
	ratio       float64 // of the signal to the noise
	given       bool    // σ is stated
	// readings counts those of u, whose noise is this share of its spread.
	readings int
	blur     float64
	tails    float64 // the degrees of freedom of Student's noise, or 0
}

type generator struct{ *rand.Rand }

func (g generator) between(lo, hi float64) float64 { return lo * math.Pow(hi/lo, g.Float64()) }

// waves returns a sum of three products of sines, which vanish at both ends of each axis in space and at t = 0.
func (g generator) waves(axes string, lengths []float64, highest float64, power int) string {
	var terms []string
	for k := range 3 {
		term := fmt.Sprintf("(%g)", g.NormFloat64()/float64(1+k*k))
		for i, axis := range axes {
			frequency := math.Floor(g.between(1, highest+1))
			if axis == 't' {
				frequency = g.between(0.5, 2*highest)
			} else if i > 0 || len(axes) > 1 {
				frequency = math.Floor(g.between(1, 1+highest/float64(1+i)))
			}
			term += fmt.Sprintf("*sin(%g*pi*%c)^%d", frequency/lengths[i], axis, power)
		}
		terms = append(terms, term)
	}
	return strings.Join(terms, " + ")
}

func (g generator) problem() problem {
	p := problem{n: int(g.between(10, 3000)), ratio: g.between(0.3, 100), given: g.IntN(3) == 0}
	size, length, offset := g.between(1e-3, 1e3), g.between(0.01, 100), 0.0
	if g.IntN(3) == 0 {
		offset = size * g.between(1, 1000)
	}
	axes, lengths, power, unit := "x", []float64{length}, 1, math.Pi*math.Pi/length/length
	p.eq = pnlib.Equation{Domain: pnlib.Interval(0, length), Boundary: pnlib.Dirichlet}
	kinds := []string{"line, reaction", "line, near resonance", "line, layer", "line, growth", "line, cubic", "line, beam",
		"rectangle, reaction", "rectangle, near resonance", "rectangle, cubic", "heat"}
	p.kind = kinds[g.IntN(len(kinds))]
	if strings.HasPrefix(p.kind, "rectangle") {
		aspect := g.between(0.05, 20)
		axes, lengths, p.eq.Domain = "xy", []float64{length, length * aspect}, pnlib.Box(0, length, 0, length*aspect)
		unit *= 1 + 1/aspect/aspect
	}
	near := 1 + math.Copysign(g.between(1e-3, 0.1), g.NormFloat64())
	switch p.kind {
	case "line, reaction", "rectangle, reaction":
		p.eq.Operator = fmt.Sprintf("-lap(u) + %g*u", unit*g.between(0.01, 100))
	case "line, near resonance":
		p.eq.Operator = fmt.Sprintf("-u_xx - %g*u", unit*math.Pow(float64(1+g.IntN(6)), 2)*near)
	case "rectangle, near resonance":
		p.eq.Operator = fmt.Sprintf("-lap(u) - %g*u", unit*near)
	case "line, layer":
		p.eq.Operator = fmt.Sprintf("-%g*u_xx + u_x", length*g.between(1e-4, 0.1))
	case "line, growth":
		p.eq.Operator, p.eq.Boundary = fmt.Sprintf("u_x - %g*u", g.between(0.1, 15)/length), pnlib.Sides{"xmin": pnlib.Dirichlet, "xmax": pnlib.Free}
	case "line, cubic", "rectangle, cubic":
		p.eq.Operator, offset = fmt.Sprintf("-lap(u) + %g*u^3", unit*g.between(0.1, 10)/size/size), 0
	case "line, beam":
		p.eq.Operator, p.eq.Boundary, power = "u_xxxx", pnlib.Clamped, 2
	case "heat":
		duration := g.between(0.5, 100) / unit
		axes, lengths, p.eq.Operator, p.eq.Domain = "xt", []float64{length, duration}, "u_t - u_xx", p.eq.Domain.Time(0, duration)
	}
	p.eq.Values = pnlib.Func(fmt.Sprint(offset))
	p.truth = fmt.Sprintf("%g + %g*(%s)", offset, size, g.waves(axes, lengths, g.between(1, 12), power))
	p.blur = g.between(0.01, 0.3)
	return p
}

func draw(seed uint64, wide bool) problem {
	g := generator{rand.New(rand.NewPCG(seed, 1))}
	if wide {
		return g.wideProblem()
	}
	return g.problem()
}

func spread(f pnlib.Function, at [][]float64) float64 {
	return stat.PopStdDev(pnlib.Must(f.Values(at...)), nil)
}

// outcome holds a fit's share of points covered, and its median error in standard deviations.
type outcome struct {
	covered, off, seconds float64
	objected              bool
	err                   error
}

func (p problem) fit(seed uint64) (o outcome) {
	truth := pnlib.Func(p.truth).On(p.eq)
	// The points of a simulation serve as random places.
	at := pnlib.Must(p.eq.Simulate(truth, pnlib.Design{N: 100, Sigma: 1, Seed: ^seed}).Points())
	sigma := spread(p.eq.Apply(truth), at) / p.ratio
	data := p.eq.Simulate(truth, pnlib.Design{N: p.n, Sigma: sigma, Seed: seed})
	var prior pnlib.Prior
	if p.tails > 0 {
		x, random := pnlib.Must(data.Points()), rand.NewPCG(seed, 2)
		y := pnlib.Must(p.eq.Apply(truth).Values(x...))
		for i := range y {
			y[i] += distuv.StudentsT{Sigma: sigma, Nu: p.tails, Src: random}.Rand()
		}
		data, prior.Noise = pnlib.NewData(y, x...).WithSigma(sigma), pnlib.Student(p.tails)
	}
	if p.readings > 0 {
		data = data.Join(p.eq.Simulate(truth, pnlib.Design{N: p.readings, Sigma: spread(truth, at) * p.blur, Seed: seed + 1<<32, Of: "u"}))
	}
	if !p.given {
		data = data.WithoutSigma()
	}
	start, post := time.Now(), p.eq.Posterior(data, prior)
	e, err := post.Estimates(nil, at...)
	if o.seconds, o.err = time.Since(start).Seconds(), err; err != nil {
		return o
	}
	var scores []float64
	for i, v := range pnlib.Must(truth.Values(at...)) {
		if scores = append(scores, math.Abs(v-e.Mean[i])/e.SD[i]); e.Lower[i] <= v && v <= e.Upper[i] {
			o.covered += 0.01
		}
	}
	slices.Sort(scores)
	o.off, o.objected = scores[50], !pnlib.Must(post.CheckResiduals()).OK()
	return o
}

// tally sums the outcomes of one row of the table.
type tally struct{ fits, refused, covered, far, objected, seconds, slow, slowest float64 }

func (t tally) add(o outcome) tally {
	count := func(b bool) float64 { return map[bool]float64{true: 1}[b] }
	return tally{t.fits + 1, t.refused + count(o.err != nil), t.covered + o.covered, t.far + count(o.off > 4),
		t.objected + count(o.objected), t.seconds + o.seconds, t.slow + count(o.seconds > 1), max(t.slowest, o.seconds)}
}

func main() {
	first, count := flag.Uint64("seed", 0, "the first seed"), flag.Uint64("fits", 2000, "the number of problems")
	only, verbose := flag.String("only", "", "a part of the name of the problems to run"), flag.Bool("v", false, "list the problems that are refused, far off or slow")
	readings := flag.Int("readings", 0, "the number of readings of u to add to each problem")
	wide := flag.Bool("wide", false, "draw a few hundred rows on many shapes, of more operators")
	flag.Parse()
	if err := os.Setenv("PNLAB_CACHE", "off"); err != nil {
		log.Fatal(err)
	}
	rows := map[string]tally{}
	for seed := *first; seed < *first+*count; seed++ {
		p := draw(seed, *wide)
		if p.readings += *readings; !strings.Contains(p.kind+", "+p.shape, *only) {
			continue
		}
		o := p.fit(seed)
		size := "N below 30"
		if *wide {
			size = "shape: " + p.shape
		} else if p.n >= 30 {
			size = map[bool]string{false: "N from 30 to 300", true: "N over 300"}[p.n > 300]
		}
		for _, row := range []string{p.kind, size, "All"} {
			rows[row] = rows[row].add(o)
		}
		if *verbose && (o.err != nil || o.off > 3 || o.seconds > 1) {
			fmt.Printf("seed %d: %s on %v, N %d, %d readings, ratio %.2g, σ given %v: %.1f sd off, %.1f s, error %v\n",
				seed, p.eq.Operator, p.eq.Domain, p.n, p.readings, p.ratio, p.given, o.off, o.seconds, o.err)
		}
	}
	fmt.Println("| Problems | Fits | Refused | Coverage, % | Over 4 sd off, % | Check objects, % | Mean time, ms | Over 1 s | Longest, ms |\n|---|---|---|---|---|---|---|---|---|")
	for _, name := range slices.Sorted(maps.Keys(rows)) {
		t := rows[name]
		answered := (t.fits - t.refused) / 100
		fmt.Printf("| %s | %.0f | %.0f | %.1f | %.1f | %.1f | %.0f | %.0f | %.0f |\n", name, t.fits, t.refused, t.covered/answered, t.far/answered, t.objected/answered, 1000*t.seconds/t.fits, t.slow, 1000*t.slowest)
	}
}

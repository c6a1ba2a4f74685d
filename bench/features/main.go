// Features times the library's features at a small size, the usual one and ten times that, each in a new
// process with the cache off. It prints the time and the peak memory; the latter includes what the feature starts from.
//
//	go run ./bench/features [-only REGEX] [-sizes 0,1,2]
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/pnlab/pnlab/pnlib"
)

// problem has, for each size, a number of rows and a level.
type problem struct {
	eq           pnlib.Equation
	truth        string
	sigma        float64
	rows, levels [3]int
}

func operator(text string, d pnlib.Domain) pnlib.Equation {
	return pnlib.Equation{Operator: text, Domain: d, Boundary: pnlib.Dirichlet}
}

var (
	rod   = problem{operator("-(1+x)*u_xx + 2*u_x + sinh(u)", pnlib.Interval(0, 2)), "x*(2-x)*sin(2*x)", 0.4, [3]int{200, 2000, 20000}, [3]int{4, 6, 9}}
	sheet = problem{operator("-lap(u) + u*u_x + exp(u)", pnlib.Box(0, 2, 0, 1)), "x*(2-x)*sin(pi*y)*cos(x+y)", 1, [3]int{500, 10000, 100000}, [3]int{3, 5, 7}}
	block = problem{operator("-lap(u) + u^3", pnlib.UnitCube), "sin(pi*x)*sin(pi*y)*z*(1-z)*exp(z)", 1, [3]int{1000, 10000, 100000}, [3]int{2, 3, 4}}
	oval  = problem{operator("-lap(u) + u^3", pnlib.Ellipse(0, 0, 2, 1)), "(1-x^2/4-y^2)*cos(x+y)", 0.5, sheet.rows, [3]int{3, 4, 6}}
	even  = problem{operator("u_xx^2 + u^2", pnlib.UnitInterval), "x*(1-x)*exp(x)", 0.5, rod.rows, [3]int{3, 5, 8}}
	twin  = problem{even.eq, "x*(1-x)*(2+x)", 0.5, rod.rows, even.levels} // unlike even's, its u_xx never vanishes
	fold  = problem{operator("-0.02*lap(u) - u + u^3", pnlib.UnitSquare), "sin(pi*x)*sin(pi*y)", 0.1, sheet.rows, [3]int{3, 4, 6}}
)

func (p problem) data(size int) pnlib.Data {
	data := p.eq.Simulate(pnlib.Func(p.truth), pnlib.Design{N: p.rows[size], Sigma: p.sigma, Seed: 7})
	pnlib.Must(data.Len())
	return data
}

func (p problem) prior(size int) pnlib.Prior {
	return pnlib.Prior{Space: pnlib.Splines(0, p.levels[size]), Smoothness: float64(len(p.eq.Domain.Axes())+1) / 2, Amplitude: 5}
}

// A feature prepares for a size, and returns what is to be timed.
type feature struct {
	name    string
	prepare func(size int) func() error
}

func fit(name string, p problem) feature {
	return feature{name, func(size int) func() error { return p.eq.Posterior(p.data(size), p.prior(size)).Err }}
}

func ofFit(name string, p problem, do func(pnlib.Posterior) error) feature {
	return feature{name, func(size int) func() error {
		post := p.eq.Posterior(p.data(size), p.prior(size))
		pnlib.Must(post.Summary())
		return func() error { return do(post) }
	}}
}

func ofSample(name string, p problem, do func(pnlib.Sample) error) feature {
	return feature{name, func(size int) func() error {
		sample := p.eq.Posterior(p.data(size), p.prior(size)).Sample(pnlib.Sampler{})
		pnlib.Must(0, sample.Err())
		return func() error { return do(sample) }
	}}
}

func study(name string, kind pnlib.StudyKind, p problem) feature {
	return feature{name, func(size int) func() error {
		return pnlib.Study{Kind: kind, Equation: p.eq, Truth: pnlib.Func(p.truth), Replicates: []int{8, 20, 200}[size], N: []int{250, 1000, 4000}}.Run().Err
	}}
}

func failure[T any](_ T, err error) error { return err }

func features() []feature { return append(statedFeatures(), generalFeatures()...) }

// statedFeatures lists those of the paper's model.
func statedFeatures() []feature {
	sample := func(p pnlib.Posterior) error { return p.Sample(pnlib.Sampler{}).Err() }
	plot := func(path string) func(pnlib.Posterior) error {
		return func(p pnlib.Posterior) error { return p.Plot().Save(path) }
	}
	grid := func(path string) func(pnlib.Posterior) error {
		return func(p pnlib.Posterior) error { return p.SaveGrid(path) }
	}
	reopen := func(p pnlib.Posterior) error {
		pnlib.Must(0, p.Save("fit.npz"))
		return pnlib.OpenPosterior("fit.npz").Err()
	}
	return []feature{
		fit("Fit, 1D", rod), fit("Fit, 2D", sheet), fit("Fit, 3D", block), fit("Fit, ellipse", oval),
		fit("Modes, even operator in 1D", even), fit("Modes, folded operator in 2D", fold),
		{"Fit, 2D, only the amplitude given", func(size int) func() error {
			return sheet.eq.Posterior(sheet.data(size).WithoutSigma(), pnlib.Prior{Amplitude: 5}).Err
		}},
		ofFit("Sample, 1D", rod, sample), ofFit("Sample, 2D", sheet, sample), ofFit("Sample, 3D", block, sample),
		ofFit("Sample, two modes", twin, sample), ofFit("Sample, far from Gaussian", even, sample),
		ofFit("Figure, 1D, SVG", rod, plot("u.svg")), ofFit("Figure, 2D, PNG", sheet, plot("u.png")), ofFit("Figure, ellipse, PDF", oval, plot("u.pdf")),
		ofFit("Figure, 3D, PNG", block, plot("u.png")),
		ofFit("Figure of residuals, 2D", sheet, func(p pnlib.Posterior) error { return p.Residuals().Plot().Save("r.png") }),
		ofSample("Figure of a sample, 2D", sheet, func(s pnlib.Sample) error { return s.Plot().Save("u.png") }),
		ofFit("Simultaneous band, 2D", sheet, func(p pnlib.Posterior) error { return p.SimultaneousBand(0.95).Err() }),
		ofFit("Credible ball, 2D", sheet, func(p pnlib.Posterior) error { return failure(p.Ball(pnlib.H(1), 0.95).Radius()) }),
		ofFit("Law of an integral, 2D", sheet, func(p pnlib.Posterior) error { return p.Law(pnlib.Integral("u^2")).Err() }),
		ofSample("Law of a maximum from draws, 2D", sheet, func(s pnlib.Sample) error { return s.Law(pnlib.Maximum("u")).Err() }),
		ofFit("Ten sensors, 2D", sheet, func(p pnlib.Posterior) error { return failure(p.Propose(pnlib.Sensors{Count: 10}).Gains()) }),
		ofFit("Grid, 2D, CSV", sheet, grid("u.csv")), ofFit("Grid, 3D, VTK", block, grid("u.vtk")),
		ofSample("Grid of a sample, 2D, NPZ", sheet, func(s pnlib.Sample) error { return s.SaveGrid("u.npz") }),
		ofFit("Save and open a fit, 2D", sheet, reopen), ofFit("Save and open a fit, 3D", block, reopen),
		ofSample("Save and open a sample, 2D", sheet, func(s pnlib.Sample) error {
			pnlib.Must(0, s.Save("draws.npz"))
			return pnlib.OpenSample("draws.npz").Err()
		}),
		ofFit("Save and read data, 2D", sheet, func(p pnlib.Posterior) error {
			pnlib.Must(0, p.Data().Save("data.csv"))
			return failure(sheet.eq.ReadData("data.csv").Len())
		}),
		study("Study of contraction, 2D", pnlib.Contraction, sheet), study("Study of coverage, 1D", pnlib.Coverage, rod),
		study("Study of coverage, 2D", pnlib.Coverage, sheet), study("Study of BvM, 1D", pnlib.BvM, rod),
	}
}

const patience = 20 * time.Second

// measure runs one feature at one size in a child, which prints its time.
func measure(program string, number int, size string) (string, error) {
	dir, err := os.MkdirTemp("", "pnlab-features")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	child := exec.CommandContext(ctx, program, "-child", strconv.Itoa(number), "-sizes", size)
	child.Dir, child.Env, child.Stderr = dir, append(os.Environ(), "PNLAB_CACHE=off"), os.Stderr
	seconds, err := child.Output()
	if ctx.Err() != nil {
		return fmt.Sprintf(" over %d | |", patience.Milliseconds()), nil
	} else if err != nil {
		return "", err
	}
	megabytes := child.ProcessState.SysUsage().(*syscall.Rusage).Maxrss / 1000
	if runtime.GOOS == "darwin" { // which counts bytes
		megabytes /= 1000
	}
	return fmt.Sprintf(" %s | %d |", seconds, megabytes), nil
}

func main() {
	only := flag.String("only", "", "a regular expression for the features to time")
	sizes := flag.String("sizes", "0,1,2", "the sizes: 0 is small, 1 usual and 2 ten times that")
	child := flag.Int("child", -1, "time the feature of this number in this process")
	flag.Parse()
	if *child >= 0 {
		run := features()[*child].prepare(pnlib.Must(strconv.Atoi(*sizes)))
		start := time.Now()
		if err := run(); err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%.0f", 1000*time.Since(start).Seconds())
		return
	}
	wanted, program, columns := pnlib.Must(regexp.Compile(*only)), pnlib.Must(os.Executable()), strings.Split(*sizes, ",")
	fmt.Print("| Feature |")
	for _, size := range columns {
		fmt.Printf(" %s, ms | MB |", []string{"Small", "Usual", "Ten times"}[pnlib.Must(strconv.Atoi(size))])
	}
	fmt.Println("\n|---|" + strings.Repeat("---|---|", len(columns)))
	for number, f := range features() {
		if wanted.MatchString(f.name) {
			row := "| " + f.name + " |"
			for _, size := range columns {
				row += pnlib.Must(measure(program, number, size))
			}
			fmt.Println(row)
		}
	}
}

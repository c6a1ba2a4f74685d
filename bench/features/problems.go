package main

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"

	"github.com/pnlab/pnlab/pnlib"
	"github.com/pnlab/pnlab/pnlib/problem"
)

// input is a problem file, and the way to make its data at each of the three sizes.
type input struct {
	// file may hold the word SIZE, for an entry of sizes.
	file  string
	sizes [3]int
	// accuracy is that of a solve at the usual size. Each size asks for ten times that of the last.
	accuracy float64
	// Rows of the operator are taken of the truth. Without one, readings are taken of the solution with the known coefficients.
	truth string
	known map[string]string
	rows  [3]int
	sigma float64
}

const (
	fixed    = "boundary.all = 'dirichlet'\n"
	interval = "domain.box = [[0, 1]]\n"
	square   = "domain.box = [[0, 1], [0, 1]]\n"
	cube     = "domain.box = [[0, 1], [0, 1], [0, 1]]\n"
	ellipse  = "domain = {box = [[-2, 2], [-1, 1]], inside = '1 - x^2/4 - y^2'}\n"
	arrow    = "domain.polygon = [[0, 0], [2, 1], [0, 2], [0.6, 1]]\n"
	cold     = fixed + "domain.time = [0, 1]\nboundary.tmin = 'u = 0'\n"
	pair     = "unknowns = ['u', 'v']\n"
	flow     = "equations = ['-div(exp(m)*grad(u)) = 10']\ncoefficients.m = {}\n" + fixed
)

var few, many, readings = [3]int{200, 2000, 20000}, [3]int{500, 10000, 100000}, [3]int{15, 60, 600}

func noisy(operator, domain, truth string, sigma float64, rows [3]int) input {
	return input{file: fmt.Sprintf("operator = %q\n%s%s", operator, domain, fixed), truth: truth, sigma: sigma, rows: rows}
}

// Rows of L[u], under the default prior.
var (
	rod   = noisy("-(1+x)*u_xx + 2*u_x + sinh(u)", "domain.box = [[0, 2]]\n", "x*(2-x)*sin(2*x)", 0.4, few)
	sheet = noisy("-lap(u) + u*u_x + exp(u)", "domain.box = [[0, 2], [0, 1]]\n", "x*(2-x)*sin(pi*y)*cos(x+y)", 1, many)
	block = noisy("-lap(u) + u^3", cube, "sin(pi*x)*sin(pi*y)*z*(1-z)*exp(z)", 1, [3]int{1000, 10000, 100000})
	oval  = noisy("-lap(u) + u^3", ellipse, "(1-x^2/4-y^2)*cos(x+y)", 0.5, many)
	fold  = noisy("-0.02*lap(u) - u + u^3", square, "sin(pi*x)*sin(pi*y)", 0.1, many)
	even  = noisy("u_xx^2 + u^2", interval, "x*(1-x)*exp(x)", 0.5, few)
	twin  = noisy("u_xx^2 + u^2", interval, "x*(1-x)*(2+x)", 0.5, few) // unlike even's, its u_xx never vanishes
)

// with adds keys to the file.
func (in input) with(keys string, sizes ...int) input {
	in.file += keys + "\n"
	copy(in.sizes[:], sizes)
	return in
}

// stated adds the paper's prior, with a level for each size.
func (in input) stated(smoothness float64, levels ...int) input {
	return in.with(fmt.Sprintf("sigma = %g\nspace.level = SIZE\nprior = {amplitude = 5, smoothness = %g}", in.sigma, smoothness), levels...)
}

// study adds a study, with a number of replicates for each size.
func (in input) study(keys string, replicates ...int) input {
	if in.truth != "" {
		keys += fmt.Sprintf("\ntruth = %q", in.truth)
	}
	in.rows = [3]int{}
	return in.with(fmt.Sprintf("sigma = %g\n[study]\nreplicates = SIZE\n%s", in.sigma, keys), replicates...)
}

func exact(accuracy float64, keys string, equations ...string) input {
	return input{file: fmt.Sprintf("equations = ['%s']\n%s\n", strings.Join(equations, "', '"), keys), accuracy: accuracy}
}

// Equations that hold exactly.
var (
	shock      = exact(1e-6, interval+"boundary = {xmin = 'u = -1', xmax = 'u = 1.3'}", "0.001*u_xx + u*u_x = u")
	buckling   = exact(1e-6, interval+fixed, "u_xx + 25*sin(u) = 0")
	stiff      = exact(1e-4, pair+"domain.time = [0, 300]\nboundary.tmin = ['u = 2', 'v = 0']", "u_t = v", "v_t = 100*(1 - u^2)*v - u")
	poisson    = exact(1e-5, arrow+fixed, "-lap(u) = 10")
	advection  = exact(1e-5, arrow+fixed, "-lap(u) + 3*u_x = 10")
	elasticity = exact(1e-6, pair+ellipse+fixed, "lap(u) + dx(u_x + v_y) = sin(3*y)", "lap(v) + dy(u_x + v_y) = exp(x)")
	burgers    = exact(1e-4, "domain = {box = [[0, 2]], time = [0, 1]}\nboundary.tmin = 'u = sin(pi*x)'\n"+fixed, "u_t + u*u_x = 0.01*u_xx")
	heat       = exact(1e-3, square+cold, "u_t = 0.1*lap(u) + 1")
	solid      = exact(1e-3, cube+fixed, "-lap(u) + u^3 = 10*exp(x*y - z)")
)

// Inverse problems.
var (
	pendulum = input{file: "equations = ['u_tt + b*u_t + k*sin(u) = 0']\nparameters = {b = 'lognormal(-2, 1)', k = 'lognormal(0, 1)'}\n" +
		"domain.time = [0, 20]\nboundary.tmin = ['u = 1', 'u_t = 0']\n", known: map[string]string{"b": "0.1", "k": "2"}, rows: readings, sigma: 0.1}
	diffusivity = input{file: "equations = ['u_t = k*u_xx + 1']\nparameters.k = 'lognormal(-1, 1)'\n" + interval + cold,
		known: map[string]string{"k": "0.2"}, rows: readings, sigma: 0.02}
	wire    = input{file: flow + interval, known: map[string]string{"m": "sin(5*x)/2"}, rows: readings, sigma: 0.02}
	aquifer = input{file: flow + square, known: map[string]string{"m": "sin(4*x + 2*y)/2"}, rows: readings, sigma: 0.02}
)

func (in input) isStudy() bool { return strings.Contains(in.file, "[study]") }

func (in input) goal(size int) float64 { return in.accuracy * math.Pow(10, float64(1-size)) }

// write makes problem.toml, and whichever of points.csv and data.csv it needs.
func (in input) write(dir string, size int) error {
	path := filepath.Join(dir, "problem.toml")
	if err := os.WriteFile(path, []byte(strings.ReplaceAll(in.file, "SIZE", fmt.Sprint(in.sizes[size]))), 0o600); err != nil || in.isStudy() {
		return err
	}
	p, err := problem.Read(path)
	if err != nil {
		return err
	}
	eq := p.Equation
	points := strings.Join(eq.Domain.Axes(), ",") + "\n"
	grid, err := eq.Domain.Grid(5)
	for i := 0; err == nil && i < len(grid[0]); i++ {
		var row []string
		for _, axis := range grid {
			row = append(row, fmt.Sprint(axis[i]))
		}
		points += strings.Join(row, ",") + "\n"
	}
	if err = errors.Join(err, os.WriteFile(filepath.Join(dir, "points.csv"), []byte(points), 0o600)); err != nil || in.accuracy > 0 {
		return err
	}
	truth, design := pnlib.Func(in.truth), pnlib.Design{N: in.rows[size], Sigma: in.sigma, Seed: 7}
	if in.known != nil {
		known := eq
		known.Unknown, known.Coefficients = nil, pnlib.Coefficients{}
		for name, text := range in.known {
			known.Coefficients[name] = pnlib.Func(text)
		}
		truth, design.Of = known.Solution(pnlib.Goal{Accuracy: in.sigma / 30}).MAP(), "u"
	}
	data := eq.Simulate(truth, design)
	if in.known == nil {
		data = data.WithoutSigma()
	}
	return data.Save(filepath.Join(dir, "data.csv"))
}

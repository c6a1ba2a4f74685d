package solve

import (
	"testing"
	"time"

	"github.com/pnlab/pnlab/pnlib/internal/domain"
)

var (
	unit      = line(0, 1)
	square    = rectangle(0, 1, 0, 1)
	centred   = rectangle(-1, 1, -1, 1)
	cube      = domain.Shape{Lo: []float64{-1, -1, -1}, Hi: []float64{1, 1, 1}}
	lShape    = domain.Shape{Polygon: [][2]float64{{0, 0}, {0, 1}, {-1, 1}, {-1, -1}, {1, -1}, {1, 0}}}
	dirichlet = sides{"all": "u = 0"}
	given     = sides{"all": "u = exact", "tmin": "u = exact"}
)

// known lists problems whose solutions are known.
func known(t testing.TB) []statement {
	disc, ellipse := within2(t, centred, "1 - x^2 - y^2"), within2(t, rectangle(-2, 2, -1, 1), "1 - x^2/4 - y^2")
	holed := centred
	holed.Holes = []domain.Hole{{Centre: [2]float64{0.2, 0.1}, Radius: 0.3}}
	const kovasznay = "1 - exp(-0.963740544195767*x)*cos(2*pi*y);-0.481870272097884*exp(-0.963740544195767*x)*sin(2*pi*y)/pi;1/2 - exp(-1.92748108839153*x)/2"
	return []statement{
		{name: "poisson", equations: "-u_xx = exact", shape: unit, sides: given, exact: "sin(7*x)*exp(x)", accuracy: 1e-9},
		{name: "algebraic", equations: "u + u^3 = exact", shape: unit, exact: "tanh(30*x - 9)", accuracy: 1e-8},
		{name: "cantilever", equations: "u_xxxx = -1", shape: unit, sides: sides{"xmin": "u = 0;u_x = 0", "xmax": "u_xx = 0;u_xxx = 0"},
			exact: "-x^2*(6 - 4*x + x^2)/24", accuracy: 1e-9},
		{name: "beam-layer", equations: "1e-8*u_xxxx - u_xx = exact", shape: unit, sides: sides{"all": "u = exact;u_n = exact"},
			exact: "1e-4*exp(-1e4*x) + sin(3*x)", accuracy: 1e-8},
		{name: "layer", equations: "-1e-5*u_xx + u_x = 1", shape: unit, sides: dirichlet, exact: "x - exp((x - 1)*1e5)", accuracy: 1e-7},
		{name: "reaction-layer", equations: "1e-8*u_xx = u", shape: unit, sides: given, exact: "exp(-1e4*x) + exp(1e4*(x - 1))", accuracy: 1e-7},
		{name: "turning-point", equations: "1e-6*u_xx + x*u_x = 0", shape: line(-1, 1), sides: given, exact: "erf(x/sqrt(2e-6))", accuracy: 1e-7},
		{name: "shock", equations: "1e-4*u_xx + u*u_x - u = exact", shape: unit, sides: given, exact: "tanh((x - 0.4)/2e-4) + x - 0.4", accuracy: 1e-6},
		{name: "corner-layer", equations: "1e-4*u_xx + u_x^2 = 1", shape: unit, sides: given,
			exact: "1 + abs(x - 0.745) + 1e-4*log((1 + exp(-2e4*abs(x - 0.745)))/2)", accuracy: 1e-7},
		{name: "waves", equations: "u_xx + 200^2*u = 0", shape: unit, sides: given, exact: "cos(200*x)", accuracy: 1e-7},
		{name: "root", equations: "u_xx = exact", shape: unit, sides: dirichlet, exact: "x^1.5 - x", accuracy: 1e-7},
		{name: "spike", equations: "u_xx = exact", shape: unit, sides: given, exact: "exp(-((x - 0.317)/5e-4)^2)", accuracy: 1e-7},
		{name: "pulse", equations: "u_t + u = exact", time: []float64{0, 100}, sides: given, exact: "exp(-((t - 31.7)/0.1)^2)", accuracy: 1e-7},
		{name: "units", equations: "-3e9*u_xx + 1e12*u^4 = exact", shape: line(0, 1e-5), sides: given, exact: "300 + 20*sin(4e5*x)", accuracy: 1e-6},
		{name: "radiation", equations: "u_xx = exact", shape: unit, sides: sides{"xmin": "u = exact", "xmax": "u_n + u^4 = exact"}, exact: "2 + cos(3*x)", accuracy: 1e-8},
		{name: "growth", equations: "u_x = 20*u", shape: unit, sides: sides{"xmin": "u = exact"}, exact: "exp(20*x - 20)", accuracy: 1e-8},
		{name: "logistic", equations: "u_t = u*(1 - u)", time: []float64{0, 60}, sides: given, exact: "1/(1 + 1e12*exp(-t))", accuracy: 1e-7},
		{name: "root-growth", equations: "u_t = sqrt(u)", time: []float64{0, 6}, sides: given, exact: "(2 + t/2)^2", accuracy: 1e-8},
		{name: "stiff", equations: "u_t + 1e7*(u - cos(t)) = -sin(t)", time: []float64{0, 10}, sides: given, exact: "cos(t) + exp(-1e7*t)", accuracy: 1e-7},
		{name: "orbit", states: "u;v", equations: "u_tt = -u/(u^2 + v^2)^1.5;v_tt = -v/(u^2 + v^2)^1.5", time: []float64{0, 100},
			sides: sides{"tmin": "u = 1;v = 0;u_t = 0;v_t = 1"}, exact: "cos(t);sin(t)", accuracy: 1e-7},
		{name: "square", equations: "-lap(u) + u^3 = exact", shape: square, sides: dirichlet, exact: "sin(pi*x)*sin(2*pi*y)*exp(x)", accuracy: 1e-6},
		{name: "ellipse", equations: "-lap(u) + u^3 = exact", shape: ellipse, sides: dirichlet, exact: "(1 - x^2/4 - y^2)*exp(x/2)*cos(2*y + x)", accuracy: 1e-6},
		{name: "robin", equations: "-lap(u) + u^3 = exact", shape: ellipse, sides: sides{"all": "u_n + u = exact"}, exact: "exp(x/2)*cos(2*y + x)", accuracy: 1e-6},
		{name: "chen", equations: "-lap(u) + u^3 = exact", shape: square, sides: dirichlet, exact: "sin(pi*x)*sin(pi*y) + 4*sin(4*pi*x)*sin(4*pi*y)", accuracy: 1e-6},
		{name: "l-shape", equations: "lap(u) = 0", shape: lShape, sides: given,
			exact: "(x^2 + y^2)^(1/3)*sin(2/3*(atan2(x - y, -x - y) + 3*pi/4))", accuracy: 1e-5},
		{name: "hole", equations: "lap(u) = 0", shape: holed, sides: sides{"all": "u = exact", "hole1": "u_n = 0"},
			exact: "(x - 0.2)*(1 + 0.09/((x - 0.2)^2 + (y - 0.1)^2))", accuracy: 1e-6},
		{name: "hot-side", equations: "lap(u) = 0", shape: square, sides: given, exact: "atan2(y, x)", accuracy: 1e-5},
		{name: "strip", equations: "-lap(u) = exact", shape: rectangle(0, 100, 0, 1), sides: given, exact: "sin(pi*y)*(exp(-pi*x) + cos(x/9))", accuracy: 1e-6},
		{name: "convection", equations: "-1e-4*lap(u) + u_x + u_y = exact", shape: square, sides: dirichlet,
			exact: "(x - exp((x - 1)*1e4))*(y - exp((y - 1)*1e4))", accuracy: 1e-5},
		{name: "front", equations: "-lap(u) = exact", shape: square, sides: given, exact: "atan(40*(sqrt((x + 0.05)^2 + (y + 0.05)^2) - 0.7))", accuracy: 1e-4},
		{name: "inclusion", equations: "-div(exp(12*exp(-((x - 0.4)^2 + (y - 0.55)^2)/0.03))*grad(u)) = exact", shape: square, sides: given,
			exact: "sin(3*x + y)*exp(-12*exp(-((x - 0.4)^2 + (y - 0.55)^2)/0.03))", accuracy: 1e-2},
		{name: "helmholtz", equations: "lap(u) + 900*u = 0", shape: square, sides: given, exact: "sin(18*x + 24*y)", accuracy: 1e-5},
		{name: "plate", equations: "lap(lap(u)) = exact", shape: ellipse, sides: sides{"all": "u = exact;u_n = exact"}, exact: "sin(2*x + y)/(3 + x)", accuracy: 1e-6},
		{name: "monge-ampere", equations: "u_xx*u_yy - u_xy^2 = exact", shape: disc, sides: given, exact: "exp((x^2 + y^2)/2) + x/3", accuracy: 1e-6},
		{name: "eikonal", equations: "u_x^2 + u_y^2 - 0.05*lap(u) = exact", shape: square, sides: given,
			exact: "0.5 - 0.05*log(cosh(20*x - 10) + cosh(20*y - 10))", accuracy: 1e-5},
		{name: "kovasznay", states: "u;v;p", equations: "u*u_x + v*u_y + p_x = lap(u)/40;u*v_x + v*v_y + p_y = lap(v)/40;u_x + v_y = 0",
			shape: rectangle(-0.5, 1, -0.5, 1.5), sides: sides{"all": "u = exact;v = exact", "xmax": "u = exact;v = exact;p = exact"}, exact: kovasznay, accuracy: 1e-6},
		{name: "cold-rod", equations: "u_t = u_xx", shape: unit, time: []float64{0, 0.5}, sides: sides{"all": "u = exact", "xmin": "u = 80", "tmin": "u = 0"},
			exact: "80*erfc(x/2/sqrt(t))", accuracy: 1e-2},
		{name: "string", equations: "u_tt = 4*u_xx", shape: unit, time: []float64{0, 3}, sides: sides{"all": "u = 0", "tmin": "u = exact;u_t = exact"},
			exact: "sin(pi*x)*cos(2*pi*t) + sin(3*pi*x)*sin(6*pi*t)/6/pi", accuracy: 1e-6},
		{name: "vibrating-beam", equations: "u_tt + u_xxxx = 0", shape: unit, time: []float64{0, 1},
			sides: sides{"all": "u = 0;u_xx = 0", "tmin": "u = exact;u_t = 0"}, exact: "sin(pi*x)*cos(pi^2*t)", accuracy: 1e-6},
		{name: "transport", equations: "u_t + u_x = 0", shape: unit, time: []float64{0, 3}, sides: sides{"all": "periodic", "tmin": "u = exact"},
			exact: "exp(2*sin(2*pi*(x - t)))", accuracy: 1e-5},
		{name: "burgers", equations: "u_t + u*u_x = 0.005*u_xx", shape: line(-1, 1), time: []float64{0, 1}, sides: given,
			exact: "0.5 - 0.5*tanh((x - t/2)/0.02)", accuracy: 1e-4},
		{name: "soliton", equations: "u_t + 6*u*u_x + u_xxx = 0", shape: line(-10, 10), time: []float64{0, 1},
			sides: sides{"xmin": "u = exact", "xmax": "u = exact;u_x = exact", "tmin": "u = exact"}, exact: "2/cosh(x - 4*t)^2", accuracy: 1e-4},
		{name: "cube", equations: "-lap(u) + u^3 = exact", shape: cube, sides: given, exact: "sin(2*x + y)*cos(3*z)/(2 + y)", accuracy: 1e-4},
		{name: "ball", equations: "-lap(u) = exact", shape: within2(t, cube, "1 - x^2 - y^2 - z^2"), sides: given, exact: "exp(x)*sin(3*y + z)", accuracy: 1e-4},
		{name: "heated-disc", equations: "u_t - 0.1*lap(u) = exact", shape: disc, time: []float64{0, 2}, sides: given, exact: "sin(2*x + y - 3*t)", accuracy: 1e-4},
	}
}

func TestKnownSolutions(t *testing.T) {
	for _, c := range known(t) {
		t.Run(c.name, func(t *testing.T) {
			p, _, exact := c.problem(t)
			if testing.Short() && p.Domain.Dim() > 1 && c.name != "ellipse" && c.name != "string" {
				t.Skip("slow")
			}
			start := time.Now()
			s := must(Solve(t.Context(), p, nil, Options{Accuracy: c.accuracy, First: true}))(t)[0]
			took, got := time.Since(start), measure(t, p, s, exact, c.accuracy)
			cells, size, degree := s.Size()
			t.Logf("%s: %v, %d cells, %d coefficients, degree %d; error %.2g of the goal, covered %.2f, bar %.1f times the error",
				c.name, took.Round(10*time.Microsecond), cells, size, degree, got.rms/c.accuracy, got.covered, got.ratio)
			if !(got.rms <= 2*c.accuracy && got.covered >= 0.9 && got.ratio <= 10) {
				t.Errorf("%+v", got)
			}
		})
	}
}

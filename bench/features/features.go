package main

import (
	"fmt"
	"strings"
)

// An action is one request, as Go and as flags.
type action struct {
	// show lists Go expressions in post, sample and the points at, or else in study.
	show string
	// figure names the file for the last of them, which a cell displays instead.
	figure string
	// flags is "-" if the command cannot do this.
	flags string
}

type feature struct {
	name string
	input
	action
}

var (
	report = action{show: "post, pnlib.Must(post.Estimates(nil, at...)).SD"}
	draw   = action{show: "sample, pnlib.Must(sample.Estimates(nil, at...)).SD", flags: "--draws 4000"}
	place  = action{show: "post, pnlib.Must(post.Propose(pnlib.Sensors{Count: 10}).Table())", flags: "--propose 10"}
	tables = action{show: "study.String()"}
)

func goOnly(show string) action { return action{show: show, flags: "-"} }

func plot(file string) action { return action{"post, post.Plot()", file, "--plot " + file} }

func grid(file string) action {
	return action{show: fmt.Sprintf("post, post.SaveGrid(%q)", file), flags: "--grid " + file}
}

var save = action{show: `post, post.Save("fit.npz")`, flags: "--save fit.npz"}

// sampled asks the same of the draws.
func (a action) sampled() action {
	a.show, a.flags = strings.ReplaceAll(a.show, "post", "sample"), a.flags+" --draws 4000"
	return a
}

func features() []feature {
	line, plane, space, curved := rod.stated(1, 4, 6, 9), sheet.stated(1.5, 3, 5, 7), block.stated(2, 2, 3, 4), oval.stated(1.5, 3, 4, 6)
	const sizes = "n = [250, 1000, 4000]\nkind = "
	return []feature{
		{"Fit, 1D", line, report}, {"Fit, 2D", plane, report}, {"Fit, 3D", space, report}, {"Fit, ellipse", curved, report},
		{"Modes, even operator in 1D", even.stated(1, 3, 5, 8), report},
		{"Modes, folded operator in 2D", fold.stated(1.5, 3, 4, 6), report},
		{"Fit, 2D, only the amplitude given", sheet.with("prior.amplitude = 5"), report},
		{"Sample, 1D", line, draw}, {"Sample, 2D", plane, draw}, {"Sample, 3D", space, draw},
		{"Sample, two modes", twin.stated(1, 3, 5, 8), draw},
		{"Sample, far from Gaussian", even.stated(1, 3, 5, 8), draw},
		{"Figure, 1D", line, plot("u.svg")}, {"Figure, 2D", plane, plot("u.png")}, {"Figure, 3D", space, plot("u.png")},
		{"Figure, ellipse", curved, plot("u.pdf")},
		{"Figure of residuals, 2D", plane, action{"post.Residuals().Plot()", "r.png", "-"}},
		{"Figure of a sample, 2D", plane, plot("u.png").sampled()},
		{"Simultaneous band, 2D", plane, goOnly("post.SimultaneousBand(0.95).Err()")},
		{"Credible ball, 2D", plane, goOnly("post.Ball(pnlib.H(1), 0.95)")},
		{"Law of an integral, 2D", plane, goOnly(`post.Law(pnlib.Integral("u^2"))`)},
		{"Law of a maximum from draws, 2D", plane, goOnly(`sample.Law(pnlib.Maximum("u"))`)},
		{"Ten sensors, 2D", plane, place},
		{"Grid, 2D, CSV", plane, grid("u.csv")}, {"Grid, 3D, VTK", space, grid("u.vtk")},
		{"Grid of a sample, 2D, NPZ", plane, grid("u.npz").sampled()},
		{"Save a fit, 2D", plane, save}, {"Save a sample, 2D", plane, save.sampled()},
		{"Save and open a fit, 3D", space, goOnly(`post.Save("fit.npz"), pnlib.OpenPosterior("fit.npz")`)},
		{"Study of contraction, 2D", sheet.study(sizes+"'contraction'", 8, 20, 200), tables},
		{"Study of coverage, 2D", sheet.study(sizes+"'coverage'", 8, 20, 200), tables},
		{"Study of BvM, 1D", rod.study(sizes+"'bvm'", 8, 20, 200), tables},

		{"Solve, a shock in 1D", shock, report}, {"Solve, three solutions in 1D", buckling, report},
		{"Solve, a stiff system in time", stiff, report}, {"Solve, Poisson on a polygon", poisson, report},
		{"Solve, advection on a polygon", advection, report}, {"Solve, elasticity on an ellipse", elasticity, report},
		{"Solve, Burgers", burgers, report}, {"Solve, heat in 2D", heat, report}, {"Solve, 3D", solid, report},
		{"Figure of a solve, polygon", advection, plot("u.png")}, {"Figure of a solve, heat in 2D", heat, plot("u.png")},
		{"Figure of a solve, stiff system", stiff, plot("u.svg")},
		{"Grid of a solve, 3D", solid, grid("u.vtk")},
		{"Save and open a solve, 3D", solid, goOnly(`post.Save("u.npz"), pnlib.OpenPosterior("u.npz")`)},

		{"Default fit, 1D", rod, report}, {"Default fit, 2D", sheet, report}, {"Default fit, 3D", block, report},
		{"Default fit, ellipse", oval, report}, {"Default fit, folded operator in 2D", fold, report},
		{"Default fit, Student noise, 2D", sheet.with("noise = 'student'"), report},
		{"Sample of a default fit, 1D", rod, draw}, {"Sample of a default fit, 2D", sheet, draw},
		{"Figure of a default fit, 2D", sheet, plot("u.png")}, {"Figure of a default fit, 3D", block, plot("u.png")},
		{"Grid of a default fit, 3D", block, grid("u.vtk")},
		{"Simultaneous band of a default fit, 2D", sheet, goOnly("post.SimultaneousBand(0.95).Err()")},
		{"Ten sensors after a default fit, 2D", sheet, place},
		{"Save and open a default fit, 2D", sheet, goOnly(`post.Save("fit.npz"), pnlib.OpenPosterior("fit.npz")`)},
		{"Study of the defaults, 1D", rod.study("kind = 'coverage'\nn = [200]\nchoose = true", 8, 20, 200), tables},

		{"Two numbers of a pendulum", pendulum, report}, {"The pendulum, sampled", pendulum, draw},
		{"The pendulum's pairs", pendulum, action{"post.PlotPairs()", "pairs.png", "-"}},
		{"A diffusivity", diffusivity, report}, {"The diffusivity, sampled", diffusivity, draw},
		{"Figure of the diffusivity's state", diffusivity, plot("u.png")},
		{"Study of the diffusivity", diffusivity.study("kind = 'coverage'\ndesigns = [{of = 'u', n = 30}]", 8, 20, 200), tables},
		{"A conductivity in 1D", wire, report}, {"A conductivity in 1D, sampled", wire, draw},
		{"A conductivity in 2D", aquifer, report}, {"Figure of the conductivity in 2D", aquifer, plot("u.png")},
		{"Ten sensors for the conductivity in 2D", aquifer, place},
		{"Save the conductivity in 2D", aquifer, save},
	}
}

// statements returns the feature as Go, for a directory that holds its files.
func (f feature) statements(size int, inCell bool) string {
	show := f.show
	if f.figure != "" && !inCell {
		show += fmt.Sprintf(".Save(%q)", f.figure)
	}
	if f.isStudy() {
		return fmt.Sprintf("study := pnlib.Must(problem.ReadStudy(\"problem.toml\")).Run()\npnlib.Show(study.Err(), %s)\n", show)
	}
	post := `p.Posterior(p.ReadData("data.csv"))`
	if f.accuracy > 0 {
		post = fmt.Sprintf("p.Solution(%g)", f.goal(size))
	}
	return fmt.Sprintf(`p := pnlib.Must(problem.Read("problem.toml"))
post, at := %s, pnlib.Must(p.Equation.ReadPoints("points.csv"))
sample := post.Sample(pnlib.Sampler{})
_, _ = sample, at
pnlib.Show(%s)
`, post, show)
}

// arguments returns the feature as a command line, or nil.
func (f feature) arguments(size int) []string {
	line := "fit problem.toml data.csv --at points.csv "
	switch {
	case f.flags == "-":
		return nil
	case f.isStudy():
		line = "study problem.toml "
	case f.accuracy > 0:
		line = fmt.Sprintf("solve problem.toml --accuracy %g --at points.csv ", f.goal(size))
	}
	return strings.Fields(line + f.flags)
}

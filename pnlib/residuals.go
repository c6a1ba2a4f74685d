package pnlib

import (
	"errors"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/infer/inverse"
	"github.com/pnlab/pnlab/pnlib/internal/view/figure"
)

// Residuals are the data less their values at the MAP, in units of each row's noise level.
// Show displays their figure with the verdict of CheckResiduals.
type Residuals struct {
	post  Posterior
	parts lazy[[]residualPart]
}

// residualPart holds the residuals of one part of the data.
type residualPart struct {
	group
	inverse.Part
	// residuals and their points x may be in an order of their own, in which row i has the place places[i].
	residuals []float64
	x         [][]float64
	places    []int32
}

// weight is 0 for a row that the fit set aside as an outlier, and otherwise 1.
func (p residualPart) weight(row int) float64 {
	if _, found := slices.BinarySearch(p.Outliers, row); found {
		return 0
	}
	return 1
}

// Residuals returns the residuals of every row.
func (p Posterior) Residuals() Residuals {
	return Residuals{p, then(p.get, func(f *fitted) (parts []residualPart, _ error) {
		if f.record.Solved() {
			return nil, errors.New("a solution has no data: for the residual of its equation, apply that to its MAP")
		}
		data, err := f.bound()
		groups, _ := f.data.get() // bound has read them
		for i, g := range data {
			g.Of = f.inferred(g.Of)
			part := residualPart{group: groups[i], Part: inverse.Part{DegreesOfFreedom: float64(f.record.Dimension)}}
			if mode := f.seriesMode(); mode != nil && g.Ends == nil {
				part.residuals, part.x, part.places = mode.Residuals(data, i)
			} else {
				part.residuals = g.Residuals(f.MAP()...)
				for _, x := range g.X {
					part.x = append(part.x, g.Centres(x))
				}
			}
			if i < len(f.record.Parts) {
				part.Part = f.record.Parts[i]
			}
			parts = append(parts, part)
		}
		return parts, err
	})}
}

func (r Residuals) get() ([]residualPart, error) { return r.parts.get("residuals") }

// Values returns the residuals, in the order of the Data's Values.
func (r Residuals) Values() (values []float64, err error) {
	parts, err := r.get()
	for _, part := range parts {
		values = append(values, gather(part.residuals, part.places)...)
	}
	return values, err
}

// Table returns each row with its fitted value, its residual, and its weight, which is below 1 where the fit took it for an outlier.
func (r Residuals) Table() (Table, error) {
	return then(r.get, func(parts []residualPart) (Table, error) {
		s, _ := r.post.place() // the residuals came from it
		t := Table{Title: "Residuals", Columns: slices.Concat([]string{"row"}, s.scope.Axes, []string{"observed", "value", "fitted", "residual / σ", "weight"})}
		for _, part := range parts {
			for i, z := range gather(part.residuals, part.places) {
				noise := part.Sigma
				if part.Weight != nil {
					noise /= part.Weight[i]
				}
				row := []any{len(t.Rows) + 1}
				if part.origin != nil {
					row[0] = part.place(i)
				}
				for _, column := range part.X {
					row = append(row, column[i])
				}
				t.Rows = append(t.Rows, append(row, part.of, part.Y[i], part.Y[i]-noise*z, z, part.weight(i)))
			}
		}
		return t, nil
	})()
}

// Plot draws the residuals against each coordinate, with a cross for each that the fit gave
// under half its weight, and the histogram of the others under the standard normal density.
func (r Residuals) Plot() Figure {
	return figure.Lazy(then(r.get, func(parts []residualPart) (Figure, error) {
		s, _ := r.post.place() // the residuals came from it
		var (
			panels []figure.Panel
			usual  []float64
		)
		for axis, name := range s.scope.Axes {
			layers := []figure.Layer{figure.HSpan{Lo: -z95, Hi: z95, Label: "95% of noise", Color: figure.Grey}}
			outliers := figure.Points{Label: "down-weighted", Color: figure.Black, Marker: figure.Cross}
			for k, part := range parts {
				points := figure.Points{Color: figure.Nth(k % 6), Marker: figure.Dot}
				if len(parts) > 1 && k < 6 {
					points.Label = part.of
				}
				for i, z := range gather(part.residuals, part.places) {
					to := &points
					if part.weight(i) < 0.5 {
						to = &outliers
					}
					to.X, to.Y = append(to.X, part.X[axis][i]), append(to.Y, z)
				}
				if layers = append(layers, points); axis == 0 {
					usual = append(usual, points.Y...)
				}
			}
			if outliers.X != nil {
				layers = append(layers, outliers)
			}
			panels = append(panels, figure.XY{X: figure.Axis{Label: name}, Y: figure.Axis{Label: "residual / σ"}, Layers: layers})
		}
		histogram := againstNormal("", "residuals", "noise", usual, 1)
		histogram.X.Label = "residual / σ"
		return figure.New(panelColumns(len(panels)+1), append(panels, histogram)...), nil
	}))
}

// String gives the verdict.
func (r Residuals) String() string {
	check, err := r.post.CheckResiduals()
	if err != nil {
		return "error: " + err.Error()
	}
	return check.String()
}

func (r Residuals) views() ([]any, error) {
	_, err := r.get()
	return []any{r.Plot().WithCaption(r.String())}, err
}

package pnlib

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/infer/posterior"
	"github.com/pnlab/pnlab/pnlib/internal/store/cache"
	"github.com/pnlab/pnlab/pnlib/internal/view/figure"
)

// CredibleBall is the ball about a centre, in one norm, that holds a given share of a posterior.
type CredibleBall struct {
	norm      Norm
	level     float64
	centre    Function
	subject   subject
	distances lazy[[]float64] // of the draws from the centre
}

// Ball returns the ball about the MAP that holds a share, such as 0.95, of the
// posterior. Its radius comes from 4,000 draws, and is good to about 1%.
func (p Posterior) Ball(norm Norm, level float64) CredibleBall {
	return p.ball(norm, level, p.MAP())
}

// Ball returns the ball about the draws' mean that holds a share of them, such as 0.95.
func (s Sample) Ball(norm Norm, level float64) CredibleBall {
	return s.ball(norm, level, s.Mean())
}

func (s subject) ball(norm Norm, level float64, centre Function) CredibleBall {
	return CredibleBall{norm, level, centre, s, then(s.query(), func(q query) ([]float64, error) {
		n, err := norm.parse()
		if err != nil {
			return nil, err
		}
		from, err := centre.in(q.setting)
		if err != nil {
			return nil, err
		}
		return cache.Value(q.key().Values("ball", n).Exprs(q.of), func() ([]float64, error) {
			return n.Distances(q.setting.Domain, q.Typical(defaultDraws, 0), q.of, from)
		})
	})}
}

func (b CredibleBall) get() ([]float64, error) { return b.distances.get("credible ball") }

// Centre returns the MAP of a Posterior, or the mean of a Sample.
func (b CredibleBall) Centre() Function { return b.centre }

// Radius returns the radius.
func (b CredibleBall) Radius() (float64, error) {
	distances, err := b.get()
	if err = cmp.Or(err, checkLevel(b.level), checkTails(b.level, len(distances))); err != nil {
		return 0, err
	}
	radius := posterior.Quantile(slices.Clone(distances), b.level)
	if !(radius >= 0) {
		return 0, fmt.Errorf("a draw of %s has no finite norm", b.subject.label())
	}
	return radius, nil
}

// Distance returns the distance from the centre, given the true u.
func (b CredibleBall) Distance(truth Function) (float64, error) {
	if _, err := b.get(); err != nil {
		return 0, err
	}
	return b.centre.Minus(b.subject.truth(truth)).Norm(b.norm)
}

// Contains reports whether the ball holds the truth.
func (b CredibleBall) Contains(truth Function) (bool, error) {
	radius, err := b.Radius()
	if err != nil {
		return false, err
	}
	distance, err := b.Distance(truth)
	return err == nil && distance <= radius, err
}

// String describes the ball.
func (b CredibleBall) String() string { return plain(b) }

func (b CredibleBall) views() ([]any, error) {
	radius, err := b.Radius()
	n, _ := b.norm.parse() // Radius reports the error
	return []any{Table{Title: "Credible ball", Columns: []string{"centre", "norm", "level", "radius"},
		Rows: [][]any{{b.centre.label(), n.String(), b.level, radius}}}}, err
}

// Plot draws the draws' distances from the centre, with the radius and, given the true u, its distance.
func (b CredibleBall) Plot(truth ...Function) Figure {
	truth = slices.Clone(truth)
	return figure.Lazy(then(b.Radius, func(radius float64) (Figure, error) {
		distances, _ := b.get() // the radius came from them
		layers := []figure.Layer{figure.VSpan{Hi: radius, Label: fmt.Sprintf("%g%% ball", 100*b.level), Color: figure.Grey},
			figure.Histogram{Values: distances, Label: "draws", Color: figure.Blue}}
		for _, u := range truth {
			distance, err := b.Distance(u)
			if err != nil {
				return Figure{}, err
			}
			layers = append(layers, figure.VLine{X: distance, Label: "truth", Color: figure.Black, Dash: figure.Dashed})
		}
		n, _ := b.norm.parse()
		return figure.New(1, figure.XY{X: figure.Axis{Label: fmt.Sprintf("distance from the %s in %v", b.centre.label(), n)},
			Y: figure.Axis{Label: "density"}, Layers: layers}), nil
	}))
}

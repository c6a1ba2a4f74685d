package inverse

import (
	"context"
	"math"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/infer/laplace"
	"github.com/pnlab/pnlab/pnlib/internal/infer/smc"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
	"github.com/pnlab/pnlab/pnlib/internal/space"
)

// logDensity returns the exact log posterior in the whitened coordinates.
func (c *component) logDensity(ctx context.Context) smc.Target {
	return c.density(func(w dense.Matrix) dense.Matrix {
		switch {
		case c.affine:
			predictions, centre := dense.Product(c.factor.root(w.Clone()).T(), c.jacobian), c.terms.subtract(slices.Clone(c.residuals))
			for j := 0; j < predictions.Rows && len(centre) > 0; j++ {
				vec.Add(predictions.Row(j), predictions.Row(j), centre)
			}
			return predictions
		case len(c.terms) == 0:
			return c.roomy().Ensemble(ctx, c.blocks.thetas(c.shifted(w))).Values(expr.Jet(expr.Index{}), space.Slice(c.probes, 0, 1)).T()
		}
		return c.predictions(ctx, c.path(), c.shifted(w))
	})
}

// density returns the log posterior in the whitened coordinates w, with each open σ integrated out, for a model
// that gives a row of predictions for each column of w. Its integral is the evidence of the readings.
func (c *component) density(predict func(w dense.Matrix) dense.Matrix) smc.Target {
	constant := -c.factor.logDet()/2 - float64(len(c.v))*math.Log(2*math.Pi)/2
	likelihoods := make([]func(r []float64) float64, len(c.terms))
	for k := range c.terms {
		likelihoods[k] = c.logLikelihood(k)
	}
	return func(w dense.Matrix) []float64 {
		v := c.shifted(w)
		predictions := predict(w)
		for i, scale := range c.scale {
			vec.Scale(v.Row(i), 1/scale, v.Row(i))
		}
		logs := laplace.SquaredNorms(v)
		for j := range logs {
			logs[j] = constant - logs[j]/2
			if predictions.Cols > 0 && !vec.Finite(predictions.Row(j)...) {
				logs[j] = math.Inf(-1)
				continue
			}
			for k, t := range c.terms {
				r := t.of(predictions.Row(j))
				vec.Sub(r, t.Y, r)
				logs[j] += likelihoods[k](r)
			}
		}
		return logs
	}
}

// logLikelihood returns the log likelihood of a term's residuals, which it overwrites. An open σ is integrated out by the trapezoidal rule.
func (c *component) logLikelihood(k int) func(r []float64) float64 {
	t := c.terms[k]
	sd := t.of(c.noiseOf(c.sigmas))
	z, logSD := standardised(sd, sd)
	// The nodes are factors on the noise at the mode. A row that is left out adds the loss of a residual of 0.
	factors, logs := []float64{1}, []float64{c.noise.Loss(make([]float64, len(sd)-len(z)), 1) - logSD}
	if t.Sigma == 0 {
		step, offset := min(0.5, 1/math.Sqrt(float64(2*len(z)))), logs[0]
		factors, logs = nil, nil
		for x := c.ranges[k][0] - 2*step; x < c.ranges[k][1]+4*step; x += step {
			sigma := math.Exp(x)
			factors = append(factors, c.sigmas[k]/sigma)
			logs = append(logs, offset+math.Log(step)+c.noise.LogPrior(sigma, t.variation())+float64(len(z))*math.Log(c.sigmas[k]/sigma))
		}
	}
	squared, at := make([]float64, len(factors)), make([]float64, len(factors))
	vec.Mul(squared, factors, factors)
	base := c.noise.Loss(make([]float64, len(sd)), 1)
	return func(r []float64) float64 {
		if vec.Div(r, r, sd); c.noise.Student == 0 {
			vec.Axpy(at, -vec.Dot(r, r)/2, squared, logs)
			return logSumExp(at) - base
		}
		for i, factor := range factors {
			at[i] = logs[i] - c.noise.Loss(r, factor)
		}
		return logSumExp(at)
	}
}

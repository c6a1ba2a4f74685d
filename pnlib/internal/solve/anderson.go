package solve

import (
	"context"
	"math"
	"math/bits"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// iteration is a fixed-point iteration on many points at once, with Anderson's acceleration.
type iteration struct {
	// step returns the steps at some rows of the points.
	step func(rows []int) dense.Matrix
	// norm measures the first width entries of a step, in units of the tolerance. Any others only follow.
	norm  func([]float64) float64
	width int
	// slack is the share of the way from its start that a point may stop short.
	slack  float64
	linear bool
}

// chord is the state of one point's iteration. Lengths are in units of the tolerance.
type chord struct {
	anderson
	start, last, best []float64
	size, least       float64 // of the steps at the last point that was kept, and at the best
	radius            float64 // bounds the next move
	halved            float64 // the size of the step when it last halved
	idle              int     // rounds since then
	undefined         uint    // has a bit for each round in which the step was NaN, the latest lowest
}

// settle iterates the given rows of points. It leaves those that it loses at their best, or
// as NaN if they kept running into where the equations are undefined, as a power is below 0.
func (how iteration) settle(ctx context.Context, points dense.Matrix, rows []int) (settled, lost []int) {
	const most, patience = 60, 10
	chords, norm := make([]chord, points.Rows), how.norm
	for round := 0; len(rows) > 0; round++ {
		steps := how.step(rows)
		var left []int
		for k, j := range rows {
			it, point, step := &chords[j], points.Row(j), steps.Row(k)
			size := norm(step)
			if round == 0 {
				*it = chord{anderson: anderson{width: how.width}, start: slices.Clone(point), best: slices.Clone(point), size: size, least: size, radius: size, halved: size}
			} else if size < it.least {
				it.least = size
				copy(it.best, point)
			}
			if it.idle++; size < it.halved/2 {
				it.halved, it.idle = size, 0
			}
			if it.undefined <<= 1; math.IsNaN(size) {
				it.undefined++
			}
			switch {
			case size <= 0.1 || how.slack > 0 && size <= how.slack*norm(shifted(point, -1, it.start)):
				vec.Add(point, point, step)
				settled = append(settled, j)
			case round == most || ctx.Err() != nil || !finite(it.least) || how.linear && !(size < 1e3*it.least) || !how.linear && it.idle > patience:
				if copy(point, it.best); bits.OnesCount(it.undefined%(1<<8)) >= 3 {
					vec.Fill(point[:how.width], math.NaN())
				}
				lost = append(lost, j)
			case how.linear:
				it.advance(point, step)
				left = append(left, j)
			default:
				it.trust(point, step, size, norm)
				left = append(left, j)
			}
		}
		rows = left
	}
	return settled, lost
}

// trust is advance within a trust region. Far from its linearisation, a nonlinear equation's steps overshoot by orders of magnitude.
func (it *chord) trust(point, step []float64, size float64, norm func([]float64) float64) {
	// The first move must gain, or the iteration has nothing to go by.
	overshot := !(size <= 4*it.size) || it.turns == nil && size > it.size
	if !overshot {
		if size < it.size {
			it.radius *= 2
		}
		it.last, it.size = append(it.last[:0], point...), size
		it.advance(point, step)
	}
	move := step
	vec.Sub(move, point, it.last)
	length := norm(move)
	if overshot {
		it.radius = length / 2
	}
	if length > it.radius {
		vec.Axpy(point, it.radius/length, move, it.last)
	}
}

// anderson accelerates a fixed-point iteration. For linear equations it is GMRES, which converges where the iteration itself does not.
type anderson struct {
	width int // of the part that is measured
	// turns are the changes of the step, made orthonormal, and moves the matching changes of the point after the step.
	turns, moves        [][]float64
	lastStep, lastPoint []float64
}

// advance moves a point, given the iteration's step there, which it spoils.
func (a *anderson) advance(point, step []float64) {
	const depth = 12
	vec.Add(point, point, step)
	turn, move := a.lastStep, a.lastPoint
	if a.lastStep, a.lastPoint = slices.Clone(step), slices.Clone(point); turn == nil {
		return
	}
	if len(a.turns) == depth {
		a.turns, a.moves = nil, nil
	}
	vec.Sub(turn, step, turn)
	vec.Sub(move, point, move)
	whole := squares(turn[:a.width])
	for i, earlier := range a.turns {
		part := vec.Dot(earlier[:a.width], turn[:a.width])
		vec.Axpy(turn, -part, earlier, turn)
		vec.Axpy(move, -part, a.moves[i], move)
	}
	if rest := squares(turn[:a.width]); rest > 1e-12*whole {
		vec.Scale(turn, 1/math.Sqrt(rest), turn)
		vec.Scale(move, 1/math.Sqrt(rest), move)
		a.turns, a.moves = append(a.turns, turn), append(a.moves, move)
	}
	for i, turn := range a.turns {
		vec.Axpy(point, -vec.Dot(turn[:a.width], step[:a.width]), a.moves[i], point)
	}
}

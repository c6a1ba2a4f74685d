package posterior

import (
	"fmt"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// selection is an ensemble of members of others.
type selection struct {
	parts []Ensemble
	// Member j is parts[part[j]]'s member[j].
	part, member []int
}

// Interleave returns the ensemble whose member j is the next one of parts[labels[j]]. A part that no label names may be nil.
func Interleave(parts []Ensemble, labels []int) Ensemble {
	if len(parts) == 1 {
		return parts[0]
	}
	s, place, used := &selection{}, map[int]int{}, make([]int, len(parts))
	for _, k := range labels {
		if used[k] == 0 {
			place[k], s.parts = len(s.parts), append(s.parts, parts[k])
		}
		s.part, s.member = append(s.part, place[k]), append(s.member, used[k])
		used[k]++
	}
	return s
}

// Select returns the given members of an ensemble, which may repeat.
func Select(e Ensemble, members []int) Ensemble {
	from, ok := e.(*selection)
	if !ok {
		return &selection{[]Ensemble{e}, make([]int, len(members)), members}
	}
	s := &selection{parts: from.parts}
	for _, j := range members {
		s.part, s.member = append(s.part, from.part[j]), append(s.member, from.member[j])
	}
	return s
}

func (s *selection) Len() int { return len(s.part) }

func (s *selection) Function(j int) []*expr.Expr { return s.parts[s.part[j]].Function(s.member[j]) }

func (s *selection) Values(of *expr.Expr, x [][]float64) dense.Matrix {
	values, parts := dense.New(len(x[0]), s.Len()), make([]dense.Matrix, len(s.parts))
	for _, k := range s.part {
		if parts[k].Cols == 0 {
			parts[k] = s.parts[k].Values(of, x)
		}
	}
	for i := range values.Rows {
		row := values.Row(i)
		for j, k := range s.part {
			row[j] = parts[k].At(i, s.member[j])
		}
	}
	return values
}

func (s *selection) average(of *expr.Expr, weights []float64) *expr.Expr {
	if !Linear(of) { // a member that is left out may have no finite value, which a weight of 0 would not hide
		return expr.Leaf(averaged{s, of, weights})
	}
	var terms []*expr.Expr
	for k, part := range s.parts {
		own := make([]float64, part.Len())
		for j, w := range weights {
			if s.part[j] == k {
				own[s.member[j]] += w
			}
		}
		if total := vec.Sum(own); total > 0 {
			vec.Scale(own, 1/total, own)
			terms = append(terms, expr.Mul(expr.Const(total), average(part, of, own)))
		}
	}
	return expr.Add(terms...)
}

func partPrefix(k int) string { return fmt.Sprint("part_", k, "/") }

func (s *selection) Pack() Arrays {
	places := dense.New(2, s.Len())
	for j, k := range s.part {
		places.Row(0)[j], places.Row(1)[j] = float64(k), float64(s.member[j])
	}
	arrays := Arrays{"members": places}
	for k, part := range s.parts {
		arrays.Add(partPrefix(k), part.Pack())
	}
	return arrays
}

// Unpack is the inverse of Ensemble.Pack, given a function that restores the ensembles of a Source.
func Unpack(arrays Arrays, restore func(Arrays) (Ensemble, error)) (Ensemble, error) {
	places, ok := arrays["members"]
	if !ok {
		return restore(arrays)
	}
	s := &selection{}
	for k := 0; len(arrays.Under(partPrefix(k))) > 0; k++ {
		part, err := Unpack(arrays.Under(partPrefix(k)), restore)
		if err != nil {
			return nil, err
		}
		s.parts = append(s.parts, part)
	}
	if places.Rows != 2 || places.Cols == 0 {
		return nil, ErrDamaged
	}
	for j := range places.Cols {
		k, member := places.At(0, j), places.At(1, j)
		if !(k >= 0 && k < float64(len(s.parts)) && member >= 0 && member < float64(s.parts[int(k)].Len())) {
			return nil, ErrDamaged
		}
		s.part, s.member = append(s.part, int(k)), append(s.member, int(member))
	}
	return s, nil
}

package pnlib

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pnlab/pnlab/pnlib/internal/model"
)

// Boundary is one Condition for the whole boundary, or Sides.
type Boundary interface{ sides() Sides }

// Condition says which normal derivatives of u are those of the equation's Values, or else zero.
type Condition string

// The boundary conditions. A curved boundary takes Dirichlet, Clamped or Free,
// and a Disc also Neumann if the space is its Eigenbasis.
const (
	Free      Condition = "free"      // none
	Dirichlet Condition = "dirichlet" // the value
	Neumann   Condition = "neumann"   // the first derivative
	Clamped   Condition = "clamped"   // the value and the first derivative
	Hinged    Condition = "hinged"    // the value and the second derivative
)

// Sides gives conditions to the sides "xmin", "xmax", "ymin" and so on. The key
// "all" covers the sides in space that are not named. Unless they are named,
// "tmax" is Free, and "tmin" holds the initial data: it is Dirichlet, or
// Clamped if the operator is of second order in t.
type Sides map[string]Condition

func (c Condition) sides() Sides { return Sides{"all": c} }
func (s Sides) sides() Sides     { return maps.Clone(s) }

// String lists the sides with their conditions.
func (s Sides) String() string {
	var parts []string
	for _, side := range slices.Sorted(maps.Keys(s)) {
		parts = append(parts, fmt.Sprintf("%s on %s", s[side], strings.Replace(side, "all", "the boundary", 1)))
	}
	return strings.Join(parts, ", ")
}

// resolve returns the conditions at both ends of each axis.
func (s Sides) resolve(region shape, orderInTime int) ([][2]model.Condition, error) {
	if len(s) == 0 {
		return nil, errors.New("the equation has no boundary condition: use free, dirichlet, neumann, clamped or hinged")
	}
	names := []string{"all"}
	for _, axis := range region.axes() {
		names = append(names, axis+"min", axis+"max")
	}
	for _, side := range slices.Sorted(maps.Keys(s)) {
		switch {
		case region.Inside != "" && side != "all":
			return nil, fmt.Errorf("a curved domain has one boundary, \"all\", and no side %q", side)
		case !slices.Contains(names, side):
			return nil, fmt.Errorf("the domain has no side %q: its sides are %s", side, strings.Join(names, ", "))
		}
		if err := model.Condition(s[side]).Check(); err != nil {
			return nil, err
		}
	}
	inTime := Sides{"tmin": []Condition{Free, Dirichlet, Clamped}[min(orderInTime, 2)], "tmax": Free}
	conditions := make([][2]model.Condition, len(region.Box))
	for i, side := range names[1:] {
		c := cmp.Or(s[side], inTime[side], s["all"])
		if c == "" {
			return nil, fmt.Errorf("the side %s has no boundary condition: name it, or give one for all", side)
		}
		conditions[i/2][i%2] = model.Condition(c)
	}
	return conditions, nil
}

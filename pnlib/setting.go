package pnlib

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/model"
	"github.com/pnlab/pnlab/pnlib/internal/prior"
	"github.com/pnlab/pnlab/pnlib/internal/solve"
	"github.com/pnlab/pnlab/pnlib/internal/space"
	"github.com/pnlab/pnlab/pnlib/internal/store/cache"
)

// setting is a parsed equation. That of a bare Domain has no operator and no system.
type setting struct {
	// Equation is the problem as the paper's model sees it. Its Operator is nil unless the user gave one.
	*model.Equation
	// System is the problem as the solver sees it, without its Inputs. For an Operator it has no Equations.
	System *solve.Problem
	// Inputs are the unknowns after the states: those that the user declared, then any initial data that are not given.
	Inputs []prior.Unknown
	spec   Equation
	scope  expr.Scope
	// crossed says, by axis, whether the equations differentiate across a jump.
	crossed *[3]bool
}

func (d Domain) setting() lazy[*setting] {
	return later(func() (*setting, error) {
		built, err := d.built.get("domain")
		disc := d.shape.Disc && !d.shape.Time && d.shape.Holes == nil
		return &setting{Equation: &model.Equation{Domain: built, Disc: disc}, spec: Equation{Domain: d}, scope: expr.Scope{Axes: d.Axes()}}, err
	})
}

// setting copies the maps and lists at once, so that later changes to them do not reach values made earlier.
func (eq Equation) setting() lazy[*setting] {
	eq.Equations, eq.States = slices.Clone(eq.Equations), slices.Clone(eq.States)
	eq.Params, eq.Coefficients, eq.Unknown = maps.Clone(eq.Params), maps.Clone(eq.Coefficients), maps.Clone(eq.Unknown)
	for name, unknown := range eq.Unknown {
		if f, ok := unknown.(Field); ok {
			f.Axes = slices.Clone(f.Axes)
			eq.Unknown[name] = f
		}
	}
	var sides Sides
	if eq.Boundary != nil {
		sides = eq.Boundary.sides()
	}
	eq.Boundary = sides
	return then(eq.Domain.setting(), func(s *setting) (*setting, error) {
		s.spec, s.System = eq, &solve.Problem{Domain: s.Domain}
		for _, step := range []func() error{s.nameStates, s.nameUnknowns, s.nameCoefficients, s.parseEquations,
			s.parseConditions, s.settleAxes, s.findInterfaces} {
			if err := step(); err != nil {
				return nil, err
			}
		}
		return s, nil
	})
}

// states returns the names of the functions that the equations determine.
func (s *setting) states() []string {
	if s.scope.States == nil {
		return []string{"u"}
	}
	return s.scope.States
}

// defaultObserved returns what a row observes unless it says otherwise, or "" if it must say.
func (s *setting) defaultObserved() string {
	switch {
	case len(s.spec.Equations) == 0:
		return operatorName
	case len(s.states()) == 1:
		return s.states()[0]
	}
	return ""
}

// laws returns the operator, or else the equations.
func (s *setting) laws() []*expr.Expr {
	if s.Operator != nil {
		return []*expr.Expr{s.Operator}
	}
	return s.System.Equations
}

// Order returns the highest order of a derivative in the operator or the equations.
func (s *setting) Order() (order int) {
	for _, e := range s.laws() {
		order = max(order, e.Order())
	}
	return order
}

// orderAlong returns the highest order of a state's derivatives along some axes, or −1 if the state does not occur.
func (s *setting) orderAlong(state int, axes ...int) int {
	order := -1
	for _, e := range s.laws() {
		for _, axis := range axes {
			order = max(order, e.OrderAlong(axis, state, state+1))
		}
	}
	return order
}

func (s *setting) nameStates() error {
	eq := s.spec
	switch {
	case len(eq.Equations) > 0 && eq.Operator != "":
		return errors.New("give an operator or equations, not both")
	case len(eq.States) == 0 || slices.Equal(eq.States, []string{"u"}):
	case len(eq.Equations) == 0:
		return errors.New("an operator acts on u alone; for other states write equations")
	default:
		s.scope.States, s.scope.Params = []string{}, eq.Params
		for _, name := range eq.States {
			if err := s.scope.CheckName(name); err != nil {
				return fmt.Errorf("the states: %w", err)
			}
			s.scope.States = append(s.scope.States, name)
		}
	}
	s.scope.Params, s.scope.Names = eq.Params, map[string]*expr.Expr{}
	s.System.Names, s.System.States = slices.Clone(s.states()), len(s.states())
	return nil
}

// addInput numbers a further unknown, and returns it.
func (s *setting) addInput(u prior.Unknown) *expr.Expr {
	s.Inputs, s.System.Names = append(s.Inputs, u), append(s.System.Names, u.Name)
	return expr.Variable{Unknown: len(s.System.Names) - 1, Scalar: u.Scalar != nil}.Expr()
}

// nameUnknowns numbers the unknown numbers first, so that the means of the unknown functions may use them.
func (s *setting) nameUnknowns() error {
	for _, functions := range []bool{false, true} {
		for _, name := range slices.Sorted(maps.Keys(s.spec.Unknown)) {
			if _, isField := s.spec.Unknown[name].(Field); isField == functions {
				if err := s.nameUnknown(name); err != nil {
					return fmt.Errorf("the unknown %s: %w", name, err)
				}
			}
		}
	}
	return nil
}

func (s *setting) nameUnknown(name string) error {
	declared := s.spec.Unknown[name]
	if declared == nil {
		return errors.New("it has no prior")
	}
	if err := s.scope.CheckName(name); err != nil {
		return err
	}
	u, err := declared.unknown(s)
	if err != nil {
		return err
	}
	field, _ := declared.(Field)
	mean, err := s.formula(field.Mean)
	if err != nil {
		return err
	}
	u.Name = name
	s.scope.Names[name] = expr.Add(mean, s.addInput(u))
	return nil
}

// formula is Function.in for a part of the equation, whose text may hold unknowns. Left out, it is 0.
func (s *setting) formula(f Function) (*expr.Expr, error) {
	if f.text != "" && f.home == nil {
		return expr.Parse(f.text, s.scope)
	}
	return f.or(s, expr.Const(0))
}

func (s *setting) nameCoefficients() (err error) {
	names := maps.Clone(s.scope.Names)
	for _, name := range slices.Sorted(maps.Keys(s.spec.Coefficients)) {
		switch f := s.spec.Coefficients[name]; {
		case slices.Contains(s.System.Names, name):
			err = errors.New("an unknown has the same name")
		case !f.given():
			_, err = f.in(s)
		default:
			names[name], err = s.formula(f)
		}
		if err != nil {
			return fmt.Errorf("the coefficient %s: %w", name, err)
		}
	}
	s.scope.Names = names
	return nil
}

// equationScope is the scope of the operator or the equations.
func (s *setting) equationScope() expr.Scope {
	scope := s.scope
	scope.Crossed, scope.Equation = new([3]bool), len(s.spec.Equations) > 0
	return scope
}

// lawName names the operator or an equation in a message.
func (s *setting) lawName(i int) string {
	switch len(s.spec.Equations) {
	case 0:
		return "the operator"
	case 1:
		return "the equation"
	}
	return fmt.Sprint("equation ", i+1)
}

func (s *setting) holdsState(e *expr.Expr) bool { return e.OrderAlong(0, 0, s.System.States) >= 0 }

func (s *setting) parseEquations() (err error) {
	states, scope := strings.Join(s.states(), ", "), s.equationScope()
	s.crossed = scope.Crossed
	for i, text := range s.spec.texts() {
		e, err := expr.Parse(text, scope)
		if err == nil && !s.holdsState(e) {
			err = fmt.Errorf("%q does not depend on %s", text, states)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", s.lawName(i), err)
		}
		if len(s.spec.Equations) == 0 {
			s.Operator = e
		} else {
			s.System.Equations = append(s.System.Equations, e)
		}
	}
	if n := len(s.laws()); n != s.System.States {
		return fmt.Errorf("there must be one equation for each unknown state, and there are %d for %s", n, states)
	}
	for state, name := range s.states() {
		if s.orderAlong(state, 0) < 0 {
			return fmt.Errorf("the state %s occurs in no equation", name)
		}
	}
	switch s.Lift, err = s.formula(s.spec.Values); {
	case err != nil:
		return fmt.Errorf("the boundary values: %w", err)
	case s.holdsState(s.Lift):
		return fmt.Errorf("the function for the boundary values depends on %s; write such a condition as an equation on its side", states)
	case s.spec.Values.given() && s.System.States > 1:
		return fmt.Errorf("one function cannot hold the boundary values of %s; write each side's as equations, such as %s = 1", states, s.states()[0])
	case s.Operator != nil:
		s.scope.Names[operatorName] = s.Operator
	}
	return nil
}

// settleAxes chooses the axes of the unknown functions where they are left out, and checks their spaces.
func (s *setting) settleAxes() error {
	for i, u := range s.Inputs {
		if u.Series == nil {
			continue
		}
		if err := s.settleSeries(s.System.States+i, u.Series); err != nil {
			return fmt.Errorf("the unknown %s: %w", u.Name, err)
		}
	}
	if s.Operator != nil {
		s.Operator = s.reduced(s.Operator)
		s.scope.Names[operatorName] = s.Operator
	}
	for i, e := range s.System.Equations {
		s.System.Equations[i] = s.reduced(e)
	}
	for i, c := range s.System.Conditions {
		s.System.Conditions[i].Residual = s.reduced(c.Residual)
	}
	return nil
}

func (s *setting) settleSeries(number int, series *prior.Series) error {
	order, fixed := 0, map[int]bool{} // fixed holds the axes of the sides where it occurs, and −1 for anywhere else
	note := func(e *expr.Expr, axis int) {
		for _, v := range e.Variables() {
			if v.Unknown == number {
				order, fixed[axis] = max(order, v.Order.Order()), true
			}
		}
	}
	for _, e := range s.laws() {
		note(e, -1)
	}
	for _, c := range s.System.Conditions {
		note(c.Residual, s.Domain.Sides[c.Side].Axis)
	}
	if series.Axes == nil {
		for axis := range s.Dim() {
			if len(fixed) != 1 || !fixed[axis] {
				series.Axes = append(series.Axes, axis)
			}
		}
	}
	switch n := len(series.Levels); {
	case series.Axes == nil:
		return errors.New("it occurs only at the ends of an interval, so give it the prior of a number")
	case n > 1 && n != len(series.Axes) || n > 0 && (slices.Min(series.Levels) < 0 || slices.Max(series.Levels) > model.MaxLevel):
		return fmt.Errorf("level %v cannot be used: give one number from 0 to %d, or one for each of its %d axes", series.Levels, model.MaxLevel, len(series.Axes))
	case series.Degree != 0 && (series.Degree < max(order, 1) || series.Degree > space.MaxDegree):
		return fmt.Errorf("splines of degree %d cannot be used: the degree must be from %d to %d", series.Degree, max(order, 1), space.MaxDegree)
	}
	return nil
}

// reduced drops the derivatives of unknown functions along axes on which they do not depend.
func (s *setting) reduced(e *expr.Expr) *expr.Expr {
	if s.Inputs == nil {
		return e
	}
	zeros := map[expr.Variable]*expr.Expr{}
	for _, v := range e.Variables() {
		for axis, times := range v.Order {
			if i := v.Unknown - s.System.States; i >= 0 && times > 0 && !slices.Contains(s.Inputs[i].Series.Axes, axis) {
				zeros[v] = expr.Const(0)
			}
		}
	}
	return e.Replace(zeros)
}

// parse reads an expression that depends on the unknowns.
func (s *setting) parse(text string) (*expr.Expr, error) {
	if text == operatorName && s.Operator != nil {
		return s.Operator, nil
	}
	e, err := expr.Parse(text, s.scope)
	switch {
	case err != nil && text == operatorName && len(s.spec.Equations) > 0:
		return nil, fmt.Errorf("a problem with equations has no operator %s; name a state, such as %s", text, s.states()[0])
	case err != nil:
		return nil, err
	case !e.HasU():
		return nil, fmt.Errorf("%q does not depend on %s", text, strings.Join(s.states(), ", "))
	}
	return s.reduced(e), nil
}

// key appends the equation's content. It is lost if a Go function is part of it.
func (s *setting) key(k cache.Key) cache.Key {
	if k.Lost() {
		return k
	}
	region, ok := s.Domain.Key()
	k = k.Unless(!ok)
	k = k.Values(region, s.Sides, s.Disc).Exprs(s.Operator, s.Lift)
	p := s.System
	if p == nil {
		return k
	}
	k = k.Values(p.Names, p.Periodic, len(p.Equations), len(p.Conditions)).Exprs(p.Equations...)
	for _, c := range p.Conditions {
		k = k.Values(c.Side).Exprs(c.Residual)
	}
	for _, line := range p.Interfaces {
		for i, fluxes := range line.Fluxes {
			k = k.Values(line.Axis, line.At, i).Exprs(fluxes...)
		}
	}
	for _, u := range s.Inputs {
		k = k.Values(u.Scalar, u.Series).Exprs(s.scope.Names[u.Name])
	}
	return k
}

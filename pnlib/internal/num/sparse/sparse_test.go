package sparse

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"pgregory.net/rapid"

	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	_ "github.com/pnlab/pnlab/pnlib/internal/num/seeded"
)

// grid returns k×k elements, each on width×width nodes of a size, as tensor-product splines have.
func grid(k, width, size int) Structure {
	side := k + width - 1
	s := Structure{Sizes: slices.Repeat([]int{size}, side*side), Centres: make([][]float64, 2)}
	for e := range k * k {
		var nodes []int
		for i := range width * width {
			nodes = append(nodes, (e/k+i/width)*side+e%k+i%width)
		}
		s.Elements = append(s.Elements, nodes)
		s.Centres[0], s.Centres[1] = append(s.Centres[0], float64(e/k)), append(s.Centres[1], float64(e%k))
	}
	return s
}

func normal(rows, cols int, seed uint64) dense.Matrix {
	m, random := dense.New(rows, cols), rand.New(rand.NewPCG(seed, 7))
	for i := range m.Data {
		m.Data[i] = random.NormFloat64()
	}
	return m
}

func randomElement(e int, out dense.Matrix) {
	copy(out.Data, dense.Gram(normal(out.Rows, out.Rows+3, uint64(e))).Data)
}

func unknownsOf(s Structure, e int) (list []int) {
	for _, node := range s.Elements[e] {
		start := count(s.Sizes, indices(node))
		for i := range s.Sizes[node] {
			list = append(list, start+i)
		}
	}
	return list
}

// check compares every operation with gonum's on the assembled matrix.
func check(t interface{ Fatalf(string, ...any) }, s Structure, cols int) {
	analysis := Analyze(s)
	n := analysis.Dim()
	a := dense.New(n, n)
	for e := range s.Elements {
		list := unknownsOf(s, e)
		local := dense.New(len(list), len(list))
		randomElement(e, local)
		for i, row := range list {
			for j, col := range list {
				a.Row(row)[col] += local.At(i, j)
			}
		}
	}
	var want mat.Cholesky
	var inverse mat.SymDense
	if !want.Factorize(mat.NewSymDense(n, a.Data)) || want.InverseTo(&inverse) != nil {
		t.Fatalf("the test's matrix is singular")
	}
	f, err := analysis.Factor(context.Background(), randomElement)
	if err != nil || math.Abs(f.LogDet()-want.LogDet()) > 1e-8 {
		t.Fatalf("error %v, or a log-determinant other than %v", err, want.LogDet())
	}
	for i, d := range f.diagonal {
		if math.Abs(d-a.At(i, i)) > 1e-10*d {
			t.Fatalf("diagonal entry %d is %v, want %v", i, d, a.At(i, i))
		}
	}
	b := normal(n, cols, 1)
	x, half := b.Clone(), b.Clone()
	f.Solve(x)
	f.SolveLower(half)
	if !floats.EqualApprox(dense.Product(a, x).Data, b.Data, 1e-8) || math.Abs(floats.Dot(half.Data, half.Data)/floats.Dot(x.Data, b.Data)-1) > 1e-9 {
		t.Fatalf("a solve is wrong")
	}
	blocks := make([]dense.Matrix, len(s.Elements))
	if err := f.SelectedInverse(context.Background(), func(e int, block dense.Matrix) { blocks[e] = block.Clone() }); err != nil {
		t.Fatalf("%v", err)
	}
	for e, block := range blocks {
		list := unknownsOf(s, e)
		for i, row := range list {
			for j, col := range list {
				if math.Abs(block.At(i, j)-inverse.At(row, col)) > 1e-9 {
					t.Fatalf("entry (%d, %d) of the inverse is %v, want %v", row, col, block.At(i, j), inverse.At(row, col))
				}
			}
		}
	}
}

func TestRandomStructuresAgreeWithDenseAlgebra(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := Structure{Sizes: append(rapid.SliceOfN(rapid.IntRange(0, 9), 0, 40).Draw(t, "sizes"), 1)}
		s.Elements = rapid.SliceOfN(rapid.SliceOfN(rapid.IntRange(0, len(s.Sizes)-1), 0, 4), 0, 30).Draw(t, "elements")
		for node := range s.Sizes {
			s.Elements = append(s.Elements, []int{node})
		}
		for axis := range rapid.IntRange(0, 3).Draw(t, "axes") {
			s.Centres = append(s.Centres, normal(1, len(s.Elements), uint64(axis)).Data)
		}
		check(t, s, rapid.SampledFrom([]int{1, 2, 33, 150}).Draw(t, "columns"))
	})
}

func TestGridsAgreeWithDenseAlgebra(t *testing.T) {
	check(t, grid(17, 4, 1), 70)
	if !testing.Short() {
		check(t, Structure{Sizes: []int{410, 230, 30}, Elements: [][]int{{1, 0}, {1, 2}}, Centres: [][]float64{{0, 1}}}, 3)
	}
}

func TestUpdatesOfSeveralBandsAgreeWithDenseAlgebra(t *testing.T) {
	if testing.Short() {
		t.Skip("the fronts are large")
	}
	check(t, Structure{Sizes: []int{60, 400, 300, 60}, Elements: [][]int{{0, 1, 2}, {2, 1, 3}}, Centres: [][]float64{{0, 1}}}, 3)
}

func TestDissectionHasTheTextbookCost(t *testing.T) {
	// George's counts for k×k bilinear elements are 829/84·k³ multiplications and 31/4·k²·log₂k entries.
	const k = 128
	if a := Analyze(grid(k, 2, 1)); a.Work() > 1.3*829/84*k*k*k || a.Entries() > 31*k*k*7/4*3/2 {
		t.Errorf("%g multiply-adds and %d entries", a.Work(), a.Entries())
	}
}

func TestTheFailedPivotIsNamed(t *testing.T) {
	s := grid(12, 2, 2)
	_, err := Analyze(s).Factor(t.Context(), func(e int, out dense.Matrix) {
		if randomElement(e, out); e == 50 {
			out.Set(3, 3, -1e6)
		}
	})
	if failed, ok := errors.AsType[*dense.NotPositiveError](err); !ok || failed.Pivot != unknownsOf(s, 50)[3] {
		t.Errorf("error %v, want pivot %d", err, unknownsOf(s, 50)[3])
	}
	_, err = Analyze(Structure{Sizes: []int{2, 1}, Elements: [][]int{{0}}}).Factor(t.Context(), randomElement)
	if failed, ok := errors.AsType[*dense.NotPositiveError](err); !ok || failed.Pivot != 2 {
		t.Errorf("a node in no element gives error %v", err)
	}
}

func TestResultsDoNotDependOnThreads(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	var results [][]float64
	for _, threads := range []int{1, 5} {
		runtime.GOMAXPROCS(threads)
		f, err := Analyze(grid(40, 4, 1)).Factor(t.Context(), randomElement)
		if err != nil {
			t.Fatal(err)
		}
		x := normal(f.Dim(), 140, 2)
		f.Solve(x)
		results = append(results, x.Data)
	}
	if !slices.Equal(results[0], results[1]) {
		t.Error("the solutions differ")
	}
}

func BenchmarkFactor(b *testing.B) {
	line := Structure{Sizes: slices.Repeat([]int{8}, 17)}
	for e := range 16 {
		line.Elements = append(line.Elements, []int{e, e + 1})
	}
	for _, s := range []Structure{line, grid(128, 4, 1), grid(32, 2, 16)} {
		a := Analyze(s)
		local := dense.Gram(normal(len(a.places[0]), 99, 1))
		element := func(_ int, out dense.Matrix) { copy(out.Data, local.Data) }
		f, err := a.Factor(b.Context(), element)
		if err != nil {
			b.Fatal(err)
		}
		one, many := dense.New(a.n, 1), dense.New(a.n, 256)
		for name, do := range map[string]func(){
			"analyze":  func() { Analyze(s) },
			"factor":   func() { err = f.Refactor(b.Context(), element) },
			"solve":    func() { f.Solve(one) },
			"draw-256": func() { f.SolveLowerT(many) },
			"invert":   func() { err = f.SelectedInverse(b.Context(), func(int, dense.Matrix) {}) },
		} {
			b.Run(fmt.Sprint(a.n, "/", name), func(b *testing.B) {
				for b.Loop() {
					do()
				}
			})
		}
		if err != nil {
			b.Fatal(err)
		}
	}
}

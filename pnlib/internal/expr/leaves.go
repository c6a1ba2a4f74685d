package expr

// Leaves calls visit with each field in e and the derivative that e takes of it.
func (e *Expr) Leaves(visit func(f Field, order Index)) {
	e.walk(func(n *Expr) {
		if n.kind == leaf {
			visit(n.field, n.index)
		}
	})
}

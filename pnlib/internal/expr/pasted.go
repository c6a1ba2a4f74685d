package expr

import (
	"slices"
	"strings"
)

const (
	derivativeHint = "write a partial derivative as u_x, u_xy or dx(…)"
	comparisonHint = "there are no comparisons; use min(…), max(…) or, for a step, (1 + sign(x - 0.5))/2"
	fractionHint   = "write a fraction with a slash, as in (1/2)*u"
)

// characterHints says what to write in place of characters from other notations.
var characterHints = map[rune]string{
	'"': "unexpected quotation mark; for a second derivative write u'' or u_xx",
	'=': `write one side only, without "=": the right-hand side of an equation is the data`,
	'.': `unexpected "."; there are no methods, so ` + derivativeHint,
	':': `unexpected ":"; write the formula alone, as in -lap(u) + u^3`,
	'@': "write the product of two vectors as dot(a, b)",
	'∂': derivativeHint,
	'<': comparisonHint, '>': comparisonHint, '≤': comparisonHint, '≥': comparisonHint,
	'½': fractionHint, '⅓': fractionHint, '¼': fractionHint, '¾': fractionHint,
}

// foreignDerivative reports whether a name belongs to a derivative in Leibniz's, SymPy's or MATLAB's notation.
func foreignDerivative(name string) bool {
	return slices.Contains([]string{"du", "d2u", "d3u", "d4u", "dudx", "dudy", "dudt", "diff", "Derivative", "del2", "gradient"}, name)
}

// plainName undoes the typography of a name copied from a typeset page, as in 𝑢ₓₓ.
func (l *lexer) plainName(name string) string {
	if _, users := l.scope.lookUp(name); users {
		return name
	}
	if i := strings.IndexAny(name, "ₓᵧₜ"); i > 0 {
		name = name[:i] + "_" + name[i:]
	}
	return strings.Map(func(r rune) rune {
		const firstStyled, lastStyled = '𝐀', '𝚣' // alphabets of 26 capitals and 26 small letters
		switch k := (r - firstStyled) % 52; {
		case r == 'ₓ':
			return 'x'
		case r == 'ᵧ':
			return 'y'
		case r == 'ₜ':
			return 't'
		case r < firstStyled || r > lastStyled:
			return r
		case k < 26:
			return 'A' + k
		default:
			return 'a' + k - 26
		}
	}, name)
}

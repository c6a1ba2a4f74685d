package expr

import (
	"fmt"
	"strings"
	"unicode"
)

// SyntaxError is a fault at one place in a text.
type SyntaxError struct {
	Text    string
	Offset  int // in bytes
	Message string
}

// Error gives the message, then the text around the fault with a caret under it.
func (e *SyntaxError) Error() string {
	const context = 60
	before, after := printable(e.Text[:e.Offset]), printable(e.Text[e.Offset:])
	column := len(before) + 1
	if len(before) > context {
		before = append([]rune("…"), before[len(before)-context:]...)
	}
	if len(after) > context {
		after = append(after[:context], '…')
	}
	return fmt.Sprintf("%s (column %d)\n    %s%s\n    %s^",
		e.Message, column, string(before), string(after), strings.Repeat(" ", len(before)))
}

// printable keeps line breaks and terminal controls out of a message.
func printable(s string) []rune {
	runes := []rune(s)
	for i, r := range runes {
		if !unicode.IsPrint(r) {
			runes[i] = ' '
		}
	}
	return runes
}

// fail abandons a recursive pass over a text; catch turns that into an error.
func fail(offset int, format string, args ...any) {
	panic(&SyntaxError{Offset: offset, Message: fmt.Sprintf(format, args...)})
}

func catch(text string, err *error) {
	switch cause := recover().(type) {
	case nil:
	case *SyntaxError:
		cause.Text = text
		*err = cause
	default:
		panic(cause)
	}
}

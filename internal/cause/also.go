package cause

// Also returns an error that has the text of err, and matches other too, which may be nil.
func Also(err, other error) error { return &alsoError{err, other} }

type alsoError struct {
	error
	other error
}

func (e *alsoError) Unwrap() []error {
	if e.other == nil {
		return []error{e.error}
	}
	return []error{e.error, e.other}
}

// Package cause marks an error with the step that failed and with its fix, so that warnings,
// errors and doctor can choose and arrange reasons without reading their text.
package cause

import (
	"errors"
	"fmt"
	"strings"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// Kind is the name of a step, as users see it. It is empty for an error that has no mark.
type Kind string

// The steps at which a device or a path can fail.
const (
	Library       Kind = "library"
	Provider      Kind = "provider"
	DeviceNode    Kind = "device node"
	DeviceType    Kind = "device type"
	PortState     Kind = "port state"
	GIDTable      Kind = "GID table"
	Partition     Kind = "partition"
	ServiceLevel  Kind = "service level"
	SelfCheck     Kind = "self-check"
	Share         Kind = "share"
	Doorbells     Kind = "doorbell pages"
	LockedMemory  Kind = "locked memory"
	CMAPermission Kind = "cma permission"
)

// The kinds that are no fault of the machine.
const (
	// LeftOut is the user's choice.
	LeftOut Kind = "left out"
	// Lacking is a transport that UCX has and we do not.
	Lacking Kind = "lacking"
	// Inapplicable goes without saying, as that shared memory does not lead to another host.
	Inapplicable Kind = "inapplicable"
)

// IsStep reports whether k is one of the steps.
func (k Kind) IsStep() bool { return k != "" && k != LeftOut && k != Lacking && k != Inapplicable }

// Error is an error with a mark. It matches whatever its problem does.
type Error struct {
	Kind    Kind
	problem error
	fix     string
}

// Errorf is [fmt.Errorf] with a mark.
func Errorf(k Kind, format string, args ...any) *Error {
	return &Error{Kind: k, problem: fmt.Errorf(format, args...)}
}

// Fix returns e with what the user can do about it.
func (e *Error) Fix(format string, args ...any) *Error {
	return &Error{e.Kind, e.problem, fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string {
	if e.fix == "" {
		return e.problem.Error()
	}
	return e.problem.Error() + "; " + e.fix
}

func (e *Error) Unwrap() error { return e.problem }

// Of returns the outermost mark of err.
func Of(err error) Kind {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Kind
	}
	return ""
}

// Default gives err a mark, unless it has one.
func Default(k Kind, err error) error {
	if Of(err) != "" {
		return err
	}
	return &Error{Kind: k, problem: err}
}

// Split returns the text of err without its fix, and the fix if its mark has one.
func Split(err error) (problem, fix string) {
	if e, ok := errors.AsType[*Error](err); ok && e.fix != "" {
		return strings.NewReplacer("; "+e.fix, "", fixLine+e.fix, "").Replace(err.Error()), e.fix
	}
	return err.Error(), ""
}

const fixLine = "\n  fix: "

// Arrange moves the fix of err, which may be nil, to a line of its own. It is for an error
// that a program gets as it is.
func Arrange(err error) error {
	if e, ok := errors.AsType[*Error](err); ok && e.fix != "" {
		return arranged{err}
	}
	return err
}

type arranged struct{ error }

func (a arranged) Error() string {
	problem, fix := Split(a.error)
	return problem + fixLine + fix
}

func (a arranged) Unwrap() error { return a.error }

// Field attaches to a log entry the error that its message tells of. No encoder prints it.
func Field(err error) zap.Field { return zap.Field{Type: zapcore.SkipType, Interface: err} }

// Logged returns the error of an entry's [Field], or nil.
func Logged(fields []zap.Field) error {
	for _, f := range fields {
		if err, ok := f.Interface.(error); ok && f.Type == zapcore.SkipType {
			return err
		}
	}
	return nil
}

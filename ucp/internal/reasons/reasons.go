// Package reasons holds why paths are missing, and makes of that an error which leads with
// the reason that matters.
package reasons

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ucxgo/ucxgo/internal/cause"
	"github.com/ucxgo/ucxgo/ucs"
)

// Weight is how likely a reason is to be the one that the user has to act on.
type Weight uint8

// The weights, from the least.
const (
	Aside    Weight = iota // is in no error
	Evident                // such as that the peer is on another host
	LeftOut                // by a setting
	Minor                  // as for an idle link
	Limited                // a lane that we have carries only messages
	Broken                 // a device of ours fails one of its steps
	Shared                 // the peer has the transport, which we go without or which stays within a host
	Mismatch               // the peer's address rules the path out
	Failed                 // the path was tried
	Lacking                // the user counts on a transport that we do not have
	Refused                // a lane that we have cannot serve this operation
)

// Reason says why a transport, or one device of it, does not serve.
type Reason struct { //nolint:errname // it is an error only so that it can be a cause
	Name, Device string // both are empty if Err says what it is about
	Err          error
	Weight       Weight
	// MessagesOnly is set if the path would have had no RMA either.
	MessagesOnly bool
}

func (r *Reason) subject() string { return strings.TrimSuffix(r.Name+"/"+r.Device, "/") }

func (r *Reason) Error() string { return about(r.subject(), r.Err.Error()) }

func (r *Reason) Unwrap() error { return r.Err }

func about(subject, text string) string {
	if subject == "" {
		return text
	}
	return subject + ": " + text
}

// NotOffered is the error of a transport that the peer's address lacks.
type NotOffered string //nolint:errname // it reads as a sentence in Reason.Err

func (n NotOffered) Error() string { return "the peer does not offer " + string(n) }

// List is in the order that settles ties between weights.
type List []*Reason

// Strings returns a line for each reason.
func (l List) Strings() []string {
	lines := make([]string, len(l))
	for i, r := range l {
		lines[i] = r.Error()
	}
	return lines
}

// maxShown bounds the reasons in an error, and maxNamed the transports or devices of one.
const maxShown, maxNamed = 5, 5

// Explain returns an error that matches what head does. Its first line is head and the
// weightiest problem. Indented lines follow with the fix, which is remedy if that problem
// brings none, and with the next few reasons.
func (l List) Explain(head error, remedy string) error {
	groups := l.groups()
	if len(groups) == 0 {
		return head
	}
	problem, fix := split(groups[0][0].Err)
	lines := []string{fmt.Sprintf("%v: %s", head, groups[0].describe(problem))}
	if fix = cmp.Or(fix, remedy); fix != "" {
		lines = append(lines, "fix: "+fix)
	}
	for _, g := range groups[1:min(len(groups), maxShown)] {
		lines = append(lines, "also "+g.describe(Text(g[0].Err)))
	}
	if more := len(groups) - maxShown; more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	return &explanation{head: head, lead: groups[0][0].Err, text: strings.Join(lines, "\n  ")}
}

// Weightiest returns the reason that an error would lead with, or nil.
func (l List) Weightiest() *Reason {
	if groups := l.groups(); len(groups) > 0 {
		return groups[0][0]
	}
	return nil
}

// groups joins the reasons that have one problem, the weightiest first. A lighter one that only
// repeats it is left out.
func (l List) groups() (groups []List) {
	index := map[string]int{}
	for _, r := range slices.SortedStableFunc(slices.Values(l), func(a, b *Reason) int { return cmp.Compare(b.Weight, a.Weight) }) {
		if r.Weight == Aside {
			break
		}
		text, _ := split(r.Err)
		if errors.As(r.Err, new(NotOffered)) {
			text = NotOffered("").Error()
		}
		if i, seen := index[text]; !seen {
			index[text], groups = len(groups), append(groups, List{r})
		} else if r.Weight == groups[i][0].Weight {
			groups[i] = append(groups[i], r)
		}
	}
	return groups
}

// describe says of a group that its members have a problem.
func (l List) describe(problem string) string {
	subjects := l.distinct((*Reason).subject)
	names := enumerate(l.distinct(func(r *Reason) string { return r.Name }))
	switch {
	case errors.As(l[0].Err, new(NotOffered)):
		return NotOffered(names).Error()
	case len(subjects) <= 2:
		return about(enumerate(subjects), problem)
	case slices.ContainsFunc(l, func(r *Reason) bool { return r.Device == "" }):
		return about(names, problem)
	}
	return about(names+" on "+enumerate(l.distinct(func(r *Reason) string { return r.Device })), problem)
}

func (l List) distinct(part func(*Reason) string) (parts []string) {
	for _, r := range l {
		if p := part(r); p != "" && !slices.Contains(parts, p) {
			parts = append(parts, p)
		}
	}
	slices.Sort(parts)
	return parts
}

// enumerate lists the first few names, and counts the rest.
func enumerate(names []string) string {
	if len(names) > maxNamed+1 {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:maxNamed], ", "), len(names)-maxNamed)
	}
	return strings.Join(names, ", ")
}

// Text is that of err, without a status at its start that says only "no".
func Text(err error) string { return withoutStatus(err.Error()) }

func withoutStatus(text string) string {
	for _, status := range []error{ucs.ErrUnreachable, ucs.ErrUnsupported} {
		text = strings.TrimPrefix(text, status.Error()+": ")
	}
	return text
}

// split finds where to break the first line. An error without a marked fix has it, if at
// all, after its first semicolon, unless that stands in quotes or brackets.
func split(err error) (problem, fix string) {
	problem, fix = cause.Split(err)
	before, after, found := strings.Cut(problem, "; ")
	if fix == "" && found && strings.Count(before, `"`)%2 == 0 && strings.Count(before, "(") == strings.Count(before, ")") {
		problem, fix = before, after
	}
	return withoutStatus(problem), fix
}

type explanation struct {
	head, lead error
	text       string
}

func (e *explanation) Error() string { return e.text }

func (e *explanation) Unwrap() error { return e.head }

// As gives away the mark of the leading reason, but not its statuses, which are the path's
// and not the operation's.
func (e *explanation) As(target any) bool {
	mark, wanted := target.(**cause.Error)
	return wanted && errors.As(e.lead, mark)
}

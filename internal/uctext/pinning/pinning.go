// Package pinning lets an adapter's domain tell ucp what its registrations cost.
package pinning

// Domain is a [uct.Domain] whose registrations count as locked memory, even if another
// domain has pinned the same pages.
type Domain interface {
	// LockedMemoryLimit returns how many bytes the process may lock, or 0 if that is unknown.
	LockedMemoryLimit() uint64
}

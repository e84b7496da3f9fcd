// Package confined tests ucp between two processes that are short of
// descriptors or address space, or are kept apart as containers are.
package confined

// Package seal marks the public interfaces that only ucxgo implements, from more
// than one package. Such an interface may gain methods without breaking anyone.
package seal

// Interface seals an interface that embeds it.
type Interface interface{ sealed() }

// Mark is embedded by each of our implementations. It takes no room unless it is
// the last field.
type Mark struct{}

func (Mark) sealed() {}

package uct

import "fmt"

// Limited is a [Domain] whose device the ranks on a node divide among them.
type Limited interface {
	// Usage returns the same kinds in the same order every time.
	Usage() []Usage
}

// Usage is one kind of object on one device.
type Usage struct {
	Device string `json:"device"`
	Kind   string `json:"kind"`  // such as "queue pairs"; the wording is fixed
	Limit  int    `json:"limit"` // the device's
	Share  int    `json:"share"` // this rank's
	Used   int    `json:"used"`  // by this context
}

// String gives all the figures in a line.
func (u Usage) String() string {
	return fmt.Sprintf("%s of %s: limit %d, share %d, used %d", u.Kind, u.Device, u.Limit, u.Share, u.Used)
}

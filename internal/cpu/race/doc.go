// Package race shows the race detector the ordering that it cannot see: that
// which runs through mapped memory, the kernel or a device.
package race

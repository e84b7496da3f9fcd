// Package faults holds only tests. They show, with exported API alone, that
// gtest.Transport catches each of many broken transports, and for the right
// reason. A copy of the example does not need them.
package faults

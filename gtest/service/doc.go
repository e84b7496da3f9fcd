// Package service tests what a server relies on, with its clients in other processes.
package service

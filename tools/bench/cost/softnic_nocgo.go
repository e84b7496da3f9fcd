//go:build !cgo

package main

import "errors"

type adapter struct{}

func findAdapter() (adapter, error) { return adapter{}, errors.New("build this with CGO_ENABLED=1") }

func (adapter) takeOver()       {}
func (adapter) keepBusy()       {}
func (adapter) release()        {}
func (adapter) step()           {}
func (adapter) entries() uint64 { return 0 }

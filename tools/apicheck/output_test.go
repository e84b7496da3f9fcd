package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestJSONFields(t *testing.T) {
	m := compile(t, strings.ReplaceAll(`
type T struct {
	Rank   *int    'json:"rank"'
	Ports  []port  'json:"ports"'
	Hex    hex     'json:"hex,omitempty"'
	Left   int     'json:"-"'
	hidden int
	port
}
type port struct{ Usable bool }
type hex int
func (hex) MarshalText() ([]byte, error) { return nil, nil }`, "'", "`"))
	assert.Equal(t, []string{".rank number or null", ".ports[].Usable bool", ".hex string, omitempty", ".Usable bool"},
		jsonFields("", m.packages[0].Scope().Lookup("T").Type(), ""))

	_, err := outputFeatures(m)
	assert.ErrorContains(t, err, "the output of info -d, is gone")
}

package main

import (
	"encoding/xml"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPlot(t *testing.T) {
	point := func(transport string, size int, theirs, ours float64) result {
		return result{row: row{transport: transport, size: size}, theirs: spread{median: theirs}, ours: spread{median: ours}}
	}
	var svg struct {
		Panels []struct {
			Lines []struct {
				Points string `xml:"points,attr"`
				Colour string `xml:"stroke,attr"`
			} `xml:"polyline"`
		} `xml:"g"`
	}
	// The axes span 0.5 to 8 MiB and 100 to 10000 MiB/s.
	drawn := plot([]result{point("shm", mib, 5000, 1000), point("shm", 4*mib, 4000, 2000), point("tcp", mib, 2000, 500)})
	require.NoError(t, xml.Unmarshal([]byte(drawn), &svg))
	require.Len(t, svg.Panels, 2)
	lines := map[string]string{}
	for _, line := range svg.Panels[0].Lines {
		lines[line.Colour] = line.Points
	}
	assert.Equal(t, map[string]string{ucxColour: "95.0,237.9 285.0,140.0", ourColour: "95.0,140.0 285.0,97.9"}, lines)
}

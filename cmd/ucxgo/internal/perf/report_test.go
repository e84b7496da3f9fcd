package perf

import (
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucp"
)

func printed(t *testing.T, r Report, test Test) string {
	t.Helper()
	var text strings.Builder
	r.Results, r.Notes = &text, io.Discard
	r.begin(&side{test: test, size: 1 << 19}, &Params{})
	r.progress(sample{1e-3, span{500, time.Second}, span{500, time.Second}})
	require.NoError(t, r.end(sample{4e-4, span{1500, time.Second}, span{2000, 2 * time.Second}}, allocations{}, new(ucp.Stats), new(ucp.Stats)))
	return text.String()
}

func TestCSV(t *testing.T) {
	const header = "iterations,50.0_percentile_lat,avg_lat,overall_lat,avg_bw,overall_bw,avg_mr,overall_mr\n"
	assert.Equal(t, header+
		"500,1000.000,2000.000,2000.000,250.00,250.00,500,500\n"+
		"2000,400.000,666.667,1000.000,750.00,500.00,1500,1000\n", printed(t, Report{CSV: true}, Test{}))
	assert.Equal(t, header+"2000,200.000,333.333,500.000,1500.00,1000.00,3000,2000\n",
		printed(t, Report{CSV: true, FinalOnly: true}, Test{pingPong: true}), "a round trip is two messages")
}

func TestTable(t *testing.T) {
	const row = "                  2000    400.000   666.667  1000.000      750.00     500.00        1500        1000\n"
	assert.Regexp(t, `(?s) overhead \(usec\).*Stage.*\n\[thread 0\] +500 .*\nFinal:`+row+"$", printed(t, Report{}, Test{column: "overhead"}))
	assert.Regexp(t, `-\+\n      `+row+"$", printed(t, Report{FinalOnly: true}, Test{}))
}

func TestLostResultsAreAFailure(t *testing.T) {
	r := Report{Results: (*os.File)(nil), Notes: io.Discard}
	assert.ErrorIs(t, r.end(sample{}, allocations{}, new(ucp.Stats), new(ucp.Stats)), os.ErrInvalid)
}

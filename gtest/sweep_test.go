package gtest_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/uct"
)

// listening keeps a test's errors, and does not fail it.
type listening struct {
	testing.TB
	errors []string
}

func (l *listening) Errorf(format string, args ...any) {
	l.errors = append(l.errors, fmt.Sprintf(format, args...))
}

func TestTheSweepReportsEachBlockedSL(t *testing.T) {
	model, err := ibmock.LoadHost("../contrib/ibmock/testdata/hosts/blocked-sls.json")
	require.NoError(t, err)
	fabric := gtest.NewFabric(t, model)
	side := func() ucp.Options {
		return ucp.Options{Config: gtest.Env(), Transports: []uct.Transport{ucp.RDMATransport(fabric.NewHost())}}
	}
	report := &listening{TB: t}
	gtest.SweepSLs(report, side(), side())

	require.Len(t, report.errors, 8, "%q", report.errors)
	for i, text := range report.errors {
		require.Regexp(t, fmt.Sprintf(`^SL %d: .*mlx5_0:1.*SL %[1]d\b`, 8+i), text)
	}
	t.Log(report.errors[0])
}

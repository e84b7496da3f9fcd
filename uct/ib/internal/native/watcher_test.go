package native

import (
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/sys/unix"
)

func TestWatcher(t *testing.T) {
	defer goleak.VerifyNone(t)
	var pipe [2]int
	require.NoError(t, unix.Pipe2(pipe[:], unix.O_CLOEXEC))
	got := make(chan byte, 3)
	w, err := watch(pipe[0], func() error {
		var b [1]byte
		_, err := unix.Read(pipe[0], b[:])
		if err == nil {
			got <- b[0]
		}
		return err
	})
	require.NoError(t, err)
	for _, burst := range []string{"abc", "d"} {
		_, err = unix.Write(pipe[1], []byte(burst))
		require.NoError(t, err)
		for _, want := range []byte(burst) {
			require.Equal(t, want, <-got)
		}
	}
	w.stop()
	require.NoError(t, unix.Close(pipe[0]), "the descriptor is still the caller's")
	require.NoError(t, unix.Close(pipe[1]))
}

func TestWatcherStopsAmidEndlessEvents(t *testing.T) {
	defer goleak.VerifyNone(t)
	fd, err := unix.Eventfd(1, unix.EFD_CLOEXEC)
	require.NoError(t, err)
	called := make(chan struct{}, 1)
	w, err := watch(fd, func() error {
		select {
		case called <- struct{}{}:
		default:
		}
		return nil
	})
	require.NoError(t, err)
	<-called
	w.stop()
	require.NoError(t, unix.Close(fd))
}

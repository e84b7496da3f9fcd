package core

import (
	"errors"

	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/ucs"
)

// logOpened follows each handshake, of which a C peer may make two.
func (e *Endpoint) logOpened() {
	newlyNamed := e.openedUnnamed && e.peer.Worker != 0
	if e.opened && !newlyNamed || e.hidden {
		return
	}
	message := "endpoint opened"
	if newlyNamed {
		message = "endpoint named"
	}
	e.opened, e.openedUnnamed = true, e.peer.Worker == 0
	entry := e.worker.Log.Check(zap.InfoLevel, message)
	if entry == nil {
		return
	}
	var lanes []string
	for l := range e.OpenLanes() {
		lanes = append(lanes, l.String())
	}
	entry.Write(e.logFields(zap.String("transport", e.messages.Iface.Name), zap.Strings("lanes", lanes))...)
}

// logEnded says why an endpoint has ended. Of one that never opened it tells only a failure.
func (e *Endpoint) logEnded() {
	level, message := zap.InfoLevel, "endpoint ended"
	if !e.opened {
		if !e.endedByFailure() {
			return
		}
		message = "connection failed"
	}
	if e.hidden {
		level = zap.DebugLevel
	}
	switch entry := e.worker.Log.Check(level, message); {
	case entry == nil:
	case e.endedByFailure():
		entry.Write(e.logFields(zap.String("reason", "failed"), zap.Error(e.err))...)
	case errors.Is(e.err, ucs.ErrClosed):
		entry.Write(e.logFields(zap.String("reason", "closed by us"))...)
	default:
		entry.Write(e.logFields(zap.String("reason", "closed by the peer"))...)
	}
}

func (e *Endpoint) logFields(more ...zap.Field) []zap.Field {
	_, remote := e.Addrs()
	address := remote.String()
	if e.socket != nil && e.socket.Client != "" {
		address = e.socket.Client
	}
	return append([]zap.Field{zap.String("peer", e.PeerName()), zap.String("address", address)}, more...)
}

package nixl

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/ucxgo/ucxgo/ucs"
)

// On NIXL's socket, a frame is a length of 8 bytes, this mark, a verb and a body.
const frameMark = "NIXLCOMM:"

// The verbs.
const (
	verbSend       = "SEND" // asks for a LOAD in return
	verbLoad       = "LOAD" // carries metadata, and has no answer
	verbInvalidate = "INVL" // carries the name of an agent to forget
)

const (
	frameLengthSize = 8
	frameHeadSize   = len(frameMark) + len(verbSend)
)

// writeFrame writes one whose body is the concatenation of parts.
func writeFrame(w io.Writer, verb string, parts ...[]byte) error {
	head := append(le.AppendUint64(nil, uint64(frameHeadSize+totalLength(parts))), frameMark+verb...)
	frame := append(net.Buffers{head}, parts...)
	_, err := frame.WriteTo(w)
	return err
}

// readFrameHead returns a frame's verb, and the length of the body that follows.
func readFrameHead(r io.Reader) (verb string, length int, err error) {
	var head [frameLengthSize + frameHeadSize]byte
	if _, err := io.ReadFull(r, head[:]); err != nil {
		return "", 0, err
	}
	size := le.Uint64(head[:])
	rest, marked := bytes.CutPrefix(head[frameLengthSize:], []byte(frameMark))
	switch {
	case !marked || size < uint64(frameHeadSize):
		return "", 0, fmt.Errorf("%w: no frame of NIXL begins with %q", ucs.ErrInvalid, head)
	case size-uint64(frameHeadSize) > maxMetadata:
		return "", 0, fmt.Errorf("%w: a frame of %d bytes, where metadata has at most %d", ucs.ErrLimit, size, maxMetadata)
	}
	return string(rest), int(size) - frameHeadSize, nil
}

// readFrameBody takes memory only as the bytes arrive.
func readFrameBody(r io.Reader, length int) ([]byte, error) {
	var body bytes.Buffer
	_, err := io.CopyN(&body, r, int64(length))
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return body.Bytes(), err
}

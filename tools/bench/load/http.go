package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"

	"github.com/ucxgo/ucxgo/ucp"
)

func serveHTTP(w *ucp.Worker) (net.Addr, error) {
	listener, err := listenStreams(w)
	if err != nil {
		return nil, err
	}
	echo := func(answer http.ResponseWriter, request *http.Request) {
		if body, err := io.ReadAll(request.Body); err == nil {
			_, _ = answer.Write(body) // the client checks the length
		}
	}
	go func() { exit(http.Serve(listener, http.HandlerFunc(echo))) }()
	return listener.Addr(), nil
}

// dialHTTP keeps a connection alive for each caller.
func dialHTTP(w *ucp.Worker, address string, callers int) ([]call, error) {
	client := &http.Client{Transport: &http.Transport{DialContext: streamDialer(w), MaxIdleConnsPerHost: callers}}
	url, body := "http://"+address, make([]byte, requestSize)
	post := func() error {
		answer, err := client.Post(url, "application/octet-stream", bytes.NewReader(body))
		if err != nil {
			return err
		}
		n, err := io.Copy(io.Discard, answer.Body)
		if err == nil && n != requestSize {
			err = fmt.Errorf("the answer is %s, with %d bytes", answer.Status, n)
		}
		return errors.Join(err, answer.Body.Close())
	}
	return slices.Repeat([]call{post}, callers), nil
}

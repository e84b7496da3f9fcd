package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/ucxgo/ucxgo/ucp"
)

// tenant has blocks of its own, whose key only its clients get.
type tenant struct {
	name   string
	blocks *ucp.Memory
}

// tenants are found by the hash of their token, so that the time of a look-up gives none away.
type tenants map[[sha256.Size]byte]*tenant

// newTenants takes a list such as "blue=TOKEN,red=TOKEN". With none there is one tenant, whose
// clients give no token.
func newTenants(node *ucp.Context, list string) (tenants, error) {
	entries := strings.FieldsFunc(list, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	open := len(entries) == 0
	if open {
		entries = []string{"default="}
	}
	all := tenants{}
	for i, entry := range entries {
		name, token, _ := strings.Cut(entry, "=")
		hash := sha256.Sum256([]byte(token))
		if name == "" || token == "" && !open || all[hash] != nil {
			return nil, fmt.Errorf("entry %d of KVCACHE_TENANTS must be NAME=TOKEN, with a token of its own", i+1)
		}
		// Unlike a slice given to Register, an Alloc can be mapped by clients on this host.
		blocks, err := node.Alloc(serverBlocks*blockSize, ucp.RemoteRead|ucp.RemoteWrite)
		if err != nil {
			return nil, err
		}
		all[hash] = &tenant{name, blocks}
	}
	return all, nil
}

// admit makes a client's tenant the value of its endpoint.
func (all tenants) admit(_ context.Context, c ucp.Client) (any, error) {
	if t := all[sha256.Sum256(c.Hello)]; t != nil {
		return t, nil
	}
	return nil, errors.New("no tenant has this KVCACHE_TOKEN")
}

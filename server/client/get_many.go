package client

import (
	"context"

	dreyv1 "github.com/dreydb/drey/server/proto/drey/v1"
)

// Lookup is one key to read, for [Client.GetMany].
type Lookup struct {
	in  []string
	key []byte
}

// Get is [Client.Get] as a lookup.
func Get(key []byte) Lookup { return Lookup{key: key} }

// In moves the lookup to the bucket at a path below the client's.
func (l Lookup) In(path ...string) Lookup {
	l.in = path
	return l
}

// GetMany returns a value for each lookup, in order, from one snapshot. It is nil only
// if the key or its bucket is missing. Together the values may have up to 64 MiB.
func (c *Client) GetMany(ctx context.Context, lookups ...Lookup) ([][]byte, error) {
	request := &dreyv1.GetManyRequest{Stale: c.stale}
	for _, lookup := range lookups {
		request.Lookups = append(request.Lookups, &dreyv1.Lookup{Bucket: join(c.path, lookup.in), Key: lookup.key})
	}
	var response *dreyv1.GetManyResponse
	err := c.pool.retry(ctx, c.stale, c.pool.atAny(func(ctx context.Context, s *server) (err error) {
		response, err = s.data.GetMany(ctx, request)
		return err
	}))
	if err != nil {
		return nil, c.pool.explain(err)
	}
	values := make([][]byte, len(response.GetResults()))
	for i, result := range response.GetResults() {
		if result.GetFound() {
			values[i] = present(result.GetValue())
		}
	}
	return values, nil
}

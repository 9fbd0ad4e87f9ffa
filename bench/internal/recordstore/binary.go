package recordstore

import (
	"encoding/binary"
	"errors"
)

// An item's binary form is three numbers of 8 bytes, the lengths of two strings in 2 bytes
// each, a byte for InStock, and then the three strings.
const binaryHeadBytes = 3*8 + 2*2 + 1

var (
	order      = binary.LittleEndian
	errNotItem = errors.New("the bytes are not an item")
)

func encodeItem(item Item) ([]byte, error) {
	data := make([]byte, binaryHeadBytes, binaryHeadBytes+len(item.SKU)+len(item.Owner)+len(item.Summary))
	order.PutUint64(data, uint64(item.ID))
	order.PutUint64(data[8:], uint64(item.Updated))
	order.PutUint64(data[16:], uint64(item.Price))
	order.PutUint16(data[24:], uint16(len(item.SKU)))
	order.PutUint16(data[26:], uint16(len(item.Owner)))
	if item.InStock {
		data[28] = 1
	}
	return append(append(append(data, item.SKU...), item.Owner...), item.Summary...), nil
}

func decodeItem(data []byte, item *Item) error {
	if len(data) < binaryHeadBytes {
		return errNotItem
	}
	text, skuEnd := string(data[binaryHeadBytes:]), int(order.Uint16(data[24:]))
	ownerEnd := skuEnd + int(order.Uint16(data[26:]))
	if ownerEnd > len(text) {
		return errNotItem
	}
	*item = Item{
		ID: int64(order.Uint64(data)), Updated: int64(order.Uint64(data[8:])), Price: int64(order.Uint64(data[16:])),
		InStock: data[28] == 1, SKU: text[:skuEnd], Owner: text[skuEnd:ownerEnd], Summary: text[ownerEnd:],
	}
	return nil
}

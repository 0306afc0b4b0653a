package state

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"

	"github.com/fxamacker/cbor/v2"
	bolt "go.etcd.io/bbolt"

	"labeltide/internal/codec"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// checksum covers the key too, so that a value cannot pass for another's.
func checksum(key, data []byte) uint32 {
	return crc32.Update(crc32.Checksum(key, castagnoli), castagnoli, data)
}

func put(bucket *bolt.Bucket, key []byte, value any) error {
	data, err := cbor.Marshal(value)
	if err != nil {
		return err
	}
	return bucket.Put(key, binary.BigEndian.AppendUint32(data, checksum(key, data)))
}

func decode(key, value []byte, into any) error {
	end := len(value) - crc32.Size
	if end < 0 || binary.BigEndian.Uint32(value[end:]) != checksum(key, value[:end]) {
		return fmt.Errorf("%w (the value of key %x is missing or fails its checksum)", ErrDamaged, key)
	}
	return codec.Unmarshal(value[:end], into)
}

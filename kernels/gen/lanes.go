package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// These serve the routines that work on bytes and whole numbers, in AVX-512.

var globals = map[string]Mem{}

// global returns read-only data, which it defines at its first use.
func global(name string, words ...uint64) Mem {
	if _, isDefined := globals[name]; !isDefined {
		globals[name] = GLOBL(name, RODATA|NOPTR)
		for i, word := range words {
			DATA(8*i, U64(word))
		}
	}
	return globals[name]
}

// number returns eight bytes in memory.
func number(value uint64) Mem { return global(fmt.Sprintf("number%x", value), value) }

// byPlace returns a vector in memory, given the byte at each place.
func byPlace(name string, byteAt func(place int) int) Mem {
	var words [8]uint64
	for place := range 64 {
		words[place/8] |= uint64(byteAt(place)) << (place % 8 * 8)
	}
	return global(name, words[:]...)
}

func eachByte(value byte) Mem {
	return byPlace(fmt.Sprintf("each%x", value), func(int) int { return int(value) })
}

func placesInLane() Mem { return byPlace("placesInLane", func(i int) int { return i % 8 }) }

func loaded(from Mem) reg.VecVirtual {
	v := ZMM()
	VMOVDQU64(from, v)
	return v
}

// lowBytes keeps so many of each lane of eight bytes.
func lowBytes(v reg.VecVirtual, n int) reg.VecVirtual {
	low := ZMM()
	VPANDQ_BCST(number(1<<(8*n)-1), v, low)
	return low
}

func asMask(bits reg.Register) reg.OpmaskVirtual {
	mask := K()
	KMOVQ(bits, mask)
	return mask
}

func asBits(mask reg.Register) reg.GPVirtual {
	bits := GP64()
	KMOVQ(mask, bits)
	return bits
}

// nonZero returns a bit for each byte.
func nonZero(v reg.VecVirtual) reg.GPVirtual {
	mask := K()
	VPTESTMB(v, v, mask)
	return asBits(mask)
}

// shifted returns a copy that SHLQ or SHRQ has moved by one bit.
func shifted(shift func(...Op), bits reg.Register) reg.GPVirtual {
	moved := clone(bits)
	shift(U8(1), moved)
	return moved
}

// bytesBetween returns a bit for each byte from least to most.
func bytesBetween(v reg.VecVirtual, least, most byte) reg.GPVirtual {
	fits := K()
	if least == most {
		VPCMPEQB(eachByte(least), v, fits)
		return asBits(fits)
	}
	VPCMPUB(atLeast, eachByte(least), v, fits)
	VPCMPUB(atMost, eachByte(most), v, fits, fits)
	return asBits(fits)
}

// gathered returns the eight bytes at each lane's place in a table, whose entries have some size.
func gathered(table reg.Register, places reg.VecVirtual, size uint8) reg.VecVirtual {
	entries, lanes := ZMM(), K()
	KXNORW(reg.K0, reg.K0, lanes)
	VPXORQ(entries, entries, entries)
	VPGATHERQQ(at(table).Idx(places, size), lanes, entries)
	return entries
}

func hasBit(v reg.VecVirtual, bit uint64) reg.OpmaskVirtual {
	lanes := K()
	VPTESTMQ_BCST(number(bit), v, lanes)
	return lanes
}

func equals(v reg.VecVirtual, value uint64) reg.OpmaskVirtual {
	lanes := K()
	VPCMPEQQ_BCST(number(value), v, lanes)
	return lanes
}

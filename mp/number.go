package mp

import (
	"errors"
	"fmt"
	"reflect"
	"unsafe"
)

type integer interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64
}

type ordered interface{ integer | ~float32 | ~float64 }

// A Number is what messages are made of. Types with the same underlying type match each other.
type Number interface {
	ordered | ~complex64 | ~complex128
}

// An Op combines the ranks' values, element by element.
type Op uint8

// Min and Max are not for complex numbers. They give NaN if any value is NaN.
const (
	Sum Op = iota + 1
	Product
	Min
	Max
)

func (op Op) String() string {
	if op < Sum || op > Max {
		return fmt.Sprintf("Op(%d)", uint8(op))
	}
	return [...]string{Sum: "Sum", Product: "Product", Min: "Min", Max: "Max"}[op]
}

// An element is the reflect.Kind of a Number.
type element uint8

func elementOf[T Number]() element { return element(reflect.TypeFor[T]().Kind()) }

func (e element) String() string { return reflect.Kind(e).String() }

// A combiner folds src into dst. Both have the same length.
type combiner func(dst, src []byte)

// elements has an entry for every byte, so that none from the wire is out of range.
var elements = [256]elementType{
	reflect.Int: orderedType[int](), reflect.Int8: orderedType[int8](), reflect.Int16: orderedType[int16](),
	reflect.Int32: orderedType[int32](), reflect.Int64: orderedType[int64](),
	reflect.Uint: orderedType[uint](), reflect.Uint8: orderedType[uint8](), reflect.Uint16: orderedType[uint16](),
	reflect.Uint32: orderedType[uint32](), reflect.Uint64: orderedType[uint64](),
	reflect.Float32: orderedType[float32](), reflect.Float64: orderedType[float64](),
	reflect.Complex64: numberType[complex64](), reflect.Complex128: complexType(),
}

type elementType struct {
	size int
	ops  [Max + 1]combiner
	sum4 func(dst, a, b, c, d []byte)
}

func numberType[T Number]() elementType {
	return elementType{int(unsafe.Sizeof(T(0))), [...]combiner{Sum: add[T], Product: multiply[T], Max: nil}, sum4[T]}
}

func orderedType[T ordered]() elementType {
	t := numberType[T]()
	t.ops[Min], t.ops[Max] = least[T], greatest[T]
	return t
}

// complexType rounds each term of a product. Where the compiler fuses them, as on arm64, a·b and
// b·a would differ, and so would the results of two ranks. A complex64's terms are exact.
func complexType() elementType {
	t := numberType[complex128]()
	t.ops[Product] = func(dst, src []byte) {
		d := valuesOf[complex128](dst)
		for i, b := range valuesOf[complex128](src) {
			a := d[i]
			d[i] = complex(float64(real(a)*real(b))-float64(imag(a)*imag(b)), float64(real(a)*imag(b))+float64(imag(a)*real(b)))
		}
	}
	return t
}

func (e element) size() int { return elements[e].size }

func (e element) combiner(op Op) (combiner, error) {
	if op > Max || elements[e].ops[op] == nil {
		return nil, fmt.Errorf("mp: %v is not defined for %v", op, e)
	}
	return elements[e].ops[op], nil
}

func bytesOf[T Number](values []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(T(0))))
}

func valuesOf[T Number](bytes []byte) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(bytes))), len(bytes)/int(unsafe.Sizeof(T(0))))
}

// add is unrolled, since sums are most of what programs reduce.
func add[T Number](dst, src []byte) {
	d, s := valuesOf[T](dst), valuesOf[T](src)
	i := 0
	for ; i+8 <= len(d); i += 8 {
		d, s := (*[8]T)(d[i:i+8]), (*[8]T)(s[i:i+8])
		d[0] += s[0]
		d[1] += s[1]
		d[2] += s[2]
		d[3] += s[3]
		d[4] += s[4]
		d[5] += s[5]
		d[6] += s[6]
		d[7] += s[7]
	}
	for ; i < len(d); i++ {
		d[i] += s[i]
	}
}

// sum4 has the bits of three adds in a row, for a third of their stores. dst may be a.
func sum4[T Number](dst, a, b, c, d []byte) {
	sums := valuesOf[T](dst)
	w, x, y, z := valuesOf[T](a)[:len(sums)], valuesOf[T](b)[:len(sums)], valuesOf[T](c)[:len(sums)], valuesOf[T](d)[:len(sums)]
	for i := range sums {
		sums[i] = w[i] + x[i] + y[i] + z[i]
	}
}

func multiply[T Number](dst, src []byte) {
	d := valuesOf[T](dst)
	for i, value := range valuesOf[T](src) {
		d[i] *= value
	}
}

func least[T ordered](dst, src []byte) {
	d := valuesOf[T](dst)
	for i, value := range valuesOf[T](src) {
		d[i] = min(d[i], value)
	}
}

func greatest[T ordered](dst, src []byte) {
	d := valuesOf[T](dst)
	for i, value := range valuesOf[T](src) {
		d[i] = max(d[i], value)
	}
}

func checkApart(a, b []byte) error {
	from, to := uintptr(unsafe.Pointer(unsafe.SliceData(a))), uintptr(unsafe.Pointer(unsafe.SliceData(b)))
	if len(a) > 0 && len(b) > 0 && from < to+uintptr(len(b)) && to < from+uintptr(len(a)) {
		return errors.New("mp: the slice to send and the slice to receive into overlap")
	}
	return nil
}

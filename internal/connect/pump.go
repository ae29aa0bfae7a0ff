package connect

import "io"

// Pump copies until either side fails, and returns the error that ended src, which
// is io.EOF at its true end, or nil if dst failed. A root holds several for each node
// and most carry little, so the buffer starts small.
func Pump(dst io.Writer, src io.Reader) (readErr error) {
	// Odd sizes seldom match what has arrived, so a full read means that more waits.
	const small, large = 511, 511 << 6
	for buffer := make([]byte, small); ; {
		n, readErr := src.Read(buffer)
		if n > 0 {
			if _, err := dst.Write(buffer[:n]); err != nil {
				return nil //nolint:nilerr // see above
			}
		}
		if readErr != nil {
			return readErr
		}
		if n == len(buffer) && n < large {
			buffer = make([]byte, 4*n)
		}
	}
}

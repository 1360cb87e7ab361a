package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/fxamacker/cbor/v2"
	"github.com/klauspost/compress/zstd"
)

// A frame is a header, a CBOR array of messages, and a tail of raw bytes. The
// header has a byte that is 1 if the rest is compressed, the length of the rest
// as sent, and the length of the array; lengths are 32 bits, big-endian.
const (
	headerSize = 9

	// MaxMessages and MaxFrame bound one frame.
	MaxMessages = 4096
	MaxFrame    = 4 << 20

	// Smaller frames are not worth the compressor's time.
	compressAbove = 1 << 10
)

// ErrMalformed reports a frame that breaks the format or its limits.
var ErrMalformed = errors.New("malformed frame")

// File names are bytes, not UTF-8, so strings travel as byte strings.
var (
	encoding = must(cbor.EncOptions{String: cbor.StringToByteString}.EncMode())
	decoding = must(cbor.DecOptions{
		ByteStringToString: cbor.ByteStringToStringAllowed,
		MaxArrayElements:   MaxMessages,
		MaxNestedLevels:    8,
		IndefLength:        cbor.IndefLengthForbidden,
		TagsMd:             cbor.TagsForbidden,
	}.DecMode())

	// A compressor holds about 3 MiB, which a pool gives up once it is out of use.
	compressors = sync.Pool{New: func() any {
		return must(zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false),
			zstd.WithWindowSize(1<<20), zstd.WithEncoderConcurrency(1)))
	}}
	decompressor = sync.OnceValue(func() *zstd.Decoder {
		return must(zstd.NewReader(nil, zstd.WithDecoderMaxMemory(MaxFrame), zstd.WithDecoderConcurrency(2)))
	})
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Message is the set of types that frames carry.
type Message interface {
	Request | Fact | *Op | Range | Piece
}

// Write sends one frame, compressed if that is worthwhile.
func Write[M Message](w io.Writer, messages []M, tail []byte) error {
	frame, err := beginFrame(messages, len(tail))
	if err != nil {
		return err
	}
	frame = append(frame, tail...)
	if len(frame) > compressAbove {
		packed := append(make([]byte, 0, len(frame)/2), frame[:headerSize]...)
		compressor := compressors.Get().(*zstd.Encoder)
		frame = compressor.EncodeAll(frame[headerSize:], packed)
		compressors.Put(compressor)
		frame[0] = 1
		binary.BigEndian.PutUint32(frame[1:], uint32(len(frame)-headerSize))
	}
	_, err = w.Write(frame)
	return err
}

// beginFrame encodes all of an uncompressed frame but its tail.
func beginFrame[M Message](messages []M, tailSize int) ([]byte, error) {
	head, err := encoding.Marshal(messages)
	if err != nil {
		return nil, err
	}
	frame := make([]byte, 1, headerSize+len(head))
	frame = binary.BigEndian.AppendUint32(frame, uint32(len(head)+tailSize))
	frame = binary.BigEndian.AppendUint32(frame, uint32(len(head)))
	return append(frame, head...), nil
}

// A Reader reads the frames of one stream.
type Reader[M Message] struct {
	stream io.Reader
	buffer []byte
}

// NewReader returns a Reader of stream.
func NewReader[M Message](stream io.Reader) *Reader[M] {
	return &Reader[M]{stream: stream}
}

// Read returns the next frame. The tail is valid until the next call.
func (r *Reader[M]) Read() (messages []M, tail []byte, err error) {
	var header [headerSize]byte
	if _, err := io.ReadFull(r.stream, header[:]); err != nil {
		return nil, nil, err
	}
	size, headSize := binary.BigEndian.Uint32(header[1:]), binary.BigEndian.Uint32(header[5:])
	if header[0] > 1 || size > MaxFrame {
		return nil, nil, fmt.Errorf("%w: encoding %d, %d bytes", ErrMalformed, header[0], size)
	}
	if cap(r.buffer) < int(size) {
		r.buffer = make([]byte, size, size+size/8)
	}
	body := r.buffer[:size]
	if _, err := io.ReadFull(r.stream, body); err != nil {
		return nil, nil, err
	}
	if header[0] == 1 {
		if body, err = decompressor().DecodeAll(body, nil); err != nil {
			return nil, nil, fmt.Errorf("%w: %w", ErrMalformed, err)
		}
	}
	if int64(headSize) > int64(len(body)) {
		return nil, nil, fmt.Errorf("%w: its messages overrun it", ErrMalformed)
	}
	if err := decoding.Unmarshal(body[:headSize], &messages); err != nil {
		return nil, nil, fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	return messages, body[headSize:], nil
}

package snapshot

import (
	"bytes"
	"crypto/sha1"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/klauspost/compress/s2"

	"gantry/tools/safefile"
)

// contentID is the raw SHA-1 object name that git computes for the same blob,
// so that a staged blob can be looked up by its object name.
type contentID string

const contentIDBytes = sha1.Size

func hashContent(content []byte) contentID {
	hash := sha1.New()
	fmt.Fprintf(hash, "blob %d\x00", len(content))
	hash.Write(content)
	return contentID(hash.Sum(nil))
}

var (
	errContentMissing  = errors.New("its saved copy is missing or corrupt")
	errContentTooLarge = errors.New("its saved copy is too large to load into memory")
)

// pack stores compressed content in one file. All methods but retainFrames and
// syncFile are safe for concurrent use.
type pack struct {
	mu          sync.Mutex
	log         logFile
	framesByKey map[contentID]frame
}

func (p *pack) loadUpdates() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log.readNewFrames(func() { p.framesByKey = map[contentID]frame{} }, func(key contentID, f frame) { p.framesByKey[key] = f })
}

func (p *pack) hasContent(key contentID) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	_, ok := p.framesByKey[key]
	if !ok {
		_, ok = p.framesByKey[getManifestKey(key)]
	}
	return ok
}

func (p *pack) getSize() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log.endOffset
}

func (p *pack) putContent(key contentID, content []byte) error {
	if p.hasContent(key) {
		return nil
	}
	if len(content) > chunkSize {
		_, err := streamContent(bytes.NewReader(content), int64(len(content)), p)
		return err
	}
	frameBytes := newFrame(s2.MaxEncodedLen(len(content)))
	body := s2.Encode(frameBytes[frameHeaderSize:cap(frameBytes)], content) //nolint:staticcheck // the pack format stores S2 blocks
	return p.appendFrame(key, frameBytes[:frameHeaderSize+len(body)])
}

func (p *pack) appendFrame(key contentID, frameBytes []byte) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	f, err := p.log.appendFrame(key, frameBytes)
	if err == nil {
		p.framesByKey[key] = f
	}
	return err
}

// getContent returns the content of key. It fails above maxLoadBytes bytes.
func (p *pack) getContent(key contentID) ([]byte, error) {
	chunkedReader := p.readManifest(key)
	if chunkedReader == nil {
		return p.decodeFrame(key)
	}
	if chunkedReader.byteCount > maxLoadBytes {
		return nil, errContentTooLarge
	}
	content := make([]byte, chunkedReader.byteCount)
	_, err := io.ReadFull(io.NewSectionReader(chunkedReader, 0, chunkedReader.byteCount), content)
	return content, err
}

func (p *pack) readFrameBody(key contentID) []byte {
	p.mu.Lock()
	defer p.mu.Unlock()
	if f, ok := p.framesByKey[key]; ok {
		if frameBytes, err := p.log.readFrame(f); err == nil {
			return frameBytes[frameHeaderSize:]
		}
	}
	return nil
}

// decodeFrame returns the verified content of a frame, or errContentMissing.
func (p *pack) decodeFrame(key contentID) ([]byte, error) {
	body := p.readFrameBody(key)
	if decodedBytes, err := s2.DecodedLen(body); err == nil && decodedBytes <= maxLoadBytes { // format 1 stored up to maxLoadBytes bytes in one frame
		if content, err := s2.Decode(nil, body); err == nil && hashContent(content) == key {
			return content, nil
		}
	}
	p.dropFrame(key)
	return nil, errContentMissing
}

// dropFrame removes a corrupt frame from p.frames, so it can be saved again.
func (p *pack) dropFrame(key contentID) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.framesByKey, key)
}

// syncFile makes the content durable across a power failure.
func (p *pack) syncFile() error {
	if p.log.file == nil {
		return nil
	}
	return p.log.file.Sync()
}

func (p *pack) retainFrames(liveKeys map[contentID]bool) error {
	frames := make(map[contentID]frame, len(liveKeys))
	err := p.log.replaceFile(func(newLog *logFile) error {
		for key, f := range p.framesByKey {
			if !liveKeys[key] {
				continue
			}
			frameBytes, err := p.log.readFrame(f)
			if err == nil {
				frames[key], err = newLog.appendFrame(key, frameBytes)
			}
			if err != nil {
				return err
			}
		}
		return newLog.file.Sync()
	})
	if err == nil {
		p.framesByKey = frames
	}
	return err
}

// chunkSize is the largest content that the pack stores in one frame. Larger
// content is a manifest frame, which contains its size and the IDs of its chunks.
const chunkSize = 1 << 20

const manifestHeaderSize = 8

func getManifestKey(key contentID) contentID {
	if key == "" {
		return ""
	}
	return contentID([]byte{^key[0]}) + key[1:]
}

// streamContent returns the ID of the first byteCount bytes of source, using memory
// for one chunk. If destination is not nil, it also stores the content there.
func streamContent(source io.Reader, byteCount int64, destination *pack) (contentID, error) {
	hash := sha1.New()
	fmt.Fprintf(hash, "blob %d\x00", byteCount)
	manifest := binary.LittleEndian.AppendUint64(newFrame(0), uint64(byteCount))
	buffer := make([]byte, min(byteCount, chunkSize))
	for remainingBytes := byteCount; remainingBytes > 0; remainingBytes -= chunkSize {
		chunk := buffer[:min(remainingBytes, chunkSize)]
		if _, err := io.ReadFull(source, chunk); err != nil {
			return "", err
		}
		hash.Write(chunk)
		if destination == nil {
			continue
		}
		chunkKey := hashContent(chunk)
		if err := destination.putContent(chunkKey, chunk); err != nil {
			return "", err
		}
		manifest = append(manifest, chunkKey...)
	}
	key := contentID(hash.Sum(nil))
	if destination == nil || destination.hasContent(key) {
		return key, nil
	}
	return key, destination.appendFrame(getManifestKey(key), manifest)
}

// chunkedContent reads content that the pack stores in chunks. It verifies each chunk's hash.
type chunkedContent struct {
	pack      *pack
	key       contentID
	byteCount int64
	chunkKeys []contentID

	cachedIndex int64
	cachedChunk []byte
}

// readManifest returns a reader for key, or nil if key has no valid manifest.
func (p *pack) readManifest(key contentID) *chunkedContent {
	body := p.readFrameBody(getManifestKey(key))
	if len(body) < manifestHeaderSize {
		return nil
	}
	content := &chunkedContent{pack: p, key: key, byteCount: int64(binary.LittleEndian.Uint64(body)), cachedIndex: -1}
	for chunkKey := range slices.Chunk(body[manifestHeaderSize:], contentIDBytes) {
		content.chunkKeys = append(content.chunkKeys, contentID(chunkKey))
	}
	if content.byteCount <= 0 || (content.byteCount-1)/chunkSize+1 != int64(len(content.chunkKeys)) {
		p.dropFrame(getManifestKey(key))
		return nil
	}
	return content
}

func (c *chunkedContent) Size() int64 { return c.byteCount }

func (c *chunkedContent) ReadAt(buffer []byte, offset int64) (byteCount int, err error) {
	for byteCount < len(buffer) {
		readOffset := offset + int64(byteCount)
		if readOffset >= c.byteCount {
			return byteCount, io.EOF
		}
		if index := readOffset / chunkSize; index != c.cachedIndex {
			chunk, err := c.pack.decodeFrame(c.chunkKeys[index])
			if err != nil || int64(len(chunk)) != min(chunkSize, c.byteCount-index*chunkSize) {
				c.pack.dropFrame(getManifestKey(c.key))
				return byteCount, errContentMissing
			}
			c.cachedIndex, c.cachedChunk = index, chunk
		}
		byteCount += copy(buffer[byteCount:], c.cachedChunk[readOffset%chunkSize:])
	}
	return byteCount, nil
}

func (p *pack) openContent(key contentID) (safefile.Content, error) {
	if content := p.readManifest(key); content != nil {
		return content, nil
	}
	content, err := p.decodeFrame(key)
	return bytes.NewReader(content), err
}

func (p *pack) listFrameKeys(key contentID) []contentID {
	if content := p.readManifest(key); content != nil {
		return append(content.chunkKeys, getManifestKey(key))
	}
	return []contentID{key}
}

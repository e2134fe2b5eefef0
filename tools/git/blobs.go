package git

import (
	"context"
	"io"
	"strconv"
	"strings"
)

const maxBlobBatchBytes = 64 << 20

// ReadObjectSizes returns the size in bytes of each of objectNames that exists.
func (r *Repo) ReadObjectSizes(ctx context.Context, objectNames []string) (map[string]int64, error) {
	sizesByName := map[string]int64{}
	output, err := r.runCatFile(ctx, "--batch-check", objectNames)
	for line := range strings.SplitSeq(output, "\n") {
		objectName, sizeText, _ := strings.Cut(line, " ")
		if byteCount, err := strconv.ParseInt(sizeText, 10, 64); err == nil {
			sizesByName[objectName] = byteCount
		}
	}
	return sizesByName, err
}

func (r *Repo) runCatFile(ctx context.Context, batchOption string, objectNames []string) (string, error) {
	if len(objectNames) == 0 {
		return "", nil
	}
	return r.newObjectRunner(ctx).runWithInput(strings.NewReader(strings.Join(objectNames, "\n")+"\n"), "cat-file", batchOption+"=%(objectname) %(objectsize)")
}

// ReadBlobs calls visitBlob with the content of each of objectNames. It skips objects that are missing or over 64 MiB.
func (r *Repo) ReadBlobs(ctx context.Context, objectNames []string, visitBlob func(content []byte) error) error {
	return r.readBlobs(ctx, objectNames, maxBlobBatchBytes, func(_, content string) error { return visitBlob([]byte(content)) })
}

// readBlobs calls visitBlob for each of objectNames that has at most maxBlobBytes bytes.
func (r *Repo) readBlobs(ctx context.Context, objectNames []string, maxBlobBytes int64, visitBlob func(objectName, content string) error) error {
	sizesByName, err := r.ReadObjectSizes(ctx, objectNames)
	if err != nil {
		return err
	}
	var batches [][]string
	var batchBytes int64
	for objectName, byteCount := range sizesByName {
		if byteCount > maxBlobBytes {
			continue
		}
		if batches == nil || batchBytes+byteCount > maxBlobBatchBytes {
			batches, batchBytes = append(batches, nil), 0
		}
		batches[len(batches)-1] = append(batches[len(batches)-1], objectName)
		batchBytes += byteCount
	}
	for _, batch := range batches {
		output, err := r.runCatFile(ctx, "--batch", batch)
		for err == nil && output != "" {
			var header string
			header, output, _ = strings.Cut(output, "\n")
			objectName, sizeText, _ := strings.Cut(header, " ")
			if byteCount, parseErr := strconv.Atoi(sizeText); parseErr == nil && byteCount < len(output) {
				err = visitBlob(objectName, output[:byteCount])
				output = output[byteCount+1:]
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// WriteBlob adds content to the object database, without filters.
func (r *Repo) WriteBlob(ctx context.Context, content io.Reader) error {
	_, err := r.Run(ctx, content, "hash-object", "-w", "--no-filters", "--stdin")
	return err
}

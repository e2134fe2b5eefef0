// Command generate writes the embedded model catalog.
//
//	go run ./agent/llm/catalog/generate -output FILE [SOURCE]
//
// SOURCE is the URL or the path of models.dev's api.json. The default is the URL
// that `gantry models --refresh` uses.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"
	"time"

	"gantry/agent/llm/catalog"
	"gantry/config"
)

func main() {
	outputPath := flag.String("output", "", "the snapshot `FILE` to replace")
	flag.Parse()
	err := errors.New("usage: generate -output FILE [SOURCE]")
	if *outputPath != "" && flag.NArg() <= 1 {
		err = generateSnapshot(context.Background(), cmp.Or(flag.Arg(0), catalog.GetSourceURL(os.Getenv)), *outputPath)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "generate:", err)
		os.Exit(1)
	}
}

func generateSnapshot(ctx context.Context, source, outputPath string) error {
	document, err := readSource(ctx, source)
	if err != nil {
		return err
	}
	snapshot, err := catalog.Convert(document, time.Now())
	if err != nil {
		return err
	}
	return config.WriteFileAtomic(outputPath, snapshot, 0o644)
}

func readSource(ctx context.Context, source string) ([]byte, error) {
	if strings.Contains(source, "://") {
		return catalog.Download(ctx, source)
	}
	return os.ReadFile(source)
}

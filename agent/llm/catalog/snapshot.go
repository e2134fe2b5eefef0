package catalog

import (
	"fmt"
	"hash/crc32"
	"iter"
	"slices"
	"sort"
	"strconv"
	"strings"

	"gantry/agent/modelinfo"
)

// A snapshot file has a header line, and then one sorted line for each model.
// Fields are separated by tabs:
//
//	gantry-catalog  VERSION  CRC32  DATE
//	PROVIDER/ID  CONTEXT  OUTPUT  text|images  REASONING  active|deprecated  [PRICE ...]
//
// CRC32 covers the text after it. A PRICE is THRESHOLD/INPUT/OUTPUT/CACHE_READ/CACHE_WRITE,
// and the first has the threshold 0.
const (
	formatVersion = "1"
	headerPrefix  = "gantry-catalog\t" + formatVersion + "\t"
)

// snapshot is the unparsed content of a snapshot file.
type snapshot struct {
	date  string // YYYY-MM-DD of the latest update to any model
	lines string // sorted, each ending in a newline
}

func (s snapshot) computeChecksum() string {
	return fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(s.date+"\n"+s.lines)))
}

func (s snapshot) encodeSnapshot() []byte {
	return []byte(headerPrefix + s.computeChecksum() + "\t" + s.date + "\n" + s.lines)
}

func splitSnapshot(text string) (s snapshot, checksum string) {
	checksum, text, _ = strings.Cut(strings.TrimPrefix(text, headerPrefix), "\t")
	s.date, s.lines, _ = strings.Cut(text, "\n")
	return s, checksum
}

func decodeSnapshot(text string) (s snapshot, isValid bool) {
	s, checksum := splitSnapshot(text)
	return s, strings.HasPrefix(text, headerPrefix) && checksum == s.computeChecksum()
}

// findLines yields the lines that start with prefix. It uses a binary search, so
// that a lookup faults in only a few pages of the binary.
func (s snapshot) findLines(prefix string) iter.Seq[string] {
	return func(yield func(string) bool) {
		startOffset := sort.Search(len(s.lines), func(offset int) bool {
			return s.lines[strings.LastIndexByte(s.lines[:offset], '\n')+1:] >= prefix
		})
		for line := range strings.Lines(s.lines[startOffset:]) {
			if !strings.HasPrefix(line, prefix) || !yield(line) {
				return
			}
		}
	}
}

func formatLine(provider string, model Model) string {
	inputModality, status := "text", "active"
	if model.SupportsImages {
		inputModality = "images"
	}
	if model.IsDeprecated {
		status = "deprecated"
	}
	line := fmt.Sprintf("%s/%s\t%d\t%d\t%s\t%s\t%s", provider, model.ID, model.ContextWindow, model.MaxOutputTokens, inputModality, model.Reasoning, status)
	if model.Price != nil {
		for _, tier := range slices.Concat([]modelinfo.PriceTier{{Rates: model.Price.Rates}}, model.Price.Tiers) {
			line += fmt.Sprintf("\t%d/%g/%g/%g/%g", tier.ThresholdTokens, tier.Input, tier.Output, tier.CacheRead, tier.CacheWrite)
		}
	}
	return line + "\n"
}

func parseLine(line string) (model Model, isValid bool) {
	const firstPriceIndex = 6
	fields := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
	if len(fields) < firstPriceIndex {
		return Model{}, false
	}
	_, id, _ := strings.Cut(fields[0], "/")
	contextWindow, contextErr := strconv.Atoi(fields[1])
	maxOutputTokens, outputErr := strconv.Atoi(fields[2])
	model = Model{
		ID: id, ContextWindow: contextWindow, MaxOutputTokens: maxOutputTokens,
		SupportsImages: fields[3] == "images", Reasoning: Reasoning(fields[4]), IsDeprecated: fields[5] == "deprecated",
	}
	for _, field := range fields[firstPriceIndex:] {
		tier, isValid := parsePriceTier(field)
		switch {
		case !isValid:
			return Model{}, false
		case model.Price == nil:
			model.Price = &modelinfo.Price{Rates: tier.Rates}
		default:
			model.Price.Tiers = append(model.Price.Tiers, tier)
		}
	}
	return model, contextErr == nil && outputErr == nil && model.isValid()
}

func parsePriceTier(field string) (tier modelinfo.PriceTier, isValid bool) {
	rates := []*float64{&tier.Input, &tier.Output, &tier.CacheRead, &tier.CacheWrite}
	numberTexts := strings.Split(field, "/")
	if len(numberTexts) != 1+len(rates) {
		return tier, false
	}
	var err error
	tier.ThresholdTokens, err = strconv.Atoi(numberTexts[0])
	for i := 0; i < len(rates) && err == nil; i++ {
		*rates[i], err = strconv.ParseFloat(numberTexts[1+i], 64)
	}
	return tier, err == nil
}

// The limits of a valid model.
const (
	maxIDBytes               = 200
	minContextWindow         = 1000
	maxTokenCount            = 1_000_000_000
	maxTierCount             = 16
	maxPricePerMillionTokens = 100_000 // US dollars per million tokens
)

func (m Model) isValid() bool {
	if !isValidID(m.ID) || m.ContextWindow < minContextWindow || m.ContextWindow > maxTokenCount || m.MaxOutputTokens < 0 || m.MaxOutputTokens > maxTokenCount {
		return false
	}
	return m.Price == nil || len(m.Price.Tiers) <= maxTierCount && areValidRates(m.Price.Rates) && !slices.ContainsFunc(m.Price.Tiers, func(tier modelinfo.PriceTier) bool {
		return tier.ThresholdTokens <= 0 || !areValidRates(tier.Rates)
	})
}

// isValidID reports whether id has 1 to maxIDBytes printable ASCII characters
// and no spaces.
func isValidID(id string) bool {
	return id != "" && len(id) <= maxIDBytes && !strings.ContainsFunc(id, func(r rune) bool { return r <= ' ' || r > '~' })
}

// areValidRates reports whether all rates are between 0 and maxPricePerMillionTokens. A NaN
// fails, because min and max propagate it.
func areValidRates(r modelinfo.Rates) bool {
	return min(r.Input, r.Output, r.CacheRead, r.CacheWrite) >= 0 && max(r.Input, r.Output, r.CacheRead, r.CacheWrite) <= maxPricePerMillionTokens
}

// Package format formats token counts, costs and times compactly, for all
// screens and the command line.
package format

import (
	"fmt"
	"strings"
	"time"

	"gantry/agent/message"
	"gantry/agent/modelinfo"
)

// Tokens formats tokenCount with a k or M suffix.
func Tokens(tokenCount int) string {
	formatWithUnit := func(value float64, unit string) string {
		return strings.TrimSuffix(fmt.Sprintf("%.1f", value), ".0") + unit
	}
	switch {
	case tokenCount >= 999_500:
		return formatWithUnit(float64(tokenCount)/1e6, "M")
	case tokenCount >= 10_000:
		return fmt.Sprintf("%dk", (tokenCount+500)/1000)
	case tokenCount >= 1000:
		return formatWithUnit(float64(tokenCount)/1e3, "k")
	}
	return fmt.Sprint(tokenCount)
}

// Cost formats the cost of usage, as a lower bound if a price is unknown.
func Cost(usage message.Usage) string {
	costText := fmt.Sprintf("$%.2f", usage.Cost)
	if usage.Cost > 0 && usage.Cost < 0.1 {
		costText = fmt.Sprintf("$%.4f", usage.Cost)
	}
	switch {
	case usage.HasUnpricedTokens && usage.Cost == 0:
		return "cost unknown"
	case usage.HasUnpricedTokens:
		return "at least " + costText
	}
	return costText
}

// Usage formats the token counts and cost of usage on one line.
func Usage(usage message.Usage) string {
	cachedLabel := ""
	if usage.CachedTokens > 0 {
		cachedLabel = fmt.Sprintf(" (%s cached)", Tokens(usage.CachedTokens))
	}
	return fmt.Sprintf("%s tokens in%s, %s out, %s", Tokens(usage.InputTokens), cachedLabel, Tokens(usage.OutputTokens), Cost(usage))
}

// Duration formats d in minutes and seconds.
func Duration(d time.Duration) string {
	if seconds := int(d.Seconds()); seconds >= 60 {
		return fmt.Sprintf("%dm%02ds", seconds/60, seconds%60)
	}
	return fmt.Sprintf("%ds", int(d.Seconds()))
}

// RelativeTime formats the time since t, or its date after 24 hours.
func RelativeTime(t time.Time) string {
	switch d := time.Since(t); {
	case d < time.Minute:
		return "just now"
	case d < time.Hour:
		return fmt.Sprintf("%d min ago", int(d.Minutes()))
	case d < 24*time.Hour:
		return fmt.Sprintf("%d h ago", int(d.Hours()))
	}
	return t.Format(time.DateOnly)
}

// CompactUsage formats the total tokens and cost, for a fix round's summary.
func CompactUsage(usage message.Usage) string {
	tokenLabel := Tokens(usage.InputTokens+usage.OutputTokens) + " tokens"
	if usage.HasUnpricedTokens && usage.Cost == 0 {
		return tokenLabel
	}
	return tokenLabel + ", " + Cost(usage)
}

// ModelSummary formats the context window and price of model.
func ModelSummary(model modelinfo.Info) string {
	contextWindow, price := "context window unknown", "price unknown"
	if model.ContextWindow > 0 {
		contextWindow = Tokens(model.ContextWindow) + " tokens"
	}
	if p := model.Price; p != nil && p.Input == 0 && p.Output == 0 {
		price = "free"
	} else if p != nil {
		price = fmt.Sprintf("$%.3g in, $%.3g out per million", p.Input, p.Output)
		if len(p.Tiers) > 0 && p.Tiers[0].Input > p.Input {
			price += ", more above " + Tokens(p.Tiers[0].ThresholdTokens)
		}
	}
	return contextWindow + ", " + price
}

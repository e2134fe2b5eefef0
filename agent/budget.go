package agent

import (
	"fmt"
	"sync"

	"gantry/agent/event"
	"gantry/agent/message"
	"gantry/agent/modelinfo"
)

// Budget sums the usage of a session's agents, and enforces the cost limit.
type Budget struct {
	// CostLimit is in US dollars. Zero means unlimited. Once agents run, use SetLimit.
	CostLimit float64

	mu         sync.Mutex
	spentUsage message.Usage
}

// Add records the usage of one request.
func (b *Budget) Add(usage message.Usage) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.spentUsage = b.spentUsage.Add(usage)
}

// SetCostLimit sets Limit, in US dollars. It is safe for concurrent use.
func (b *Budget) SetCostLimit(costLimit float64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.CostLimit = costLimit
}

// SpentUsage returns the total usage.
func (b *Budget) SpentUsage() message.Usage {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.spentUsage
}

// Check returns an error if the limit forbids another request to model.
func (b *Budget) Check(model modelinfo.Info) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch spentCost := b.spentUsage.Cost; {
	case b.CostLimit <= 0:
		return nil
	case model.Price == nil:
		return fmt.Errorf("the price of %s is unknown, so --max-cost cannot be enforced. Set input_price and output_price under [models.%q] in config.toml, or omit the limit", model.Name, model.Name)
	case spentCost >= b.CostLimit:
		return event.StopError{Outcome: event.CostLimit, Cause: fmt.Sprintf("Stopped at the cost limit: $%.4g of $%g is spent. Raise --max-cost to continue.", spentCost, b.CostLimit)}
	}
	return nil
}

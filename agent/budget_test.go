package agent_test

import (
	"sync"
	"testing"

	"gantry/agent"
	"gantry/agent/modelinfo"
)

// Under -race, this test fails if SetLimit or Check accesses Limit unlocked.
func TestCostLimitCanChangeDuringCheck(t *testing.T) {
	var budget agent.Budget
	var group sync.WaitGroup
	group.Go(func() { budget.SetCostLimit(1) })
	group.Go(func() { _ = budget.Check(modelinfo.Info{}) })
	group.Wait()
	if budget.Check(modelinfo.Info{}) == nil {
		t.Error("expected an error for an unpriced model under a cost limit")
	}
}

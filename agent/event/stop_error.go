package event

import (
	"context"
	"errors"
)

// StopError ends a turn, a fix run or a team run with a specific Outcome.
type StopError struct {
	Outcome Outcome
	Cause   string
}

func (s StopError) Error() string { return s.Cause }

// NewStopError converts err, which must not be nil, to a StopError.
func NewStopError(ctx context.Context, err error) StopError {
	if stopError, ok := errors.AsType[StopError](err); ok {
		return StopError{stopError.Outcome, err.Error()}
	} else if ctx.Err() != nil {
		return StopError{Interrupted, "Interrupted."}
	}
	return StopError{Errored, err.Error()}
}

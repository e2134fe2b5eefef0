package llm

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync"
	"time"
)

const (
	// maxThrottledRetries limits the retries of a throttled request. Their backoff
	// intervals sum to over 90 seconds, which exceeds a one-minute quota period.
	maxThrottledRetries = 10
	// recoveryInterval is the time without a rejection after which the concurrency limit doubles.
	recoveryInterval = 5 * time.Second
	// maxRecoverySteps is the number of doublings after which the limit is removed.
	maxRecoverySteps = 10
)

// RateLimiters contains one rate limiter for each base URL. The zero value is
// ready to use, and it is safe for concurrent use.
type RateLimiters struct {
	limitersByBaseURL sync.Map
}

// getLimiter returns the limiter of baseURL. On a nil receiver it returns an unshared one.
func (r *RateLimiters) getLimiter(baseURL string) *rateLimiter {
	if r == nil {
		return &rateLimiter{}
	}
	limiter, _ := r.limitersByBaseURL.LoadOrStore(baseURL, &rateLimiter{})
	return limiter.(*rateLimiter)
}

// rateLimiter admits the requests to one provider in FIFO order. It has no
// limit until the provider throttles a request. It then pauses all requests and
// lowers the concurrency limit, which recovers with time rather than with
// completions, so that one long stream cannot block the queue.
type rateLimiter struct {
	mu              sync.Mutex
	inFlightEntries []*queueEntry // in order of admission
	queue           []*queueEntry // sorted by sequence number
	timer           *time.Timer
	entryCount      int

	baseConcurrencyLimit int // the concurrency limit at resumeTime; zero before the first rejection
	resumeTime           time.Time

	// A round starts when the oldest request in flight is rejected. Rejections of
	// concurrent requests count as one round.
	roundCount       int
	lastSuccessRound int
}

// queueEntry identifies a request across its attempts, so that a retry keeps its position in the queue.
type queueEntry struct {
	sequenceNumber       int
	firstRoundNumber     int
	admissionRoundNumber int
	admissionSignal      chan struct{}
}

func (l *rateLimiter) newQueueEntry() *queueEntry {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entryCount++
	return &queueEntry{sequenceNumber: l.entryCount, firstRoundNumber: l.roundCount}
}

// acquireSlot blocks until entry is admitted, and first calls onWait if entry must wait.
// After a nil error the caller must call releaseSlot or recordRejection.
func (l *rateLimiter) acquireSlot(ctx context.Context, entry *queueEntry, onWait func()) error {
	l.mu.Lock()
	entry.admissionSignal = make(chan struct{})
	index, _ := slices.BinarySearchFunc(l.queue, entry, func(a, b *queueEntry) int { return cmp.Compare(a.sequenceNumber, b.sequenceNumber) })
	l.queue = slices.Insert(l.queue, index, entry)
	l.admitQueuedRequests()
	l.mu.Unlock()
	select {
	case <-entry.admissionSignal:
		return nil
	default:
		onWait()
	}
	select {
	case <-entry.admissionSignal:
		return nil
	case <-ctx.Done():
		l.releaseSlot(entry, false)
		return ctx.Err()
	}
}

// releaseSlot ends an attempt that was not throttled, or removes entry from the queue.
func (l *rateLimiter) releaseSlot(entry *queueEntry, hasSucceeded bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if hasSucceeded {
		l.lastSuccessRound = l.roundCount
	}
	l.removeEntry(entry)
	l.admitQueuedRequests()
}

// recordRejection ends a throttled attempt and pauses all requests for at least
// retryAfter. It returns the retry number and the time until the pause ends. A
// retryNumber above maxThrottledRetries means that the request must fail.
// retryNumber does not increase while earlier requests are in flight.
func (l *rateLimiter) recordRejection(entry *queueEntry, retryAfter time.Duration) (retryNumber int, delay time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	if l.inFlightEntries[0] == entry && entry.admissionRoundNumber == l.roundCount {
		l.roundCount++
	}
	l.removeEntry(entry)
	retryNumber = max(l.roundCount-max(entry.firstRoundNumber, l.lastSuccessRound), 1)
	delay = retryAfter
	if retryNumber <= maxThrottledRetries {
		delay = computeBackoff(retryNumber, retryAfter)
	}
	delay = max(delay, l.resumeTime.Sub(now))
	concurrencyLimit, _ := l.computeConcurrencyLimit(now)
	l.baseConcurrencyLimit = max(min(concurrencyLimit, len(l.inFlightEntries)), 1)
	l.resumeTime = now.Add(delay)
	l.admitQueuedRequests()
	return retryNumber, delay
}

func (l *rateLimiter) removeEntry(entry *queueEntry) {
	isSameEntry := func(candidateEntry *queueEntry) bool { return candidateEntry == entry }
	l.inFlightEntries = slices.DeleteFunc(l.inFlightEntries, isSameEntry)
	l.queue = slices.DeleteFunc(l.queue, isSameEntry)
}

// computeConcurrencyLimit returns the concurrency limit at now, ignoring any pause, and the time at
// which that limit next doubles.
func (l *rateLimiter) computeConcurrencyLimit(now time.Time) (concurrencyLimit int, increaseTime time.Time) {
	stepCount := max(now.Sub(l.resumeTime)/recoveryInterval, 0)
	if l.baseConcurrencyLimit == 0 || stepCount >= maxRecoverySteps {
		return math.MaxInt, time.Time{}
	}
	return l.baseConcurrencyLimit << stepCount, l.resumeTime.Add((stepCount + 1) * recoveryInterval)
}

// admitQueuedRequests admits requests up to the limit, and schedules another call if
// any remain queued. l.mu must be held.
func (l *rateLimiter) admitQueuedRequests() {
	now := time.Now()
	concurrencyLimit, wakeTime := l.computeConcurrencyLimit(now)
	if now.Before(l.resumeTime) {
		concurrencyLimit, wakeTime = 0, l.resumeTime
	}
	for len(l.queue) > 0 && len(l.inFlightEntries) < concurrencyLimit {
		nextEntry := l.queue[0]
		l.queue = l.queue[1:]
		l.inFlightEntries = append(l.inFlightEntries, nextEntry)
		nextEntry.admissionRoundNumber = l.roundCount
		close(nextEntry.admissionSignal)
	}
	if l.timer != nil {
		l.timer.Stop()
	}
	if len(l.queue) > 0 {
		l.timer = time.AfterFunc(wakeTime.Sub(now), func() {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.admitQueuedRequests()
		})
	}
}

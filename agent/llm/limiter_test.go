package llm

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidwall/gjson"

	"gantry/config"
)

// openInMemoryClient opens a model whose requests reach only server, on its in-memory network.
func openInMemoryClient(t *testing.T, server *httptest.Server, name string, limiters *RateLimiters) *Client {
	t.Helper()
	settings := &config.Settings{Providers: map[string]config.Provider{}}
	for _, apiName := range []string{"chat", "responses", "messages"} {
		settings.Providers[apiName] = config.Provider{BaseURL: "http://" + apiName + ".test/v1", API: apiName}
	}
	client, err := Open(settings, name, Options{RateLimiters: limiters})
	if err != nil {
		t.Fatal(err)
	}
	client.provider.httpClient.Transport = server.Client().Transport
	return client
}

// limitedProvider is a Chat Completions server that throttles the requests for which isRejected is true.
type limitedProvider struct {
	isRejected       func(provider *limitedProvider, prompt string) bool
	rejectionHandler http.HandlerFunc
	replyLatency     time.Duration

	t         *testing.T
	server    *httptest.Server
	limiters  RateLimiters
	startTime time.Time

	mu                                        sync.Mutex
	activeRequestCount, maxActiveRequestCount int
	rejectionCount                            int
	acceptedPrompts                           []string
	acceptedTimes                             []time.Duration
}

func (p *limitedProvider) startServer(t *testing.T) *limitedProvider {
	p.t, p.server, p.startTime = t, httptest.NewTestServer(t, p), time.Now()
	return p
}

func (p *limitedProvider) getElapsedTime() time.Duration { return time.Since(p.startTime) }

func (p *limitedProvider) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	body, _ := io.ReadAll(req.Body)
	prompt := gjson.GetBytes(body, "messages.1.content").Str
	p.mu.Lock()
	if p.isRejected(p, prompt) {
		p.rejectionCount++
		p.mu.Unlock()
		p.rejectionHandler(w, req)
		return
	}
	p.activeRequestCount++
	p.maxActiveRequestCount = max(p.maxActiveRequestCount, p.activeRequestCount)
	p.acceptedPrompts = append(p.acceptedPrompts, prompt)
	p.acceptedTimes = append(p.acceptedTimes, p.getElapsedTime())
	p.mu.Unlock()
	time.Sleep(p.replyLatency)
	p.mu.Lock()
	p.activeRequestCount--
	p.mu.Unlock()
	respondWithText("ok")(w, req)
}

// sendPrompt uses a new client and a model named after prompt, so only the limiter is shared.
func (p *limitedProvider) sendPrompt(ctx context.Context, prompt string) error {
	_, err := openInMemoryClient(p.t, p.server, "chat/"+prompt, &p.limiters).Stream(ctx, newRequest(newUserMessage(prompt)), nil)
	return err
}

// mustRunWorkers sends requestCount requests in series from each worker, and fails the test on any error.
func (p *limitedProvider) mustRunWorkers(workerCount, requestCount int) {
	var group sync.WaitGroup
	for workerIndex := range workerCount {
		group.Go(func() {
			for range requestCount {
				if err := p.sendPrompt(p.t.Context(), fmt.Sprint(workerIndex)); err != nil {
					p.t.Errorf("worker %d failed after %v: %v", workerIndex, p.getElapsedTime(), err)
				}
			}
		})
	}
	group.Wait()
}

func assertDurationBetween(t *testing.T, name string, actual, minDuration, maxDuration time.Duration) {
	t.Helper()
	if actual < minDuration || actual > maxDuration {
		t.Errorf("%s is %v, expected %v to %v", name, actual, minDuration, maxDuration)
	}
}

func rejectWithRetryAfter(seconds string) http.HandlerFunc {
	return respondWithStatus(http.StatusTooManyRequests, formatOpenAIError("slow down"), "Retry-After", seconds)
}

func rejectFirstRequest(p *limitedProvider, _ string) bool { return p.rejectionCount == 0 }

func TestLimiterAddsNoLatencyWithoutRejections(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		provider := (&limitedProvider{isRejected: func(*limitedProvider, string) bool { return false }, replyLatency: time.Second}).startServer(t)
		provider.mustRunWorkers(32, 2)
		assertEqual(t, "elapsed time", provider.getElapsedTime(), 2*time.Second)
	})
}

func TestLimiterAdaptsToConcurrencyLimit(t *testing.T) {
	for _, latency := range []time.Duration{100 * time.Millisecond, 10 * time.Second, 4 * time.Minute} {
		synctest.Test(t, func(t *testing.T) {
			provider := (&limitedProvider{
				isRejected:       func(p *limitedProvider, _ string) bool { return p.activeRequestCount >= 2 },
				rejectionHandler: rejectWithRetryAfter("1"), replyLatency: latency,
			}).startServer(t)
			provider.mustRunWorkers(8, 4)
			optimalDuration := 16 * latency
			assertDurationBetween(t, "elapsed time", provider.getElapsedTime(), optimalDuration, 2*optimalDuration+3*time.Second)
		})
	}
}

func TestLimiterRetriesThroughPerMinuteQuota(t *testing.T) {
	for name, rejectionHandler := range map[string]http.HandlerFunc{
		"no Retry-After":    respondWithStatus(http.StatusTooManyRequests, ""),
		"short Retry-After": rejectWithRetryAfter("1"),
		"zero Retry-After":  rejectWithRetryAfter("0"),
		"full Retry-After":  rejectWithRetryAfter("60"),
		"overload":          respondWithStatus(statusOverloaded, ""),
		"overload event":    respondWithEvents(`{"error":{"type":"overloaded_error","message":"Overloaded"}}`),
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				const requestsPerMinute = 5
				provider := (&limitedProvider{
					isRejected: func(p *limitedProvider, _ string) bool {
						index := len(p.acceptedTimes) - requestsPerMinute
						return index >= 0 && p.getElapsedTime()-p.acceptedTimes[index] < time.Minute
					},
					rejectionHandler: rejectionHandler, replyLatency: time.Second,
				}).startServer(t)
				provider.mustRunWorkers(8, 3)
				assertDurationBetween(t, "elapsed time", provider.getElapsedTime(), 4*time.Minute, 7*time.Minute)
			})
		})
	}
}

func TestLimiterCompletesRandomWorkloads(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for range 20 {
		concurrencyLimit, requestQuota := 1+rng.IntN(4), 1+rng.IntN(12)
		synctest.Test(t, func(t *testing.T) {
			provider := (&limitedProvider{
				isRejected: func(p *limitedProvider, _ string) bool {
					index := len(p.acceptedTimes) - requestQuota
					return p.activeRequestCount >= concurrencyLimit || index >= 0 && p.getElapsedTime()-p.acceptedTimes[index] < time.Minute
				},
				rejectionHandler: rejectWithRetryAfter(fmt.Sprint(rng.IntN(3))), replyLatency: time.Duration(rng.IntN(40_000)) * time.Millisecond,
			}).startServer(t)
			provider.mustRunWorkers(1+rng.IntN(12), 2)
		})
	}
}

func TestRetryAfterPausesAllRequestsInArrivalOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		provider := (&limitedProvider{isRejected: rejectFirstRequest, rejectionHandler: rejectWithRetryAfter("30")}).startServer(t)
		prompts := []string{"a", "b", "c", "d"}
		var group sync.WaitGroup
		for _, prompt := range prompts {
			group.Go(func() { assertEqual(t, "error", provider.sendPrompt(t.Context(), prompt), nil) })
			synctest.Wait()
		}
		group.Wait()
		assertEqual(t, "order", fmt.Sprint(provider.acceptedPrompts), fmt.Sprint(prompts))
		assertDurationBetween(t, "first admission", slices.Min(provider.acceptedTimes), 30*time.Second, 31*time.Second)
	})
}

func TestRetryAfterDoesNotPauseAnotherProvider(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		provider := (&limitedProvider{isRejected: rejectFirstRequest, rejectionHandler: rejectWithRetryAfter("30")}).startServer(t)
		var group sync.WaitGroup
		group.Go(func() { provider.mustRunWorkers(1, 1) })
		synctest.Wait()
		otherServer := httptest.NewTestServer(t, respondWithEvents(responsesEndEvent))
		_, err := openInMemoryClient(t, otherServer, "responses/m", &provider.limiters).Stream(t.Context(), newRequest(), nil)
		assertEqual(t, "error", err, nil)
		assertEqual(t, "elapsed time", provider.getElapsedTime(), 0)
		group.Wait()
	})
}

func TestConcurrencyLimitRecovers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		provider := (&limitedProvider{isRejected: rejectFirstRequest, rejectionHandler: rejectWithRetryAfter("1"), replyLatency: time.Minute}).startServer(t)
		var group sync.WaitGroup
		group.Go(func() { provider.mustRunWorkers(1, 1) })
		synctest.Wait()
		provider.mustRunWorkers(15, 1)
		group.Wait()
		assertEqual(t, "maximum concurrency", provider.maxActiveRequestCount, 16)
		assertDurationBetween(t, "last admission", slices.Max(provider.acceptedTimes), 4*recoveryInterval, 5*recoveryInterval)
	})
}

func TestQueuedRequestIsCancelable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		provider := (&limitedProvider{isRejected: rejectFirstRequest, rejectionHandler: rejectWithRetryAfter("30")}).startServer(t)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		assertEqual(t, "error", provider.sendPrompt(ctx, "canceled"), context.DeadlineExceeded)
		assertEqual(t, "elapsed time", provider.getElapsedTime(), time.Second)
		provider.mustRunWorkers(1, 1)
		assertDurationBetween(t, "admission after the cancellation", provider.getElapsedTime(), 30*time.Second, 31*time.Second)
	})
}

func TestPersistentThrottlingFailsAllRequests(t *testing.T) {
	for name, latency := range map[string]time.Duration{"immediate rejection": 0, "slow rejection": 8 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			provider := (&limitedProvider{
				isRejected: func(*limitedProvider, string) bool { return true },
				rejectionHandler: func(w http.ResponseWriter, req *http.Request) {
					time.Sleep(latency)
					rejectWithRetryAfter("1")(w, req)
				},
			}).startServer(t)
			var group sync.WaitGroup
			for range 8 {
				group.Go(func() {
					assertContains(t, fmt.Sprint(provider.sendPrompt(t.Context(), "a")), "slow down (HTTP 429)", "Try again later")
					assertDurationBetween(t, name, provider.getElapsedTime(), 90*time.Second, 140*time.Second+20*latency)
				})
			}
			group.Wait()
		})
	}
}

func TestRequestedDelayIsParsed(t *testing.T) {
	for _, testCase := range []struct {
		rejectionHandler http.HandlerFunc
		expectedDelay    time.Duration
	}{
		{respondWithStatus(429, "", "Retry-After-Ms", "1500", "Retry-After", "2"), 1500 * time.Millisecond},
		{respondWithStatus(429, formatOpenAIError("Please try again in 1m0.3s.")), 60300 * time.Millisecond},
		{respondWithStatus(429, formatOpenAIError("Quota exceeded. Please retry in 55.5s.")), 55500 * time.Millisecond},
		{respondWithStatus(429, `[{"error":{"message":"quota","details":[{"retryDelay": "9s"}]}}]`), 9 * time.Second},
		{respondWithStatus(429, formatOpenAIError("Rate limit: reduce the length of the messages")), initialBackoff},
		{respondWithStatus(503, "", "Retry-After", "7"), 7 * time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			provider := (&limitedProvider{isRejected: rejectFirstRequest, rejectionHandler: testCase.rejectionHandler}).startServer(t)
			provider.mustRunWorkers(1, 1)
			assertDurationBetween(t, "delay", provider.getElapsedTime(), testCase.expectedDelay, testCase.expectedDelay+initialBackoff/4)
		})
	}
}

func BenchmarkUnlimitedAdmission(b *testing.B) {
	var limiter rateLimiter
	b.ReportAllocs()
	for b.Loop() {
		entry := limiter.newQueueEntry()
		if err := limiter.acquireSlot(b.Context(), entry, nil); err != nil {
			b.Fatal(err)
		}
		limiter.releaseSlot(entry, true)
	}
}

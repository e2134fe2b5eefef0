package cli_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"gantry/agent"
	"gantry/agent/event"
	"gantry/agent/llm"
	"gantry/agent/message"
	"gantry/agent/mockmodel"
	"gantry/agent/sessionlog"
	"gantry/config"
	"gantry/tools"
	"gantry/tools/toolcall"
	"gantry/ui/e2etest"
)

// The benchmarks in this file time the whole program, including the overhead of
// the terminal emulator.

func startAndWait(b *testing.B, cmd *exec.Cmd, readyText string) *e2etest.Terminal {
	terminal, err := e2etest.StartTerminal(cmd, 120, 40)
	assertNoError(b, err)
	waitForText(b, terminal, readyText)
	return terminal
}

func waitForText(b *testing.B, terminal *e2etest.Terminal, text string) {
	assertNoError(b, terminal.WaitUntil(text, func() bool { return strings.Contains(terminal.Text(), text) }))
}

func findGoSourceDir(b *testing.B) string {
	goRootOutput, err := exec.Command("go", "env", "GOROOT").Output()
	assertNoError(b, err)
	return filepath.Join(strings.TrimSpace(string(goRootOutput)), "src")
}

func openSessionStore(b *testing.B, cmd *exec.Cmd) sessionlog.Store {
	getenv := func(name string) string {
		for _, envEntry := range cmd.Env {
			if value, ok := strings.CutPrefix(envEntry, name+"="); ok {
				return value
			}
		}
		return ""
	}
	dirs, err := config.FindDirs(getenv)
	assertNoError(b, err)
	project, err := config.FindProject(cmd.Dir)
	assertNoError(b, err)
	settings, err := config.Load(dirs, project, getenv)
	assertNoError(b, err)
	services, err := agent.NewServices(agent.Setup{Dirs: dirs, Project: project, Settings: settings, Getenv: getenv})
	assertNoError(b, err)
	defer services.Close()
	return services.LogStore
}

func measureStartup(b *testing.B, newCommand func() *exec.Cmd, readyText string) {
	for b.Loop() {
		terminal := startAndWait(b, newCommand(), readyText)
		b.StopTimer()
		terminal.Close()
		b.StartTimer()
	}
}

func BenchmarkStart(b *testing.B) {
	newCommand := newCommandFactory(b, &mockmodel.Model{})
	b.Run("empty directory", func(b *testing.B) { measureStartup(b, func() *exec.Cmd { return newCommand() }, "Ask, or") })
	sourceDir := findGoSourceDir(b)
	newSourceCommand := func() *exec.Cmd {
		cmd := newCommand()
		cmd.Dir = sourceDir
		return cmd
	}
	store := openSessionStore(b, newSourceCommand())
	for range 1000 {
		log := store.New()
		assertNoError(b, log.Append(event.Prompt{Text: "hello"}))
		assertNoError(b, log.Close())
	}
	b.Run("Go source, 1000 sessions", func(b *testing.B) { measureStartup(b, newSourceCommand, "Ask, or") })
}

// BenchmarkResume resumes a session whose log contains Go source files.
func BenchmarkResume(b *testing.B) {
	sourcePaths, err := filepath.Glob(filepath.Join(findGoSourceDir(b), "*", "*.go"))
	assertNoError(b, err)
	for _, megabytes := range []int{5, 50} {
		newCommand := newCommandFactory(b, &mockmodel.Model{})
		log := openSessionStore(b, newCommand()).New()
		for n, byteCount := 0, 0; byteCount < megabytes<<20; n++ {
			data, err := os.ReadFile(sourcePaths[n%len(sourcePaths)])
			assertNoError(b, err)
			id, text := fmt.Sprint(n), string(data[:min(len(data), tools.DefaultMaxResultBytes)])
			for _, e := range []event.Event{
				event.Prompt{ID: id, Text: "Explain the next file."},
				event.Reply{Message: &message.Message{Role: message.Assistant, Calls: []message.Call{{ID: id, Name: "read_file", Arguments: "{}"}}}},
				event.ToolStart{ID: id, Intent: toolcall.Intent{Tool: "read_file", Target: id}},
				event.ToolEnd{ID: id, Tool: "read_file", Status: event.Succeeded, Result: toolcall.Result{Text: text}},
				event.Reply{Message: &message.Message{Role: message.Assistant, Text: "It begins:\n\n```go\n" + text[:min(len(text), 800)] + "\n```\n\nThat is all."}},
				event.Done{Outcome: event.Answered},
			} {
				line, _ := event.Marshal(e)
				byteCount += len(line)
				assertNoError(b, log.Append(e))
			}
		}
		assertNoError(b, log.Close())
		b.Run(fmt.Sprint(megabytes, " MB"), func(b *testing.B) {
			measureStartup(b, func() *exec.Cmd { return newCommand("--continue") }, "That is all.")
		})
	}
}

// BenchmarkLongChat measures input-to-screen latency in a resumed chat.
func BenchmarkLongChat(b *testing.B) {
	for _, messageCount := range []int{10, 10_000, 100_000} {
		newCommand := newCommandFactory(b, &mockmodel.Model{})
		log := openSessionStore(b, newCommand()).New()
		for n := range messageCount / 2 {
			answer := fmt.Sprintf("Answer %d has **two** parts.\n\n%s\n```go\nx := f(%[1]d)\n```", n, strings.Repeat("- an item of the list\n", 12))
			assertNoError(b, log.Append(event.Prompt{ID: fmt.Sprint(n), Text: "Continue."}))
			assertNoError(b, log.Append(event.Reply{Message: &message.Message{Role: message.Assistant, Text: answer}}))
		}
		assertNoError(b, log.Close())
		terminal := startAndWait(b, newCommand("--continue"), "Ask, or")
		// runBenchmark reports the mean duration of runStep, with reverse alternating.
		// It sleeps before each step so that the previous frame can finish.
		runBenchmark := func(name string, runStep func(isReverse bool)) {
			b.Run(fmt.Sprint(name, "/", messageCount), func(b *testing.B) {
				const stepCount = 40
				var totalDuration time.Duration
				for i := range stepCount {
					time.Sleep(30 * time.Millisecond)
					startTime := time.Now()
					runStep(i%2 == 1)
					totalDuration += time.Since(startTime)
				}
				b.ReportMetric(float64(totalDuration/stepCount), "ns/op")
			})
		}
		newKeyStep := func(forwardKey, forwardText, reverseKey, reverseText string) func(bool) {
			return func(isReverse bool) {
				key, expected := forwardKey, forwardText
				if isReverse {
					key, expected = reverseKey, reverseText
				}
				assertNoError(b, terminal.SendInput(key))
				waitForText(b, terminal, expected)
			}
		}
		runBenchmark("key", newKeyStep("a", "\n› a\n", "\x7f", "Ask, or"))
		runBenchmark("scroll", newKeyStep("\x1b[5~", "more below", "\x1b[6~", "\n────"))
		runBenchmark("resize", func(isReverse bool) {
			width := 130
			if isReverse {
				width = 120
			}
			outputLength := len(terminal.RawOutput())
			assertNoError(b, terminal.Resize(width, 40))
			assertNoError(b, terminal.WaitUntil("a new frame", func() bool { return strings.Contains(terminal.RawOutput()[outputLength:], "scripted") }))
		})
		terminal.Close()
	}
}

// BenchmarkEscape measures how long Esc takes to cancel a streaming reply or a
// running command that has already produced output.
func BenchmarkEscape(b *testing.B) {
	const line = "A line of text."
	runBenchmark := func(name string, kilobytes int, step mockmodel.Step) {
		b.Run(fmt.Sprint(name, "/", kilobytes, " kB"), func(b *testing.B) {
			newCommand := newCommandFactory(b, &mockmodel.Model{Script: func(llm.Request) mockmodel.Step { return step }})
			for b.Loop() {
				b.StopTimer()
				terminal := startAndWait(b, newCommand("--mode", "yolo", "go"), "under way")
				b.StartTimer()
				assertNoError(b, terminal.SendInput("\x1b")) // Esc, as a terminal without the Kitty keyboard protocol encodes it
				waitForText(b, terminal, "Ask, or")
				b.StopTimer()
				terminal.Close()
				b.StartTimer()
			}
		})
	}
	for _, kilobytes := range []int{16, 160} {
		lineCount := kilobytes * 1000 / len(line)
		runBenchmark("stream", kilobytes, mockmodel.Step{Text: strings.Repeat(line+"\n\n", lineCount) + "under way", ShouldKeepOpen: true})
		runBenchmark("command", kilobytes, mockmodel.NewCallStep("bash", "command", fmt.Sprintf("yes %s | head -n %d; echo under' 'way; sleep 300", line, lineCount)))
	}
}

// BenchmarkLargeOutput measures key latency while a command prints gigabytes.
func BenchmarkLargeOutput(b *testing.B) {
	for _, gigabytes := range []int{1, 10} {
		b.Run(fmt.Sprint(gigabytes, " GB"), func(b *testing.B) { measureKeyLatencyDuringOutput(b, gigabytes) })
	}
}

func measureKeyLatencyDuringOutput(b *testing.B, gigabytes int) {
	largeOutputStep := mockmodel.NewCallStep("bash", "command", strings.Repeat("seq 120000000; ", gigabytes)+"touch printed; seq inf")
	cmd := newCommandFactory(b, &mockmodel.Model{Script: mockmodel.NewSequence(mockmodel.NewCallStep("bash", "command", "true"), mockmodel.NewTextStep("Ready."), largeOutputStep)})("--mode", "yolo", "warm up")
	terminal := startAndWait(b, cmd, "Ready.")
	defer terminal.Close()
	waitForText(b, terminal, "Ask, or")
	baselineMegabytes := readPeakMegabytes(b, terminal.PID())
	assertNoError(b, terminal.SendInput("go\r"))
	waitForText(b, terminal, "Running")
	var totalLatency, maxLatency time.Duration
	keyCount := 0
	for _, err := os.Stat(filepath.Join(cmd.Dir, "printed")); err != nil; _, err = os.Stat(filepath.Join(cmd.Dir, "printed")) {
		time.Sleep(50 * time.Millisecond)
		// Alternate a letter with backspace, so that each sample is one key.
		key, draft := "a", "a\n"
		if keyCount%2 == 1 {
			key, draft = "\x7f", "Type to steer"
		}
		pressTime := time.Now()
		assertNoError(b, terminal.SendInput(key))
		waitForText(b, terminal, "\n› "+draft)
		keyCount, totalLatency, maxLatency = keyCount+1, totalLatency+time.Since(pressTime), max(maxLatency, time.Since(pressTime))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(totalLatency.Seconds()*1000/float64(keyCount), "ms/key")
	b.ReportMetric(maxLatency.Seconds()*1000, "worst-ms/key")
	b.ReportMetric(readPeakMegabytes(b, terminal.PID())-baselineMegabytes, "added-MB")
}

func readPeakMegabytes(b *testing.B, pid int) float64 {
	procStatus, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		b.Skip("memory is read from Linux's /proc")
	}
	kilobytes, _ := strconv.ParseFloat(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(procStatus)[1]), 64)
	return kilobytes / 1024
}

// BenchmarkLongArgument runs a whole turn that writes one large file.
func BenchmarkLongArgument(b *testing.B) {
	for _, kilobytes := range []int{100, 1000} {
		b.Run(fmt.Sprint(kilobytes, " kB"), func(b *testing.B) {
			writeStep := mockmodel.NewCallStep("write_file", "path", "a.go", "content", strings.Repeat("var x = \"a line\" //\n", kilobytes*50))
			for b.Loop() {
				b.StopTimer()
				newCommand := newCommandFactory(b, &mockmodel.Model{Script: mockmodel.NewSequence(writeStep, mockmodel.NewTextStep("Written."))})
				terminal := startAndWait(b, newCommand("--mode", "yolo"), "Ask, or")
				b.StartTimer()
				assertNoError(b, terminal.SendInput("\x1b[200~go\x1b[201~\r")) // without bracketed paste, a line with CR would wait for the paste timeout
				waitForText(b, terminal, "Written.")
				b.StopTimer()
				terminal.Close()
				b.StartTimer()
			}
		})
	}
}

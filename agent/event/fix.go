package event

// The tool names in the events of a fix round, its check and its --verify.
const (
	FixRoundTool  = "Round"
	FixCheckTool  = "run_check"
	FixVerifyTool = "Verify"
)

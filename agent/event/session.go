package event

// Loaded replaces the transcript with History. A session emits it first, and
// again after it switches or reloads its conversation.
type Loaded struct {
	SessionID string `json:"session"`
	History   List   `json:"history"`
}

// Ready reports that the history is loaded and the trust question is answered.
type Ready struct{}

// Busy reports that a task has started: a turn, a compaction, a shell command,
// a fix run, a team run or an undo. It may follow another Busy without an Idle.
type Busy struct {
	Label string `json:"label"`
	// IsSteerable is true if a prompt steers the task instead of being queued.
	IsSteerable bool `json:"steerable,omitempty"`
}

// Idle reports that no task is running; Done is the last task's result. After a
// failure or an UndoPreview, queued messages remain until Session.TakeQueuedTexts.
type Idle struct {
	Done Done `json:"done"`
}

// StatusChange reports a change of Session.Status that no other event implies.
type StatusChange struct{}

// ModeChange reports that the user selected a permission mode.
type ModeChange struct {
	Mode string `json:"mode"`
}

// ClientCommand is a slash command that the front end implements.
type ClientCommand struct {
	Name string `json:"name"`
	Args string `json:"args,omitempty"`
}

// Draft offers the text of a rewound prompt for editing.
type Draft struct {
	Text string `json:"text"`
}

// JobExit reports that a background job has exited.
type JobExit struct {
	JobID int    `json:"job"`
	Text  string `json:"text"`
}

// FixEnd reports the result of a fix run, after its Done.
type FixEnd struct {
	Done Done `json:"done"`
	// FindingCounts is a label such as "24 → 0". It is empty if no round ran.
	FindingCounts string `json:"findingCounts,omitempty"`
	// TurnIDs are the snapshot turns of the kept rounds; empty if no file changed.
	TurnIDs []string `json:"turns,omitempty"`
	// UsageError is set if the request or the settings prevented the first round.
	UsageError string `json:"usageError,omitempty"`
}

// TeamID is the Nested.ID of the events of a team run.
const TeamID = "team"

// TeamStart reports that a team run has started, with its workers in Mode.
type TeamStart struct {
	Mode string `json:"mode"`
}

// TeamEnd reports the result of a team run.
type TeamEnd struct {
	Done Done `json:"done"`
}

func (ModeChange) Kind() string    { return "mode_change" }
func (TeamStart) Kind() string     { return "team_start" }
func (TeamEnd) Kind() string       { return "team_end" }
func (Loaded) Kind() string        { return "loaded" }
func (Ready) Kind() string         { return "ready" }
func (Busy) Kind() string          { return "busy" }
func (Idle) Kind() string          { return "idle" }
func (StatusChange) Kind() string  { return "status_change" }
func (ClientCommand) Kind() string { return "client_command" }
func (Draft) Kind() string         { return "draft" }
func (JobExit) Kind() string       { return "job_exit" }
func (FixEnd) Kind() string        { return "fix_end" }

package event

import (
	"time"

	"gantry/agent/message"
)

// TeamPhase is the phase of a team's run. The values are stored in run.json.
type TeamPhase string

// The values of TeamPhase, in order. Each phase can restart after a crash.
const (
	TeamDesigning   TeamPhase = "design"
	TeamScaffolding TeamPhase = "scaffold"
	TeamApproving   TeamPhase = "approve"
	TeamCommitting  TeamPhase = "commit"
	TeamBuilding    TeamPhase = "build"
	TeamLanding     TeamPhase = "land"
	TeamFinished    TeamPhase = "finished"
)

// TaskStage is the stage of a team's task. The values are stored in run.json.
type TaskStage string

// The stages of a task. TaskDone means merged and checked.
const (
	TaskWaiting TaskStage = "waiting"
	TaskRunning TaskStage = "running"
	TaskMerging TaskStage = "merging"
	TaskDone    TaskStage = "done"
	TaskFailed  TaskStage = "failed"
)

// TaskProgress is the state of one task. The JSON names are stored in run.json.
type TaskProgress struct {
	Name          string        `json:"name"`
	Description   string        `json:"description"`
	OwnedPatterns []string      `json:"owns"`
	Dependencies  []string      `json:"after,omitempty"`
	Stage         TaskStage     `json:"stage"`
	Report        string        `json:"report,omitempty"` // the worker's last message
	Cause         string        `json:"cause,omitempty"`  // why the task failed
	Usage         message.Usage `json:"usage"`
	Duration      time.Duration `json:"tookNs,omitempty"`   // total duration of the finished attempts
	StartTime     time.Time     `json:"startTime,omitzero"` // start of the running attempt; zero if none is running
}

// TeamStatus is emitted after every change to a run. A worker's events, except
// approvals and questions, are Nested under its task's name.
type TeamStatus struct {
	Goal              string         `json:"goal"`
	Phase             TeamPhase      `json:"phase"`
	IntegrationBranch string         `json:"integrationBranch,omitempty"`
	Tasks             []TaskProgress `json:"tasks,omitempty"`
	// IsStalled means that the user must retry a task or resolve the stall.
	IsStalled bool `json:"stalled,omitempty"`
}

// TeamHistory is a task's stored log. A resumed run emits it before new events.
type TeamHistory struct {
	TaskName string `json:"task"`
	Events   List   `json:"events"`
}

// TeamProposal asks the user to review the plan or the result. The run blocks
// until the request is answered.
type TeamProposal struct {
	RequestID   string `json:"requestId"`
	Title       string `json:"title"`
	Warning     string `json:"warning,omitempty"`
	AcceptLabel string `json:"acceptLabel"`
	Dir         string `json:"dir,omitempty"` // directory of the proposed files; set only if the user may edit them
}

func (TeamStatus) Kind() string   { return "team_status" }
func (TeamHistory) Kind() string  { return "team_history" }
func (TeamProposal) Kind() string { return "team_proposal" }

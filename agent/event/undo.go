package event

import "gantry/tools/patch"

// UndoPreview requests confirmation of an undo, a redo or a rewind of files.
type UndoPreview struct {
	RequestID    string     `json:"requestId"`
	Title        string     `json:"title"`
	IsRedo       bool       `json:"redo,omitempty"`
	TurnLabels   []string   `json:"turnLabels"` // labels of the affected turns, oldest first
	Files        []UndoFile `json:"files"`
	Warnings     []string   `json:"warnings,omitempty"`
	CoverageNote string     `json:"coverageNote,omitempty"` // describes the changes that snapshots do not record
	HasHeadMoved bool       `json:"headMoved,omitempty"`
}

// UndoFile is the planned change to one path. See snapshot.File for the fields.
type UndoFile struct {
	Diff                    patch.File `json:"diff"`
	Action                  string     `json:"action"` // a one-word label, such as "delete"
	OldMode                 uint32     `json:"oldMode"`
	NewMode                 uint32     `json:"newMode"`
	IsDirectory             bool       `json:"directory,omitempty"`
	IsIndexEntry            bool       `json:"indexEntry,omitempty"`
	WasChangedDuringCommand bool       `json:"duringCommand,omitempty"`
	WasChangedDuringJob     bool       `json:"duringJob,omitempty"`
	IsBackupMissing         bool       `json:"noBackup,omitempty"`
	Conflict                string     `json:"conflict,omitempty"`
	Error                   string     `json:"error,omitempty"`
	UndoChoice
}

// UndoChoice is the user's decision on one UndoFile.
type UndoChoice struct {
	ShouldSkip      bool `json:"skip,omitempty"`
	ShouldOverwrite bool `json:"overwrite,omitempty"` // write the file even if it has a Conflict
}

// ShouldWrite reports whether applying the undo would write the file.
func (f UndoFile) ShouldWrite() bool {
	return !f.ShouldSkip && f.Error == "" && (f.Conflict == "" || f.ShouldOverwrite)
}

func (UndoPreview) Kind() string { return "undo_preview" }

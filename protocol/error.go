package protocol

import (
	"errors"
	"fmt"
	"strings"
)

// A Code says what kind of failure an Error is. Peers may send others.
type Code string

// The codes of AWCP v1.
const (
	Declined          Code = "DECLINED"
	DepMissing        Code = "DEP_MISSING"
	WorkspaceTooLarge Code = "WORKSPACE_TOO_LARGE"
	WorkspaceNotFound Code = "WORKSPACE_NOT_FOUND"
	WorkspaceInvalid  Code = "WORKSPACE_INVALID"
	SensitiveFiles    Code = "SENSITIVE_FILES"
	WorkdirDenied     Code = "WORKDIR_DENIED"
	StartExpired      Code = "START_EXPIRED"
	Expired           Code = "EXPIRED"
	AuthFailed        Code = "AUTH_FAILED"
	SetupFailed       Code = "SETUP_FAILED"
	TaskFailed        Code = "TASK_FAILED"
	Cancelled         Code = "CANCELLED"
	TransportError    Code = "TRANSPORT_ERROR"
	ChecksumMismatch  Code = "CHECKSUM_MISMATCH"
	NotFound          Code = "NOT_FOUND"
	SSEFailed         Code = "SSE_FAILED"

	// InvalidRequest is an addition, for a message or request that breaks the format.
	InvalidRequest Code = "INVALID_REQUEST"
)

// An Error is a failure as peers report it.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	// Hint is the next step.
	Hint string `json:"hint,omitempty"`
}

// Errorf returns an Error with a formatted message.
func Errorf(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// ErrorOf returns the Error inside err, or else err's text under the fallback
// code. It returns nil for nil.
func ErrorOf(err error, fallback Code) *Error {
	if err == nil {
		return nil
	}
	if coded, ok := errors.AsType[*Error](err); ok {
		return coded
	}
	return &Error{Code: fallback, Message: err.Error()}
}

// CodeOf returns the code of the Error inside err, if there is one.
func CodeOf(err error) Code {
	if coded, ok := errors.AsType[*Error](err); ok {
		return coded.Code
	}
	return ""
}

// WithHint returns a copy of e with that hint.
func (e *Error) WithHint(hint string) *Error {
	return &Error{Code: e.Code, Message: e.Message, Hint: hint}
}

func (e *Error) Error() string {
	if e.Hint == "" {
		return e.Message
	}
	return strings.TrimSpace(e.Message) + "; " + e.Hint
}

func invalid(format string, args ...any) error { return Errorf(InvalidRequest, format, args...) }

package simsqs

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/settlesim/settle/fakequeue"
)

// An apiError is an error as SQS reports it.
type apiError struct {
	shape   string // picks the client's error type
	code    string // is what its ErrorCode returns
	status  int
	message string
}

const legacy = "AWS.SimpleQueueService."

// The codes and statuses are those of the SDK's schema, where it has the error.
var (
	errIDsNotDistinct   = apiError{shape: "BatchEntryIdsNotDistinct", code: legacy + "BatchEntryIdsNotDistinct", status: 400}
	errBatchTooLong     = apiError{shape: "BatchRequestTooLong", code: legacy + "BatchRequestTooLong", status: 400}
	errEmptyBatch       = apiError{shape: "EmptyBatchRequest", code: legacy + "EmptyBatchRequest", status: 400}
	errEntryID          = apiError{shape: "InvalidBatchEntryId", code: legacy + "InvalidBatchEntryId", status: 400}
	errTooManyEntries   = apiError{shape: "TooManyEntriesInBatchRequest", code: legacy + "TooManyEntriesInBatchRequest", status: 400}
	errNoQueue          = apiError{shape: "QueueDoesNotExist", code: legacy + "NonExistentQueue", status: 400}
	errUnsupported      = apiError{shape: "UnsupportedOperation", code: legacy + "UnsupportedOperation", status: 400}
	errQueueExists      = apiError{shape: "QueueNameExists", code: "QueueAlreadyExists", status: 400}
	errAttributeName    = apiError{shape: "InvalidAttributeName", code: "InvalidAttributeName", status: 400}
	errAttributeValue   = apiError{shape: "InvalidAttributeValue", code: "InvalidAttributeValue", status: 400}
	errContents         = apiError{shape: "InvalidMessageContents", code: "InvalidMessageContents", status: 400}
	errReceipt          = apiError{shape: "ReceiptHandleIsInvalid", code: "ReceiptHandleIsInvalid", status: 404}
	errThrottled        = apiError{shape: "RequestThrottled", code: "RequestThrottled", status: 403}
	errParameter        = apiError{shape: "InvalidParameterValue", code: "InvalidParameterValue", status: 400}
	errMissingParameter = apiError{shape: "MissingParameter", code: "MissingParameter", status: 400}
	errInternal         = apiError{shape: "InternalError", code: "InternalError", status: 500}
)

func (e apiError) Error() string { return e.shape + ": " + e.message }

func (e apiError) because(format string, args ...any) apiError {
	e.message = fmt.Sprintf(format, args...)
	return e
}

func (e apiError) sendersFault() bool { return e.status < http.StatusInternalServerError }

func (e apiError) blame() string {
	if e.sendersFault() {
		return "Sender"
	}
	return "Receiver"
}

func asAPIError(err error) apiError {
	if e, ok := errors.AsType[apiError](err); ok {
		return e
	}
	if errors.Is(err, fakequeue.ErrRejected) {
		return errParameter.because("%v", err)
	}
	return errInternal.because("%v", err)
}

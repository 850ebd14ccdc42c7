"""The closed vocabularies of retention and of the regression gate."""

from enum import StrEnum


class RedactorFailure(StrEnum):
    """Why a redactor cost a row its text."""

    RAISED = "raised"
    TIMEOUT = "timeout"
    WRONG_TYPE = "wrong_type"
    UNAVAILABLE = "unavailable"


class DropReason(StrEnum):
    """Why a row that was chosen for retention was not kept."""

    QUEUE_FULL = "queue_full"
    REDACTOR_FAILED = "redactor_failed"
    ERASED = "erased"
    STORE_REFUSED = "store_refused"
    STOPPED = "stopped"


class RowStatus(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    UNDECIDED = "undecided"


class Undecided(StrEnum):
    """Why a dataset row could not be graded."""

    NO_ANSWER = "no_answer"
    NOT_GRADED = "not_graded"
    FAULT = "fault"
    ABSTAINED = "abstained"
    NO_MAJORITY = "no_majority"


class GateMetric(StrEnum):
    """What getting worse means for a row."""

    PASS = "pass"
    SCORE = "score"


class GateResult(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    INCONCLUSIVE = "inconclusive"


class GateReason(StrEnum):
    """Why the gate blocks. The first four fail it, and the rest leave it inconclusive."""

    MUST_PASS_REGRESSED = "must_pass_regressed"
    MUST_PASS_FAILING = "must_pass_failing"
    SIGNIFICANT_REGRESSION = "significant_regression"
    OVER_CAP = "over_cap"
    NOTHING_COMPARED = "nothing_compared"
    LOW_COVERAGE = "low_coverage"
    MUST_PASS_UNDECIDED = "must_pass_undecided"
    GUARDED_ROW_REMOVED = "guarded_row_removed"

"""The causes that a log can state. `diagnosis/` has their sentences, and the causes that only a rule can tell."""

from enum import StrEnum


class Cause(StrEnum):
    """The words are public, and are recorded."""

    # Why tasks fail, or are sent again
    EXIT_CODE = "exit-code"
    EXCEPTION = "exception"
    INPUT_MISSING = "input-missing"
    INPUT_FETCH = "input-fetch"
    OUTPUT_MISSING = "output-missing"
    MEMORY = "memory"
    DISK = "disk"
    TIME_LIMIT = "time-limit"
    LIBRARY = "library"
    MONITOR = "monitor"
    COMMAND_TOO_LONG = "command-too-long"
    MINI_TASK = "mini-task"
    MANAGER_DISK = "manager-disk"
    WORKER_DISK = "worker-disk"
    WORKER_WALL_TIME = "worker-wall-time"
    WORKER_ENDED = "worker-ended"
    KEEPALIVE = "keepalive"
    SLOW_WORKER_GUARD = "slow-worker-guard"

    # Why workers are turned away
    TLS = "tls"
    PASSWORD = "password"
    PROTOCOL = "protocol"

"""Why something is happening. The words are public, as a finding's `cause`."""

from enum import StrEnum


class Cause(StrEnum):
    # Why tasks fail
    EXIT_CODE = "exit-code"
    INPUT_MISSING = "input-missing"
    OUTPUT_MISSING = "output-missing"
    MEMORY = "memory"
    DISK = "disk"
    TIME_LIMIT = "time-limit"
    # Why tasks are sent again, besides MEMORY and DISK
    INPUT_FETCH = "input-fetch"
    LIBRARY = "library"
    MANAGER_DISK = "manager-disk"
    WORKER_DISK = "worker-disk"
    WORKER_WALL_TIME = "worker-wall-time"
    SLOW_WORKER_GUARD = "slow-worker-guard"
    # Why no worker is connected
    TLS = "tls"
    PASSWORD = "password"
    PROTOCOL = "protocol"
    QUEUED = "queued"
    HELD = "held"
    # How a manager ended
    EXITED = "exited"
    DIED = "died"

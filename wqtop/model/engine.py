"""How Work Queue and TaskVine differ, so that no rule has to ask which of them it judges."""

from typing import Literal

from wqtop.model.value import Value

Engine = Literal["wq", "vine"]


class EngineFacts(Value, frozen=True):
    """What an engine can do, and what it calls things. None where a record does not name its engine."""

    name: str | None = None
    other_name: str = "Work Queue"
    """The engine whose workers it rejects."""
    program: str | None = None
    """How the names of its programs begin."""
    set_cores: str = "specify_cores"
    """The method with which a task requests cores."""
    has_libraries: bool | None = None
    """It runs libraries: tasks that nobody submits, inside which function calls run."""
    awaits_inputs: bool | None = None
    """A task can wait for an input that another task has yet to produce."""
    has_tls_sni: bool = False
    """Its workers and factories know --tls-sni."""
    factory_debug_flag: str | None = None
    """What makes its factory keep each worker's debug log, where that is not the default."""
    lists_category_request: bool = False
    """A waiting task is always listed with what its category declares, and not only with its own request."""


ENGINE_FACTS: dict[Engine | None, EngineFacts] = {
    "wq": EngineFacts(
        name="Work Queue", other_name="TaskVine", program="work_queue", has_libraries=False, awaits_inputs=False
    ),
    "vine": EngineFacts(
        name="TaskVine",
        program="vine",
        set_cores="set_cores",
        has_libraries=True,
        awaits_inputs=True,
        has_tls_sni=True,
        factory_debug_flag="--debug-workers",
        lists_category_request=True,
    ),
    None: EngineFacts(),
}

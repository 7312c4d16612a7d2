"""The cure for a factory whose workers are too small: its own command, corrected."""

import math
import shlex
from collections.abc import Sequence

from wqtop import words
from wqtop.diagnosis.batch.case import Case
from wqtop.diagnosis.batch.order import order_for
from wqtop.diagnosis.batch.submit import slurm_extras
from wqtop.model import Fit, Resources
from wqtop.model.batch import Batch, Cluster
from wqtop.model.local import LocalFactory


def undersized(fits: Sequence[Fit], batch: Batch) -> LocalFactory | None:
    """A factory to correct, unless another one already starts workers for all these tasks."""
    if not all(any(fit.size.over(offers(factory)) for fit in fits) for factory in batch.factories):
        return None
    # Larger workers must not be started on a login node.
    return next((one for one in batch.factories if not batch.cluster or one.batch_type != "local"), None)


def is_sure_to_serve(factory: LocalFactory, case: Case) -> bool:
    """Beside workers that are too small, only a factory that was told a larger size does better."""
    size = offers(factory)
    return None not in map(size.get, case.finding.resources) and not any(fit.size.over(size) for fit in case.fits)


def offers(factory: LocalFactory) -> Resources:
    """A worker claims no GPU unless it is told to. A file that could not be read may tell it anything."""
    if factory.config_file and not factory.configured:
        return factory.size
    return factory.size._replace(gpus=factory.size.gpus or 0)


def restart(factory: LocalFactory, fits: Sequence[Fit], cluster: Cluster | None) -> tuple[str, str | None]:
    """The advice and the command. Its workers end with it, which they must: any factory counts them as enough."""
    changes = _changes(factory, fits)
    in_file = {name: amount for name, amount in changes.items() if name in factory.configured}
    flags = {name: amount for name, amount in changes.items() if name not in in_file}
    extras = _slurm_extras(factory, fits, cluster)
    advice = "Restart its factory with workers that fit"
    if in_file:
        settings = words.listing(f'"{name}": {amount}' for name, amount in in_file.items())
        advice = f"Set {settings} in {words.printable(factory.config_file or '')}, then restart its factory"
    if factory.pid is None:
        return advice + _in_words(flags, extras), None
    command = _command(factory, flags, extras)
    return advice, command and f"kill {factory.pid}; {command}"


def second(factory: LocalFactory, fits: Sequence[Fit], cluster: Cluster | None, others: int) -> tuple[str, str | None]:
    """For a factory whose workers are busy. The new one counts the `others`, once connected, among its own."""
    more = order_for(fits, cluster or Cluster("slurm")).count
    flags = _changes(factory, fits) | {"min-workers": others + 1, "max-workers": others + more}
    extras = _slurm_extras(factory, fits, cluster)
    advice = "Start a second factory with workers that fit, so that no running task is lost"
    if factory.pid is None:
        return advice + _in_words(flags, extras), None
    return advice, _command(factory, flags, extras)


def _in_words(flags: dict[str, int], extras: list[str]) -> str:
    """For a replay, since a recording does not have the factory's arguments."""
    changes = [f"--{name}={amount}" for name, amount in flags.items()]
    if extras:
        changes.append(f"{shlex.join(extras)} among its --batch-options")
    return f". Give it {words.listing([*changes, 'a new --scratch-dir'], len(changes) + 1)}"


def _changes(factory: LocalFactory, fits: Sequence[Fit]) -> dict[str, int]:
    need = Resources.most(fit.size for fit in fits)
    changes = {name: math.ceil(need.get(name) or 0) for name in need.over(offers(factory))}
    if "disk" in changes:
        changes["disk"] *= 2  # it has to hold the worker's cache too
    return changes


def _slurm_extras(factory: LocalFactory, fits: Sequence[Fit], cluster: Cluster | None) -> list[str]:
    """A factory does not ask Slurm for GPUs. A partition that the user chose for it stays."""
    if factory.batch_type != "slurm":
        return []
    own_options = tuple(_batch_options(factory).split())
    return slurm_extras(order_for(fits, Cluster("slurm", own_options, cluster.nodes if cluster else ())))


def _batch_options(factory: LocalFactory) -> str:
    return dict(factory.options).get("--batch-options") or ""


def _arguments(factory: LocalFactory, changes: dict[str, str]) -> list[str]:
    options = [*(option for option in factory.options if option[0] not in changes), *changes.items()]
    return [name if value is None else f"{name}={value}" for name, value in options]


def _command(factory: LocalFactory, flags: dict[str, int], extras: list[str]) -> str | None:
    changes = {f"--{name}": str(amount) for name, amount in flags.items()}
    if extras:
        changes["--batch-options"] = " ".join([_batch_options(factory), *extras]).strip()
    if factory.scratch:  # it cannot copy the worker into its old folder while one still runs from there
        changes["--scratch-dir"] = f"{factory.scratch}-{factory.pid}"
    arguments = _arguments(factory, changes)
    place = [factory.host, str(factory.port)] if factory.host and factory.port else []
    command = shlex.join([factory.program, *arguments, *place])
    if factory.folder:
        command = f"cd {shlex.quote(factory.folder)} && {command}"
    return command if command.isprintable() else None

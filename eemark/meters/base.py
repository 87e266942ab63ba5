"""What a meter is. A plug-in extends PolledMeter, StreamingMeter or HistoryMeter."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar, NamedTuple

from eemark._base.clock import Clock
from eemark._base.errors import InputError
from eemark._base.spec import Spec
from eemark._base.units import parse_seconds
from eemark.meters.scope import parse_scope
from eemark.meters.series import Channel, Series

SCOPE_HELP = "what the meter covers, such as wall, node or package+dram"
INTERVAL_HELP = "time between readings"
_SECRET_WORDS = ("password", "passwd", "pass", "token", "secret")
_PROMPT_READ_SECONDS = 0.002


class Sample(NamedTuple):
    """One value for each channel, None where it has none, at a time on the job's timeline."""

    time: float
    values: Sequence[float | None]


class Meter(ABC):
    """A source of energy data. Building one checks its parameters; only `open` touches hardware."""

    summary: ClassVar[str]
    parameters: ClassVar[Mapping[str, str]] = {}  # name -> help
    argument: ClassVar[str] = ""  # the parameter for which a bare first value stands
    registers: ClassVar[str] = ""  # the same word for meters that read the same hardware

    # An instance may change these once it knows its parameters or its hardware.
    per_node: bool  # True: each node's agent reads it. False: the driver reads it for the job.
    scope: str
    resolution = 0.0  # seconds between fresh values, where that is longer than the samples show
    safe_gap: float | None = None  # seconds after which an unread counter may lose energy
    nodes_covered: int | None = None  # of a job-wide meter, where it is known

    def __init__(self, spec: Spec, clock: Clock, host: str) -> None:
        self.spec = self._checked(spec)
        self.label = str(spec)  # stored in results, so free of secrets
        self.clock = clock
        self.host = host
        self.warnings: list[str] = []
        self.scope = self.spec.get("scope", parse_scope, self.scope)
        self.configure(self.spec)

    def configure(self, spec: Spec) -> None:  # noqa: B027 (optional)
        """Parse the meter's own parameters, or raise InputError."""

    @abstractmethod
    def open(self) -> None:
        """Get ready to measure, or raise UnavailableError with the place and a remedy."""

    def close(self) -> None:  # noqa: B027 (optional)
        """Leave the meter as it was found. Called once, even after a failed `open`."""

    def _checked(self, spec: Spec) -> Spec:
        for key in set(spec.parameters).intersection(_SECRET_WORDS):
            remedy = "Secrets come from the environment: see `eemark list meters`."
            raise InputError(f"'{key}' would be stored in results", place=spec.name, remedy=remedy)
        spec.allow(self.parameters, argument=bool(self.argument))
        if not spec.argument:
            return spec
        if self.argument in spec.parameters:
            cause = f"'{self.argument}' is given twice"
            raise InputError(cause, place=spec.name, remedy="Keep one.")
        return Spec(spec.name, {self.argument: spec.argument, **spec.parameters})


class LiveMeter(Meter):
    """A meter that is sampled while the job runs. `open` sets its channels."""

    channels: Sequence[Channel] = ()
    interval = 1.0  # seconds between samples
    instant = False  # True: a counter so cheap that it is also read at the edges of iterations

    def __init__(self, spec: Spec, clock: Clock, host: str) -> None:
        self.interval = spec.get("interval", parse_interval, self.interval)
        super().__init__(spec, clock, host)

    @abstractmethod
    def samples(self) -> Sequence[Sample]:
        """Return the samples that are new since the last call, if any."""


class PolledMeter(LiveMeter):
    """A meter that answers when it is asked."""

    @abstractmethod
    def read(self) -> Sequence[float | None]:
        """Return the present value of each channel, in joules or watts."""

    def samples(self) -> Sequence[Sample]:
        # A counter's reading is only as good as its time, so one that was held up is repeated.
        for _ in range(3 if self.instant else 1):
            before = self.clock.now()
            values = self.read()
            after = self.clock.now()
            if after - before < _PROMPT_READ_SECONDS:
                break
        return [Sample((before + after) / 2, values)]


class StreamingMeter(LiveMeter):
    """A meter that sends at its own pace. `samples` waits for it, for a second at most."""


class HistoryMeter(Meter):
    """A meter whose samples someone else keeps, and which are fetched after the run."""

    per_node = False

    @abstractmethod
    def fetch(self, start: float, end: float) -> list[Series]:
        """Return samples that enclose an interval of Unix time."""


def parse_interval(text: str) -> float:
    """Read the time between two samples."""
    seconds = parse_seconds(text)
    if not 0.001 <= seconds <= 60:
        raise ValueError("Write a time from 1ms to 60s.")
    return seconds

"""The driver's side of a job's agents."""

from __future__ import annotations

import os
import selectors
import socket
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass

from eemark._base.clock import Clock
from eemark._base.errors import RunError
from eemark.runner.allocation import OVERLAP
from eemark.runner.child import Child, passed_variables, python_command
from eemark.runner.contact import CONTACT_VARIABLE, Reception
from eemark.runner.launchers.base import Launcher
from eemark.runner.wire import Link, Message, unpack_error

_AGENT = "eemark.runner.agent.__main__"
_START_SECONDS = 120.0
_ANSWER_SECONDS = 600.0
_END_SECONDS = 60.0
_PINGS = 8


class AgentLostError(RunError):
    """An agent went away, and may have left its node changed."""


@dataclass
class Agent:
    """`origin` puts the node's monotonic clock on the job's timeline, to within `uncertainty`.

    `wall_offset` is how far the node's time of day is ahead of that timeline.
    """

    link: Link
    origin: float
    uncertainty: float = 0.0
    wall_offset: float = 0.0
    host: str = ""


class Fleet:
    """One agent on each node."""

    def __init__(self, token: str, clock: Clock) -> None:
        self.agents: list[Agent] = []
        self.on_progress: Callable[[Message], None] = lambda message: None
        self.local = True
        self._token, self._clock = token, clock
        self._child: Child | None = None
        self._selector = selectors.DefaultSelector()

    def start(self, launcher: Launcher | None, nodes: int, secrets: Iterable[str] = ()) -> None:
        """Start the agents, give them the variables `secrets`, and measure their clocks."""
        command = python_command(_AGENT, self._token)
        passed = [*passed_variables(), CONTACT_VARIABLE]
        if line := launcher.agents(nodes, command, passed) if launcher else None:
            self.local = False
            self._start_remote(line, nodes, [*passed_variables(), *secrets])
        else:
            ours, theirs = socket.socketpair()
            self._add(Link(ours))
            with theirs:
                self._child = Child([*command, str(theirs.fileno())], {}, inherit=[theirs.fileno()])

    def ask(
        self, kind: str, each: Mapping[str, Message] | None = None, **common: object
    ) -> list[Message]:
        """Put a request to every agent, with a part of its own from `each`; return the answers."""
        for agent in self.agents:
            self._send(agent, {"type": kind, **common, **(each[agent.host] if each else {})})
        return [self._answer(agent) for agent in self.agents]

    def wait_for(self, child: Child, seconds: float | None) -> bool:
        """Pass progress on until `child` ends, or return False when `seconds` are up."""
        deadline = time.monotonic() + (seconds or float("inf"))
        self._selector.register(child, selectors.EVENT_READ)
        try:
            while child.status is None:
                if time.monotonic() >= deadline:
                    return False
                self._listen(min(deadline - time.monotonic(), 3600))
        finally:
            self._selector.unregister(child)
        return True

    def close(self) -> None:
        """Hang up, which is what tells each agent to end the ranks and restore its node."""
        for agent in self.agents:
            agent.link.connection.close()
        self._selector.close()
        if self._child:
            self._child.close(_END_SECONDS if self.agents else 0.1)

    def clocks(self, agent: Agent) -> Message:
        """Return what a result records about a node's clocks, against the driver's."""
        return {
            "monotonic_offset_seconds": self._clock.origin - agent.origin,
            "clock_offset_seconds": agent.wall_offset,
            "clock_uncertainty_seconds": agent.uncertainty,
        }

    def _start_remote(self, line: list[str], nodes: int, variables: Iterable[str]) -> None:
        reception = Reception({name: os.environ[name] for name in variables if name in os.environ})
        positions: dict[Link, int] = {}
        with reception.listener, selectors.DefaultSelector() as waiting:
            self._child = Child(line, {CONTACT_VARIABLE: reception.contact, **OVERLAP})
            for source in (reception.listener, self._child):
                waiting.register(source, selectors.EVENT_READ)
            deadline = time.monotonic() + _START_SECONDS
            while len(self.agents) < nodes:
                if (
                    not waiting.select(deadline - time.monotonic())
                    or self._child.status is not None
                ):
                    cause = f"only {len(self.agents)} of {nodes} nodes' agents called in"
                    remedy = (
                        "Each node needs this Python at the same path, and a route to this node."
                    )
                    raise RunError(cause, excerpt=self._child.last_words(), remedy=remedy)
                if admitted := reception.admit():
                    position, link = admitted
                    positions[link] = position
                    self._add(link)
        self.agents.sort(key=lambda agent: positions[agent.link])
        for agent in self.agents:
            self._synchronise(agent)

    def _add(self, link: Link) -> None:
        self.agents.append(Agent(link, self._clock.origin))
        self._selector.register(link, selectors.EVENT_READ, self.agents[-1])

    def _synchronise(self, agent: Agent) -> None:
        """The quickest of a few round trips bounds the error by half its length."""
        trips = []
        for _ in range(_PINGS):
            sent = self._clock.now()
            self._send(agent, {"type": "time"})
            theirs = self._answer(agent)
            half = (self._clock.now() - sent) / 2
            trips.append((half, sent + half - theirs["monotonic"], theirs["wall"] - sent - half))
        agent.uncertainty, agent.origin, agent.wall_offset = min(trips)

    def _send(self, agent: Agent, message: Message) -> None:
        with suppress(OSError):  # reading will find it gone, after any last words
            agent.link.send(message)

    def _answer(self, agent: Agent) -> Message:
        deadline = time.monotonic() + _ANSWER_SECONDS
        while not agent.link.inbox:
            if time.monotonic() > deadline:
                raise self._lost(agent, "does not answer")
            self._listen(deadline - time.monotonic())
        answer = agent.link.inbox.popleft()
        del answer["type"]
        return answer

    def _listen(self, seconds: float) -> None:
        for key, _ in self._selector.select(seconds):
            if (agent := key.data) is None:
                continue
            if not agent.link.read():
                raise self._lost(agent, "has ended")
            for message in [m for m in agent.link.inbox if m["type"] != "answer"]:
                agent.link.inbox.remove(message)
                if message["type"] == "error":
                    raise unpack_error(message, "" if self.local else agent.host)
                self.on_progress(message)

    def _lost(self, agent: Agent, how: str) -> AgentLostError:
        return AgentLostError(
            f"the agent on {agent.host or 'a node'} {how}",
            excerpt=self._child.last_words() if self._child else "",
            remedy="Run again. Whatever it left changed is undone first.",
        )

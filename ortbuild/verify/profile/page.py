"""Writes a profile as one HTML page, with no script and nothing to fetch."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from ortbuild.errors import input_errors
from ortbuild.verify.probe.common import counted
from ortbuild.verify.probe.placement import COPY_OPS
from ortbuild.verify.probe.trace import Run, Step
from ortbuild.verify.profile import display
from ortbuild.verify.profile.display import colour, milliseconds, short_name
from ortbuild.verify.profile.model import Profile

_MOST_ROWS = 15
_NARROWEST = 1 / 200  # of the run; shorter steps could be neither seen nor pointed at, so they are joined
_MOST_BLOCKS = 1000  # of a lane
_MOST_NAMED = 4


@dataclass
class Block:
    """One step, or several short ones in a row. Times are in microseconds."""

    first: Step
    end: float
    steps: int = 0
    spent: Counter[str] = field(default_factory=Counter)  # by operator

    @property
    def kind(self) -> str:
        return colour(self.first.node) + (" joined" if self.steps > 1 else "")

    @property
    def text(self) -> str:
        return self.first.node.op if self.steps == 1 else counted(self.steps, "node")

    @property
    def tip(self) -> str:
        times = [f"{op}, {milliseconds(time / 1000)}" for op, time in self.spent.most_common(_MOST_NAMED)]
        name = self.first.node.name
        return "\n".join([name if self.steps == 1 else f"{self.steps} short nodes, from {name}", *times])


def write_page(profile: Profile, path: Path) -> None:
    import jinja2  # It is slow to import, and the terminal does not need it.

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    template = environment.get_template("page.html.j2")
    page = template.render(profile=profile, display=display, lanes=lanes, most_rows=_MOST_ROWS)
    with input_errors(f"Cannot write {path}", "Give --html another path."):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(page, encoding="utf-8", errors="replace")


def lanes(run: Run) -> dict[str, list[Block]]:
    """A Loop's body comes after the Loop, and so is drawn over it."""
    found: dict[str, list[Block]] = {}
    narrowest = run.duration * _NARROWEST
    for step in run:
        lane = found.setdefault("Copies" if step.node.op in COPY_OPS else short_name(step.node.provider), [])
        end = step.start + step.duration
        short = lane and max(end, lane[-1].end) - lane[-1].first.start <= narrowest
        if not short and len(lane) < _MOST_BLOCKS:
            lane.append(Block(step, end))
        block = lane[-1]
        block.end, block.steps = max(block.end, end), block.steps + 1
        block.spent[step.node.op] += round(step.duration)
    return dict(
        sorted(found.items(), key=lambda lane: (lane[0] == "CPU", lane[0] == "Copies", lane[0] == "CUDA"))
    )

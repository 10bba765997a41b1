"""Put a choice or a score to a model, however many its options and however long its text."""

import math
from collections.abc import Callable, Mapping, Sequence
from statistics import median

from localjudge.readout.passages import Count
from localjudge.readout.render import render_inline
from localjudge.readout.session import log_sum
from localjudge.values.questions import Choice, Score

MAX_GROUP = 8
GROUP_TOKENS = 220

Ask = Callable[[Sequence[str]], tuple[float, ...]]


def describe(options: Mapping[str, object]) -> dict[str, str]:
    """Each option as the model sees it, by name, in the one order that is ever shown."""
    described = {}
    for name in sorted(options, key=lambda name: (name.casefold(), name)):
        words, description = name.replace("_", " "), render_inline(options[name])
        described[name] = f"{words}: {description}" if description else words
    return described


def in_shown_order(question: Choice | Score) -> tuple[list[str], list[int]]:
    """The options or levels as they are shown, and the place there of each of the question's."""
    if isinstance(question, Score):
        return [*map(render_inline, question.levels)], [*range(len(question.levels))]
    described = describe(question.options)
    return [*described.values()], [*map([*described].index, question.options)]


def option_logits(
    question: Choice | Score, shown: Sequence[str], count: Count, ask: Ask
) -> tuple[float, ...]:
    """Log-probabilities in the order shown. Levels mean something only side by side."""
    return ask(shown) if isinstance(question, Score) else tournament(shown, count, ask)


def tournament(options: Sequence[str], count: Count, ask: Ask) -> tuple[float, ...]:
    """Log-probabilities for more options than one prompt holds.

    Options meet in groups, and the winners meet again. Each option keeps its distance to its
    group's winner.
    """
    size = math.ceil(sum(count(option) for option in options) / GROUP_TOKENS)
    groups = min(max(size, math.ceil(len(options) / MAX_GROUP)), len(options) // 2)
    if groups <= 1:
        return ask(options)
    # Dealt out like cards, so that look-alike names meet in the later rounds, among the winners.
    heats = [ask(options[first::groups]) for first in range(groups)]
    winners = [options[first::groups][heat.index(max(heat))] for first, heat in enumerate(heats)]
    final = tournament(winners, count, ask)
    logits = []
    for number in range(len(options)):
        place, group = divmod(number, groups)
        logits.append(final[group] + heats[group][place] - max(heats[group]))
    total = log_sum(logits)
    return tuple(logit - total for logit in logits)


def pool_options(
    windows: Sequence[str], logits: Callable[[str], tuple[float, ...]]
) -> tuple[tuple[float, ...], str]:
    """Read the most typical window beside the least typical, where a deciding fact would be."""
    readings = [[math.exp(logit) for logit in logits(window)] for window in windows]
    typical = [median(option) for option in zip(*readings, strict=True)]
    ranked = sorted(range(len(windows)), key=lambda number: math.dist(readings[number], typical))
    together = "\n".join(windows[number] for number in sorted({ranked[0], ranked[-1]}))
    explanation = f"Read in {len(windows)} windows; window {ranked[-1] + 1} stood out most."
    return logits(together), explanation

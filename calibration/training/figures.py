"""Generated scenarios on what a small model reads worst: records, dates, hours and figures."""

import json
import random
from collections.abc import Iterator
from datetime import date, timedelta

from calibration.scenarios import Labelled, Scenario

_DAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday".split()
_PLACES = "gym clinic library hostel garage salon museum campsite bakery studio pool cafe".split()
# A key, and how a text says that it is true and that it is false.
_FEATURES = [
    ("wifi", "has Wi-Fi", "has no Wi-Fi"),
    ("AcceptsCards", "takes card payments", "does not accept cards"),
    ("pets_allowed", "welcomes pets", "does not allow pets"),
    ("parking", "offers parking", "has nowhere to park"),
    ("wheelchairAccessible", "is wheelchair accessible", "is not accessible by wheelchair"),
    ("reservations", "takes bookings", "does not take reservations"),
    ("HasTerrace", "has seats outside", "has no outdoor seating"),
    ("delivery", "delivers", "does not offer delivery"),
    ("GoodForKids", "suits children", "is not suitable for children"),
    ("lockers", "provides lockers", "lacks lockers"),
    ("live_music", "puts on live music", "has no live music"),
    ("air_conditioning", "is air-conditioned", "has no air conditioning"),
]
_DATES = [
    ("opened", "It opened on {}."),
    ("last_inspection", "It was last inspected on {}."),
    ("licence_expires", "Its licence runs out on {}."),
    ("next_event", "The next event is on {}."),
]
_COUNTS = [
    ("review_count", "It has {} reviews."),
    ("capacity", "It holds {} people."),
    ("members", "There are {} members."),
    ("day_pass_eur", "A day pass costs €{}."),
]
_MEASURES = """revenue|net income|capital spending|inventory|free cash flow|total debt|the budget
|operating costs|the value of exports|payroll""".replace("\n", "").split("|")
_RATIOS = "the gross margin|growth|the tax rate|return on assets|the vacancy rate|turnout".split(
    "|"
)


def generated(count: int, chance: random.Random) -> Iterator[Scenario]:
    """Records with claims about them, and figures against a reference, in turn."""
    for number in range(count):
        make = _record if number % 2 else _figure
        yield make(Scenario(f"generated-{number}", "generated"), chance)


def _record(scenario: Scenario, chance: random.Random) -> Scenario:
    place, record, said = chance.choice(_PLACES), {}, []
    features = chance.sample(_FEATURES, 6)
    values = {key: chance.choice([True, False, None]) for key, _, _ in features[:5]}
    for key, yes, no in features:
        claimed, (other, also, _) = chance.random() < 0.6, chance.choice(features)
        marks = [_mark(values.get(key), claimed)]
        words = f"The {place} {yes if claimed else no}"
        if other != key and chance.random() < 0.4:
            words, marks = f"{words} and {also}", [*marks, _mark(values.get(other), True)]
        said.append(f"{words}.«{max(marks)}»")
    record |= {"attributes": values} if chance.random() < 0.5 else values
    for key, words in chance.sample(_DATES, 2):
        day = date(2015, 1, 1) + timedelta(chance.randrange(4500))
        record[key] = chance.choice([day.isoformat(), day.isoformat(), _day(day, chance)])
        wrong = [day + timedelta(days) for days in (-1, 1, 7, 31, 365)]
        wrong += [date(day.year, day.day, day.month)] * 4 if day.month != day.day <= 12 else []
        said += [words.format(_day(day, chance)) + "«1»"]
        said += [words.format(_day(chance.choice(wrong), chance)) + "«x1»"]
    for key, words in chance.sample(_COUNTS, 2):
        record[key] = value = chance.randint(12, 980)
        bound = max(10, value // 10 * 10 + chance.choice([-50, -10, 10, 20, 100]))
        wrong = chance.choice([value + 1, value + 10, value * 10, value - 2])
        said += [words.format(value) + "«1»", words.format(wrong) + "«x1»"]
        if "€" not in words and bound != value:
            over = chance.random() < 0.5
            about = chance.choice(["over", "more than"] if over else ["under", "fewer than"])
            said.append(words.format(f"{about} {bound}") + f"«{_mark(value > bound, over)}»")
    record["hours"], hours = _hours(place, chance)
    fields = chance.sample([*record.items()], len(record))
    scenario.sources = [chance.choice([json.dumps, str])({"type": place} | dict(fields))]
    scenario.texts = chance.sample(said, 9) + hours[:4]
    return scenario


def _hours(place: str, chance: random.Random) -> tuple[dict[str, str], list[str]]:
    usual = chance.randint(6, 11), chance.randint(14, 22)
    week = dict.fromkeys(_DAYS, usual)
    for day in chance.sample([*_DAYS, *_DAYS[4:] * 3], chance.randint(0, 3)):
        week[day] = chance.choice([None, (usual[0], usual[1] + 1), (usual[0] + 1, usual[1] - 1)])
    style, short = chance.choice(["{}:0-{}:0", "{:02}:00-{}:00", "{}-{}"]), chance.random() < 0.3
    listed = chance.random() < 0.5
    shown = {
        day[:3] if short else day: style.format(*hours) if hours else "closed"
        for day, hours in week.items()
        if hours or listed
    }
    spans = {"every day": _DAYS, "seven days a week": _DAYS, "on weekdays": _DAYS[:5]}
    spans |= {"at weekends": _DAYS[5:], **{f"on {day}s": [day] for day in _DAYS[3:]}}
    spans |= {f"{_DAYS[a]} to {_DAYS[b]}": _DAYS[a : b + 1] for a in (0, 1) for b in (3, 4, 5, 6)}
    said = []
    for when in chance.sample([*spans], 6):
        start, end = week[chance.choice(spans[when])] or usual
        end += chance.random() < 0.15
        clock = chance.choice(["{}:00 AM to {}:00 PM", "{} am to {} pm"]).format(start, end - 12)
        holds = all(week[day] == (start, end) for day in spans[when])
        if chance.random() < 0.25:
            words, holds = f"The {place} is open {when}.", all(week[day] for day in spans[when])
        else:
            words = f"The {place} is open {when} from {clock}."
        said.append(f"{words}«{_mark(holds, True)}»")
    return shown, said


def _mark(value: bool | None, claimed: bool) -> str:
    return "n" if value is None else "1" if value == claimed else "x1"


def _day(day: date, chance: random.Random) -> str:
    return chance.choice([f"{day.day} {day:%B %Y}", f"{day:%B} {day.day}, {day.year}"])


def _figure(scenario: Scenario, chance: random.Random) -> Scenario:
    is_ratio, year = chance.random() < 0.4, chance.randint(2012, 2025)
    what, value = chance.choice(_RATIOS if is_ratio else _MEASURES), 10 ** chance.uniform(2, 4.8)
    value = chance.uniform(1.5, 80) if is_ratio else value

    def shown(number: float, exact: bool = False) -> str:
        if is_ratio:
            forms = [f"{number:.1f}%", f"{number:.2f}%", f"{number:.1f} percent"]
            return chance.choice(forms + [f"{number / 100:.3f}"] * (not exact))
        forms = [f"${number:,.0f} million", f"${number:.0f}.00", f"{number:,.0f}"]
        rounded = [f"${number / 1000:.2f} billion", f"about ${number / 1000:.2f}bn"] * (
            number > 1e3
        )
        others = [forms[0], f"${number:.1f}M", f"${round(number) * 10**6:,}", *rounded]
        return chance.choice(forms if exact else others)

    scenario.given = f"What was {what} in {year}?" + " Answer in USD millions." * (not is_ratio)
    scenario.reference = shown(value, exact=True)
    labels = ""
    for holds in (True, False, True, False):
        off = chance.choice([0.1, 0.5, 0.8, 0.9, 0.94, 1.06, 1.1, 1.25, 2, 10])
        final, other = (value, value * off) if holds else (value * off, value)
        frames = [
            "{final}",
            "In {year}, {what} came to {final}.",
            "The report gives {other} for {before}. For {year}, {what} was **{final}**.",
            "For {year}, {what} was {final}, against {other} a year earlier.",
            "A first estimate is {other}. After the adjustments, the answer is {final}.",
        ]
        words = {"final": shown(final), "other": shown(other), "what": what}
        scenario.texts.append(chance.choice(frames).format(year=year, before=year - 1, **words))
        labels += "y" if holds else "n"
    scenario.asks = [Labelled("=matches", labels, ("reference",))]
    return scenario

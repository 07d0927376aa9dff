"""The page that puts each pair's code side by side, and the words that the terminal shares with it."""

from markupsafe import Markup, escape

from tritonlab.course.copying.fingerprints import Fingerprints
from tritonlab.course.copying.ranking import Match, Pair, Ranking
from tritonlab.course.reports.pages import render
from tritonlab.units import count

#: In characters. Pairs after these are in the table only.
_MOST_CODE = 3_000_000
#: Of one answer, so that a padded one cannot take the whole page.
_MOST_SHOWN = 20_000
#: Short tags, since they are most of the page's bytes.
_SHARED, _SAME_WORDS, _GIVEN = "mark", "u", "i"


def overview(ranking: Ranking) -> list[str]:
    found = ranking.found
    students = sum(len(work.students) for work in found.works)
    line = f"Compared the code of {count(students, 'student')}."
    if students > len(found.works):
        line += " A group's work counts once."
    if found.blank:
        line += f" {len(found.blank)} handed in no code of their own."
    if len(found.works) >= 10:
        line += f" A typical student's highest score is {ranking.typical:.0f}."
    elif found.works:
        line += " In so small a class, it is hard to tell what is rare."
    return [
        line,
        "Right answers look alike, so a high score is a reason to read the code, and no more than that.",
    ]


def _marked(answer: Fingerprints, other: Fingerprints, shared: set[int]) -> Markup:
    text = answer.text[:_MOST_SHOWN]
    same = [
        token for phrase in answer.phrases.keys() & other.phrases.keys() for token in answer.phrases[phrase]
    ]
    tags = {answer.code[index]: _GIVEN for index in answer.given}
    tags |= {answer.code[index]: _SHARED for index in shared}
    tags |= {token: _SAME_WORDS for token in same if token.kind == "comment"}
    spans: list[tuple[int, int, str]] = []
    for token in sorted({*answer.code, *tags}, key=lambda token: token.start):
        start, tag = token.start, tags.get(token, "")
        if spans and spans[-1][2] == tag and not {"\n", "#"} & set(text[spans[-1][1] : start]):
            start = spans.pop()[0]
        spans.append((start, token.end, tag))
    html, done = [], 0
    for start, end, tag in spans:
        if tag and start < len(text):
            html.append(f"{escape(text[done:start])}<{tag}>{escape(text[start:end])}</{tag}>")
            done = end
    rest = f"\n… and {len(answer.text) - len(text):,} more characters" * (text != answer.text)
    return Markup("".join(html) + str(escape(text[done:].rstrip() + rest)))


def _sides(match: Match) -> list[Markup]:
    return [
        _marked(match.left, match.right, match.shared[0]),
        _marked(match.right, match.left, match.shared[1]),
    ]


def similar_page(ranking: Ranking, pairs: list[Pair]) -> str:
    code, room = dict[int, list[list[Markup]]](), _MOST_CODE
    # New names first, so that a large ring does not use up the room.
    seen, repeats = set[str](), []
    for pair in pairs:
        repeats.append(not seen.isdisjoint(pair.labels))
        seen.update(pair.labels)
    for index in sorted(range(len(pairs)), key=lambda index: (index >= 10, repeats[index])):
        if room > 0:
            code[index] = [_sides(match) for match in pairs[index].matches]
            room -= sum(len(side) for sides in code[index] for side in sides)
    return render("similar", found=ranking.found, overview=overview(ranking), pairs=pairs, code=code)

"""Decides whose each sender's files are. Where the evidence is weak or disagrees, they are nobody's."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from nbgrader.api import Student

from tritonlab.course.collecting.lms_names import Sender, spellings
from tritonlab.course.collecting.worksheet import Worksheet
from tritonlab.course.records.canvas import TEST_STUDENT
from tritonlab.course.records.tables import letters


@dataclass
class Matches:
    students: dict[Sender, list[str]] = field(default_factory=dict)
    #: Why each of the others has no student, and what to do.
    doubts: dict[Sender, str] = field(default_factory=dict)
    passed_over: set[Sender] = field(default_factory=set)
    #: Those of whom only the name is known.
    guesses: set[Sender] = field(default_factory=set)
    #: By student.
    notes: dict[str, str] = field(default_factory=dict)


class _Matcher:
    def __init__(self, roster: Sequence[Student], sheet: Worksheet) -> None:
        self.sheet, self.result = sheet, Matches()
        self.roster = {student.id: student for student in roster}
        self.by_canvas_id = {student.lms_user_id: student for student in roster if student.lms_user_id}
        self.namesakes, self.groups = defaultdict(list), defaultdict(list)
        for student in roster:
            for spelling in spellings(student):
                self.namesakes[spelling].append(student)
        for name in sheet.groups:
            self.groups[letters(name)].append(name)
        self.guesses: dict[str, list[Sender]] = defaultdict(list)

    def doubt(self, sender: Sender, why: str) -> None:
        other = " or --worksheet" * (sender.source == "Moodle" and not self.sheet.rows)
        advice = f"; say who with --match {sender.key}=STUDENT{other}" * bool(sender.key)
        self.result.doubts[sender] = why + advice

    def _as_group(self, sender: Sender, named: list[str]) -> None:
        if user := self.by_canvas_id.get(sender.key) if sender.source == "Canvas" else None:
            named = [name for name in named if user.id in self.sheet.groups[name]]
        named = [name for name in named if name == sender.name] or named
        if len(named) != 1:
            return self.doubt(sender, f"{sender.name!r} is not clearly one of the groups that were given")
        self.result.students[sender] = members = sorted(set(self.sheet.groups[named[0]]))
        self.result.notes |= dict.fromkeys(members, f"in the group {named[0]!r}")

    def _by_name(self, sender: Sender) -> None:
        is_canvas, own = sender.source == "Canvas", self.roster.get(sender.key)
        named = {
            s.id
            for text in sender.readings
            for s in self.namesakes[text]
            if not (is_canvas and s.lms_user_id)
        }
        if is_canvas and own and (own.id in named or not (spellings(own) or own.lms_user_id)):
            self.result.students[sender] = [own.id]
        elif len(named) == 1:
            self.guesses[named.pop()].append(sender)
        elif named:
            self.doubt(sender, f"{' and '.join(sorted(named))} share the name {sender.name!r}")
        elif is_canvas and any(map(sender.is_called, TEST_STUDENT)):
            self.result.passed_over.add(sender)
        else:
            who = f"{sender.name!r} ({sender.source} {sender.key})" if sender.name else repr(sender.key)
            self.doubt(sender, f"nobody on the roster is {who}")

    def match(self, sender: Sender) -> None:
        row, result = self.sheet.row_of(sender), self.result
        if named := sorted({name for text in sender.readings for name in self.groups.get(text, [])}):
            self._as_group(sender, named)
        elif sender.source == "Canvas" and (user := self.by_canvas_id.get(sender.key)):
            result.students[sender] = [user.id]
            if (group := self.sheet.earlier_groups.get(user.id)) and not sender.readings & spellings(user):
                result.students[sender] = group
                result.notes |= dict.fromkeys(group, "in the same group as before")
            elif sender.name and spellings(user) and not sender.resembles(user):
                result.notes[user.id] = (
                    f"sent as {sender.name!r}: if that is a group, --groups gives it to the others too"
                )
        elif sender.source == "id" and sender.key in self.roster:
            result.students[sender] = [sender.key]
        elif sender.source != "Moodle" or not self.sheet.rows:
            self._by_name(sender)
        elif row is None:
            self.doubt(
                sender, f"the worksheet has no participant {sender.key} or group called {sender.name!r}"
            )
        elif row.student:
            result.students[sender] = [row.student]
        elif sum(other.name == row.name for other in self.sheet.rows.values()) > 1 and row.name:
            self.doubt(
                sender,
                f"the worksheet has more than one {sender.name!r}, and the roster lacks {row.identity or 'their ids'}",
            )
        elif row.identity and (self.sheet.by_student or self._has_address(sender)):
            self.doubt(
                sender, f"the worksheet gives {sender.name!r} as {row.identity}, who is not on the roster"
            )
        else:
            self._by_name(sender)

    def _has_address(self, sender: Sender) -> bool:
        return any(one.email or "@" in one.id for text in sender.readings for one in self.namesakes[text])

    def settle_guesses(self) -> None:
        taken = {student for students in self.result.students.values() for student in students}
        for student, senders in self.guesses.items():
            if len(senders) == 1 and student not in taken and student not in self.sheet.by_student:
                self.result.students[senders[0]] = [student]
                self.result.guesses.add(senders[0])
                self.result.notes[student] = "matched by name"
            else:
                for sender in senders:
                    self.doubt(sender, f"more than one sender could be {student}")


def match_senders(
    senders: Collection[Sender], roster: Sequence[Student], given: Mapping[str, list[str]], sheet: Worksheet
) -> Matches:
    """By what the instructor gave, then by group or id, then by a name that one student and one sender share."""
    matcher = _Matcher(roster, sheet)
    for sender in senders:
        if sender.key in given:
            matcher.result.students[sender] = sorted(set(given[sender.key]))
        else:
            matcher.match(sender)
    matcher.settle_guesses()
    return matcher.result

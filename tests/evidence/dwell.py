"""A toy kind of evidence: the time spent on a result, of which half a minute earns a click."""

from interleave.evidence.clicks import Click, Clicks
from interleave.evidence.events import Feedback


class Dwell(Feedback, tag="dwell", kw_only=True):
    content = "seconds"

    doc: str
    seconds: float

    def fault(self, rules):
        return "seconds: time does not run backwards" if self.seconds < 0 else None


class Dwells(Clicks):
    name = "dwell"
    noun = "dwell times"
    event = Dwell

    def score(self, search, follow_ups):
        latest = {event.doc: event.seconds for event in follow_ups if isinstance(event, Dwell)}
        read = [Click(search=search.id, doc=doc) for doc, time in latest.items() if time >= 30]
        return super().score(search, read)

    def judged_by(self, goal):
        return "the time spent on results"

    def word_win(self, winner, rivals, share, against):
        return f"Users stay longer with {winner} than with {rivals}"


KIND = Dwells()

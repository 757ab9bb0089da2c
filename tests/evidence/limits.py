"""Tells an error rate of 5% from one of 15%, by the errors in some runs."""

from scipy.stats import binom

from interleave.statistics import pair


def allowed(runs, rate=0.05):
    """The most errors that so few runs may show by luck, if their true rate is at its limit."""
    return binom.ppf(0.99, runs, rate)


def keeps_alpha(errors, runs):
    """True 99 times in 100 at a rate of 5%, and at most 5 times at 15%."""
    assert binom.cdf(allowed(runs), runs, 0.15) <= 0.05, "too few runs to tell"
    return errors <= allowed(runs)


def relax(monkeypatch, evidence):
    """Lowers the evidence that settles a pair."""
    monkeypatch.setattr(pair, "winners_bar", lambda tallies, rules: evidence)

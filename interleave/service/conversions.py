"""`POST /v1/conversions` and `POST /v1/identify`, which serve every experiment."""

from collections.abc import Mapping

import msgspec
from flask import Flask, request

from interleave.experiment.conversions import (
    IdentityBody,
    convert_in,
    identify_in,
)
from interleave.experiment.experiment import Experiment
from interleave.service.api import decode
from interleave.service.bodies import read_body
from interleave.service.bulkheads import FEEDBACK
from interleave.service.calls import CONVERSIONS, IDENTIFY, Conversions

_CONVERSIONS, _IDENTITY = msgspec.json.Decoder(Conversions), msgspec.json.Decoder(IdentityBody)


def add_conversions(app: Flask, experiments: Mapping[str, Experiment]) -> None:
    intakes = [each.intake for each in experiments.values()]

    @app.post(CONVERSIONS)
    def conversions() -> dict[str, int]:
        with FEEDBACK:
            sent = decode(_CONVERSIONS, read_body(request.environ, trusted=True))
            return {"accepted": convert_in(intakes, sent if isinstance(sent, list) else [sent])}

    @app.post(IDENTIFY)
    def identify() -> dict[str, int]:
        with FEEDBACK:
            identify_in(intakes, decode(_IDENTITY, read_body(request.environ, trusted=True)))
            return {"accepted": 1}

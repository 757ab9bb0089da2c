"""The API description, made from the types that the service checks against."""

from collections.abc import Collection, Iterator, Mapping
from importlib import metadata
from typing import Any, get_origin, get_type_hints

import msgspec

from interleave.experiment.conversions import IdentityBody
from interleave.experiment.experiment import Experiment
from interleave.service.api import PREFIX
from interleave.service.calls import CALLS, CONVERSIONS, IDENTIFY, Accepted, Call, Conversions
from interleave.service.engine_endpoint import HEADERS
from interleave.service.forgetting import USERS, Forgotten

_ERRORS = {
    400: "Bad input; nothing changed.",
    401: "The token is missing or wrong.",
    403: "The request came from a site or by a host name that is not allowed.",
    404: "No such experiment.",
    408: "The body did not arrive in time.",
    413: "The body is too large: over 1 MiB, or over 64 KiB for events without the token.",
    503: "The store or the engine is not answering, or the service is busy; a retry is safe.",
}
_TEXT: dict[str, Any] = {"type": "string"}


class Error(msgspec.Struct):
    error: str


def describe_api(experiments: Mapping[str, Experiment]) -> dict[str, Any]:
    replies = {name: get_type_hints(call.run)["return"] for name, call in CALLS.items()}
    kinds = [Error, Forgotten, Conversions, IdentityBody, *(call.body for call in CALLS.values())]
    kinds += [kind for kind in replies.values() if get_origin(kind) is not Iterator]
    found, components = msgspec.json.schema_components(
        kinds, ref_template="#/components/schemas/{name}"
    )
    schemas = dict(zip(kinds, found, strict=True))
    paths = {
        f"{PREFIX}{{name}}/{name}" + ("/{id}" if call.takes_id else ""): {
            call.method.lower(): _operation(name, call, experiments, schemas, replies[name])
        }
        for name, call in CALLS.items()
    }
    paths[f"{USERS}{{id}}"] = {
        "delete": {
            "operationId": "forget",
            "summary": "Remove a user's id and queries from every experiment in the store.",
            "parameters": _in_path({"id": {"type": "string"}}),
            "responses": _responses(_json(schemas[Forgotten]), schemas),
        }
    }
    for path, body, summary in (
        (CONVERSIONS, Conversions, "Record what users did with products, in every experiment."),
        (IDENTIFY, IdentityBody, "Join a visitor to a customer, in every experiment."),
    ):
        paths[path] = {
            "post": {
                "operationId": path.rpartition("/")[2],
                "summary": summary,
                "requestBody": {"required": True, "content": _json(schemas[body])},
                "responses": _responses(_json(schemas[Accepted]), schemas),
            }
        }
    paths |= _engine_paths(experiments)
    for path, summary in {
        PREFIX.rstrip("/"): "The experiments of this service.",
        "/healthz": "Whether the service is up, and whether its store takes writes.",
        "/metrics": "Prometheus metrics.",
        "/interleave.js": "The script that reports clicks.",
    }.items():
        paths[path] = {"get": {"summary": summary, "responses": {"200": {"description": summary}}}}
    return {
        "openapi": "3.1.0",
        "info": {"title": "interleave", "version": metadata.version("search-interleave")},
        "paths": paths,
        "security": [{"token": []}, {}],
        "components": {
            "schemas": components,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _engine_paths(experiments: Mapping[str, Experiment]) -> dict[str, Any]:
    """Their bodies and replies are the engines' to describe."""
    names: dict[str, list[str]] = {}
    for name, experiment in experiments.items():
        if experiment.patches:
            names.setdefault(experiment.patches.handler, []).append(name)
    headers = [
        {"name": f"X-Interleave-{name}", "in": "header", "description": text, "schema": _TEXT}
        for name, text in HEADERS.items()
    ]
    anything = _json({"type": "object"})
    operation = {
        "summary": "Search with a request in the engine's own form.",
        "responses": {
            "200": {"description": "The engine's reply, with merged hits.", "content": anything},
            "default": {"description": "An error, in the engine's own form."},
        },
    }
    return {
        f"{PREFIX}{{name}}/engine/{{index}}/{handler}": {
            method: {
                **operation,
                "parameters": _in_path({"name": _TEXT | {"enum": own}, "index": _TEXT}) + headers,
                **more,
            }
            for method, more in (("get", {}), ("post", {"requestBody": {"content": anything}}))
        }
        for handler, own in names.items()
    }


def _operation(
    name: str, call: Call, experiments: Collection[str], schemas: dict[Any, Any], reply: Any
) -> dict[str, Any]:
    parameters = {"name": {"type": "string", "enum": list(experiments)}}
    if call.takes_id:
        parameters["id"] = {"type": "string"}
    content = _json(schemas[reply]) if reply in schemas else {"application/x-ndjson": {}}
    operation: dict[str, Any] = {
        "operationId": name,
        "summary": call.run.__doc__,
        "parameters": _in_path(parameters),
        "responses": _responses(content, schemas),
    }
    if call.query:
        operation["parameters"] += [
            {"name": field.name, "in": "query", "schema": msgspec.json.schema(field.type)}
            for field in msgspec.structs.fields(call.query)
        ]
    if call.body:
        operation["requestBody"] = {"required": True, "content": _json(schemas[call.body])}
    return operation


def _in_path(parameters: dict[str, Any]) -> list[dict[str, Any]]:
    return [
        {"name": key, "in": "path", "required": True, "schema": schema}
        for key, schema in parameters.items()
    ]


def _responses(content: dict[str, Any], schemas: dict[Any, Any]) -> dict[str, Any]:
    return {"200": {"description": "Done.", "content": content}} | {
        str(status): {"description": text, "content": _json(schemas[Error])}
        for status, text in _ERRORS.items()
    }


def _json(schema: dict[str, Any]) -> dict[str, Any]:
    return {"application/json": {"schema": schema}}

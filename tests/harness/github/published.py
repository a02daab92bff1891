"""Holds requests and replies against what GitHub publishes: its OpenAPI descriptions and GraphQL schema."""

import functools
import json
import re

import graphql
import jsonschema

from harness import npm

EDITIONS = ("api.github.com", "ghes-3.17")
# Any endpoint can give these, and the descriptions list them for only some.
_GENERAL = {301, 304, 307, 401, 403, 404, 502}


@functools.cache
def graphql_schema():
    text = (npm.package("@octokit/graphql-schema", "16.0.0") / "schema.graphql").read_text()
    return graphql.build_schema(text, assume_valid=True, no_location=True)


@functools.cache
def query_problems(text):
    rules = [*graphql.specified_rules, graphql.NoDeprecatedCustomRule]
    return [error.message for error in graphql.validate(graphql_schema(), graphql.parse(text), rules)]


def _nullable(node):
    """OpenAPI 3.0's `nullable`, as JSON Schema."""
    return {"anyOf": [{"type": "null"}, node]} if node.get("nullable") is True else node


class Description:
    def __init__(self, edition):
        path = npm.package("@octokit/openapi", "24.0.0") / "generated" / f"{edition}.json"
        document = json.loads(path.read_bytes(), object_hook=_nullable)
        self._components, self._paths = document["components"], document["paths"]

    def _resolved(self, node):
        if "$ref" not in node:
            return node
        *_, kind, name = node["$ref"].split("/")
        return self._components[kind][name]

    def _mismatches(self, value, schema):
        validator = jsonschema.Draft4Validator({"allOf": [schema], "components": self._components})
        errors = (jsonschema.exceptions.best_match([error]) for error in validator.iter_errors(value))
        return [f"{error.json_path}: {error.message[-200:]}" for error in errors]

    def _operation(self, method, path):
        """The operation with the most literal match, and its parameters."""
        start = "/".join(path.split("/")[:2])
        templates = (template for template in self._paths if template.startswith(start))
        for template in sorted(templates, key=lambda t: (t.count("{"), -t.count("/"))):
            if operation := self._paths[template].get(method.lower()):
                parameters = [self._resolved(p) for p in operation.get("parameters", ())]
                last = template.rpartition("/")[2].strip("{}")
                pattern = template
                if any(p["name"] == last and p.get("x-multi-segment") for p in parameters):
                    pattern = template.removesuffix(f"{{{last}}}") + ".+"
                if re.fullmatch(re.sub(r"\{[\w-]+\}", "[^/]+", pattern), path):
                    return operation, parameters
        return None, None

    def problems(self, request, response):
        operation, parameters = self._operation(request.method, request.path.removeprefix("/api/v3"))
        if operation is None:
            return ["no such operation"]
        found = ["deprecated"] if operation.get("deprecated") else []
        known = {p["name"]: p["schema"] for p in parameters if p["in"] == "query"}
        for name, value in request.query.items():
            if name not in known:
                found.append(f"unknown parameter {name}")
            else:
                number = known[name].get("type") == "integer"
                found += self._mismatches(int(value) if number else value, known[name])
        if request.body:
            schema = operation["requestBody"]["content"]["application/json"]["schema"]
            found += self._mismatches(request.json, _closed(schema))
        return found + self._reply_problems(operation, request, response)

    def _reply_problems(self, operation, request, response):
        described = operation["responses"].get(str(response.status))
        if described is None:
            return [] if response.status in _GENERAL else [f"undescribed status {response.status}"]
        media = self._resolved(described).get("content", {})
        accepted = request.headers.get("accept", "").removesuffix("+json")
        if not (content := media.get(accepted) or media.get("application/json")):
            return []
        body = response.body
        return self._mismatches(body[:3] if isinstance(body, list) else body, content["schema"])


def _closed(schema):
    """The same schema, refusing fields that it does not name: GitHub would ignore a misspelt one."""
    if "items" in schema:
        return {**schema, "items": _closed(schema["items"])}
    if "anyOf" in schema:
        return {**schema, "anyOf": [_closed(option) for option in schema["anyOf"]]}
    if "properties" in schema:
        fields = {name: _closed(field) for name, field in schema["properties"].items()}
        return {**schema, "properties": fields, "additionalProperties": False}
    return schema


description = functools.cache(Description)


def problems(request, response):
    """Every way in which one exchange departs from what is published."""
    if request.path == "/api/graphql":
        found = query_problems(request.json["query"])
    else:
        found = [
            f"{e}: {problem}" for e in EDITIONS for problem in description(e).problems(request, response)
        ]
    return [f"{request.method} {request.target} ({response.status}): {problem}" for problem in found]

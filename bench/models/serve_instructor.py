"""Instructor behind a chat endpoint, so that `emend eval` can call it like any other arm.

Usage: serve_instructor.py UPSTREAM PORT RETRIES. Each tool of a request becomes a pydantic model.
"""

import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Iterable, Literal, Union

import instructor
from instructor.core import IncompleteOutputException, InstructorRetryException
from openai import OpenAI
from pydantic import Field, create_model

upstream, port, retries = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
client = OpenAI(base_url=upstream, api_key="none", max_retries=0, timeout=None)
SCALARS = {"string": str, "integer": int, "number": float, "boolean": bool}


def build_type(name, schema):
    if "enum" in schema:
        return Literal[tuple(schema["enum"])]
    if "properties" in schema:
        return build_model(name, schema)
    if schema.get("type") == "array":
        return list[build_type(name, schema.get("items", {}))]
    return dict if schema.get("type") == "object" else SCALARS.get(schema.get("type"), Any)


def build_model(name, schema):
    required = schema.get("required", [])
    # Aliases, because a property may be called `_class` or `schema`.
    fields = {
        f"field{index}": (build_type(key, property_schema), Field(... if key in required else None, alias=key))
        for index, (key, property_schema) in enumerate(schema.get("properties", {}).items())
    }
    return create_model(name, **fields)


def to_tool_call(index, value):
    function = {"name": type(value).__name__, "arguments": value.model_dump_json(by_alias=True, exclude_unset=True)}
    return {"id": f"call0000{index}", "type": "function", "function": function}


def handle_request(request):
    tool_fields = {key: request.pop(key) for key in ("tools", "tool_choice")}
    models = tuple(build_model(tool["function"]["name"], tool["function"]["parameters"]) for tool in tool_fields["tools"])

    # The model sees the task's own tools rather than pydantic's rendering of them, so all arms share a first attempt.
    def create(**fields):
        return client.chat.completions.create(**{**fields, **tool_fields})

    create_with_instructor = instructor.patch(create=create, mode=instructor.Mode.PARALLEL_TOOLS)
    try:
        values = create_with_instructor(response_model=Iterable[Union[models]], max_retries=retries, **request)
    except (InstructorRetryException, IncompleteOutputException) as error:
        return {"role": "assistant", "content": f"Instructor gave up: {type(error).__name__}"}
    return {"role": "assistant", "tool_calls": [to_tool_call(index, value) for index, value in enumerate(values)]}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        message = handle_request(json.loads(self.rfile.read(int(self.headers["content-length"]))))
        finish = "tool_calls" if "tool_calls" in message else "stop"
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [{"index": 0, "message": message, "finish_reason": finish}]}).encode())


ThreadingHTTPServer(("127.0.0.1", port), Handler).serve_forever()

"""generate.py SERVER [--check]: writes both clients' generated files from a server's /openapi.json.

openapi-typescript and datamodel-code-generator write the types. This adds a one-line method for each operation.
With --check it writes nothing, and fails if a file is stale.
"""

import json
import re
import subprocess
import sys
import urllib.request
from dataclasses import dataclass
from pathlib import Path

CLIENTS = Path(__file__).parent
NOTICE = "Generated from /openapi.json by `clients/run generate`. Do not edit."
# Stands for a file's content, in place of the name of a schema.
BYTES = "application/octet-stream"


@dataclass
class Operation:
    name: str
    summary: str
    method: str
    route: str
    # The names of the route's variables, and those of schemas.
    variables: list[str]
    query: str | None
    body: str | None
    is_body_optional: bool
    # No schema means a text. For a list, it is that of an item.
    reply: str | None
    is_list: bool
    may_be_empty: bool


def name_of(content):
    media, described = next(iter(content.items()))
    return BYTES if media == BYTES else described["schema"].get("$ref", "").rpartition("/")[2] or None


def type_of(name, text, content):
    """`text` and `content` are a language's types for a text and for bytes."""
    return {None: text, BYTES: content}.get(name, f"types.{name}")


def read_operation(route, method, described, schemas):
    """Also adds the operation's query to the schemas, so that it gets a type."""
    name, query, body = described["operationId"], None, None
    if parameters := [parameter for parameter in described["parameters"] if parameter["in"] == "query"]:
        query = name.title().replace("_", "") + "Query"
        fields = {each["name"]: {**each["schema"], "description": each.get("description", "")} for each in parameters}
        required = [each["name"] for each in parameters if each["required"]]
        schemas[query] = {"type": "object", "properties": fields, "required": required, "additionalProperties": False}
    if "requestBody" in described:
        body = name_of(described["requestBody"]["content"])
    replies = [reply for status, reply in described["responses"].items() if status.startswith("2")]
    reply = next((name_of(reply["content"]) for reply in replies if "content" in reply), None)
    return Operation(
        name=name,
        summary=described["summary"],
        method=method.upper(),
        route=route,
        variables=re.findall(r"\{(\w+)\}", route),
        query=query,
        body=body,
        is_body_optional=body in schemas and "properties" in schemas[body] and not schemas[body].get("required"),
        reply=reply and reply.removeprefix("Page_"),
        is_list=bool(reply) and reply.startswith("Page_"),
        may_be_empty=any("content" not in reply for reply in replies),
    )


def run(command, schemas):
    """Gives a generator a document with only the schemas. The clients have one generic type for all pages."""
    schemas = {name: schema for name, schema in schemas.items() if not name.startswith("Page_")}
    document = {"openapi": "3.1.0", "info": {"title": "", "version": ""}, "components": {"schemas": schemas}}
    return subprocess.run(command, input=json.dumps(document), stdout=subprocess.PIPE, text=True, check=True).stdout


def typescript_types(schemas):
    program = CLIENTS / "typescript/node_modules/.bin/openapi-typescript"
    text = run([program], schemas).split("    schemas: {\n")[1].split("\n    };\n")[0]
    # Each schema becomes a type of its own name, with only its description for a comment.
    for pattern, replacement in [
        (r"(?m)^ {8}(\w+): ", r"export type \1 = "),
        (r'components\["schemas"\]\["(\w+)"\]', r"\1"),
        (r"Format: [\w-]+|@enum \{\w+\}", ""),
        (r"(?m)^ *(/\*\* +\*/|\* +)\n", ""),
        (r"(?s)/\*\*\s+(?:\* )?@description (.*?)\s+\*/", r"/** \1 */"),
        (r"(?m)^ {8}", ""),
        # Users' JSON is `any`, as from JSON.parse. With `unknown`, no value of an interface could be sent.
        (r"\{\s+\[key: string\]: ([^;{]+);\s+\}", r"Record<string, \1>"),
        (r"(?<=[:,] )unknown(?=[;>\[])", "any"),
        # An id or a key may be too long for a `number`.
        (r"string \| number", "string | number | bigint"),
    ]:
        text = re.sub(pattern, replacement, text)
    return text.replace("    ", "  ") + "\n"


def typescript_methods(operations):
    """The class, and its declaration."""
    code = ["export class Operations {"]
    declared = [
        'import type { Listing, RequestOptions } from "../index.js";',
        'import type * as types from "./schemas.js";',
        "export class Operations {",
        " protected send(method: string, route: string, parts: object, options?: RequestOptions): Promise<any>;",
        " protected list(route: string, parts: object, options?: RequestOptions): Listing<any>;",
    ]
    for each in operations:
        name = re.sub(r"_(\w)", lambda found: found[1].upper(), each.name)
        given = {
            **{variable: f"{variable}: string" for variable in each.variables},
            "query": each.query and f"query?: types.{each.query}",
            "body": each.body and f"body{'?' * each.is_body_optional}: {type_of(each.body, '', 'Uint8Array')}",
        }
        given = {part: parameter for part, parameter in given.items() if parameter}
        reply = type_of(each.reply, "string", "Uint8Array") + " | null" * each.may_be_empty
        send, wrapper = ("list(", "Listing") if each.is_list else (f'send("{each.method}", ', "Promise")
        parameters = ", ".join([*given.values(), "options?: RequestOptions"])
        declared += [f" /** {each.summary} */", f" {name}({parameters}): {wrapper}<{reply}>;"]
        parts = [f"path: [{', '.join(each.variables)}]"] * bool(each.variables) + [*given][len(each.variables) :]
        call = f'this.{send}"{each.route}", {{{", ".join(parts)}}}, options)'
        code.append(f" {name}({', '.join([*given, 'options'])}) {{ return {call}; }}")
    return ["\n".join([*lines, "}\n"]) for lines in (code, declared)]


def python_types(schemas):
    options = (
        "--input-file-type openapi --output-model-type typing.TypedDict --target-python-version 3.11 "
        "--no-use-closed-typed-dict --enum-field-as-literal all --strict-nullable --disable-timestamp "
        "--use-double-quotes --formatters builtin"
    )
    text = run([sys.executable, "-m", "datamodel_code_generator", *options.split()], schemas)
    # mypy has no TypedDict that admits further fields.
    for name in [name for name, schema in schemas.items() if schema.get("additionalProperties") is True]:
        text = re.sub(rf"class {name}\(TypedDict\):\n(    .*\n)+", f"{name}: TypeAlias = dict[str, Any]\n", text)
    # A `list[str]` is no `list[str | float]`, so what holds a union is read-only.
    text = re.sub(r"list(?=\[(Prerequisite|TextOrNumber)\])", "Sequence", text)
    text = re.sub(r"dict(?=\[str, str \|)", "Mapping", text)
    text = text.replace("from typing", "from collections.abc import Mapping, Sequence\nfrom typing", 1)
    return re.sub(r"\n{3,}", "\n\n", text[text.index("from ") :]).rstrip() + "\n"


def python_methods(operations):
    lines = [
        "from collections.abc import Mapping, Sequence",
        "from typing import Any, Unpack",
        "from .._listing import Listing",
        "from . import types",
        "class Operations:",
        "    def _send(self, method: str, route: str, path: Sequence[str] = (), "
        "query: Mapping[str, Any] | None = None, body: object = None, idempotency_key: str | None = None"
        ") -> Any: raise NotImplementedError",
        "    def _list(self, route: str, path: Sequence[str], query: Mapping[str, Any]) -> Listing[Any]: "
        "raise NotImplementedError",
    ]
    for each in operations:
        body = f"body: {type_of(each.body, '', 'bytes')}" + " | None = None" * each.is_body_optional
        path = f"[{', '.join(each.variables)}]"
        given = {
            f"path={path}": ", ".join(f"{variable}: str" for variable in each.variables),
            "body=body": each.body and body,
            "idempotency_key=idempotency_key": each.method == "POST" and "*, idempotency_key: str | None = None",
            "query=query": each.query and f"**query: Unpack[types.{each.query}]",
        }
        given = {argument: parameter for argument, parameter in given.items() if parameter}
        reply = type_of(each.reply, "str", "bytes") + " | None" * each.may_be_empty
        call = f"self._send({', '.join([json.dumps(each.method), json.dumps(each.route), *given])})"
        if each.is_list:
            reply, call = f"Listing[{reply}]", f'self._list("{each.route}", {path}, query)'
        lines += [
            f"    def {each.name}({', '.join(['self', *given.values()])}) -> {reply}:",
            f'        """{each.summary}"""',
            f"        return {call}",
        ]
    return "# mypy: no-warn-return-any\n" + "\n".join(lines) + "\n"


def main(server, *flags):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{server}/openapi.json") as reply:
        document = json.load(reply)
    schemas = document["components"]["schemas"]
    # `show_case` reaches the cases whose ids are also routes.
    operations = [
        read_operation(route, method, described, schemas)
        for route, methods in document["paths"].items()
        for method, described in methods.items()
        if not described["operationId"].startswith("show_case_named_")
    ]
    code, declared = typescript_methods(operations)
    files = {
        "typescript/src/generated/schemas.d.ts": f"// {NOTICE}\n{typescript_types(schemas)}",
        "typescript/src/generated/operations.js": f"// {NOTICE}\n{code}",
        "typescript/src/generated/operations.d.ts": f"// {NOTICE}\n{declared}",
        "python/src/casework/generated/types.py": f"# {NOTICE}\n{python_types(schemas)}",
        "python/src/casework/generated/operations.py": f"# {NOTICE}\n{python_methods(operations)}",
    }
    for name, text in files.items():
        if "--check" not in flags:
            (CLIENTS / name).write_text(text, "utf-8")
        elif (CLIENTS / name).read_text("utf-8") != text:
            sys.exit(f"clients/{name} is stale: run `clients/run generate`")


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Records each request to moto as the IAM permissions that AWS would demand for it."""

import io
import json
import re
import threading
from collections.abc import Callable, Iterable, Iterator
from http import HTTPStatus
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import parse_qs, urlsplit
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment
from xml.etree import ElementTree

from werkzeug import Request

CREDENTIAL = re.compile(r"Credential=(?P<caller>[^/]+)/\d+/(?P<region>[^/]+)/(?P<service>[^/]+)/")
RECORDED_SERVICES = ("s3", "sqs", "sns", "secretsmanager")
OBJECT_ACTIONS = {"GET": "GetObject", "HEAD": "GetObject", "DELETE": "DeleteObject"}


class Call(NamedTuple):
    """A caller is known by its access key id: its role's name, perhaps with a dot and a label."""

    caller: str
    action: str
    resource: str


class CallLog:
    """A file of the distinct calls that each role has made so far."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._seen: set[Call] = set()
        self._lock = threading.Lock()

    def record(self, calls: Iterable[Call]) -> None:
        by_role = {call._replace(caller=call.caller.partition(".")[0]) for call in calls}
        with self._lock:
            if new := by_role - self._seen:
                self._seen |= new
                with self._file.open("a") as output:
                    output.write("".join(json.dumps(call) + "\n" for call in new))

    def read(self) -> set[Call]:
        *whole_lines, _ = self._file.read_text().split("\n")
        return {Call(*json.loads(line)) for line in whole_lines}


def observed(moto: WSGIApplication, *observers: Callable[[list[Call]], None]) -> WSGIApplication:
    """Calls the observers after each request and before its answer."""

    def application(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        signed = CREDENTIAL.search(environ.get("HTTP_AUTHORIZATION", ""))
        if not signed or signed["service"] not in RECORDED_SERVICES:
            return moto(environ, start_response)
        request = Request(environ)
        if request.method == "POST":
            environ["wsgi.input"] = io.BytesIO(request.get_data())

        def observe_and_start(status: str, *rest: Any) -> Any:
            missing = int(status.split()[0]) == HTTPStatus.NOT_FOUND
            caller, region, service = signed.groups()
            needs = _needs(request, service, region, missing)
            calls = [Call(caller, f"{service}:{action}", resource) for action, resource in needs]
            for observer in observers:
                observer(calls)
            return start_response(status, *rest)

        return moto(environ, observe_and_start)

    return application


def _needs(request: Request, service: str, region: str, missing: bool) -> Iterator[tuple[str, str]]:
    if service == "s3":
        yield from _s3_needs(request, missing)
    elif service == "sns":
        form = parse_qs(request.get_data(as_text=True))
        yield form["Action"][0].removesuffix("Batch"), form.get("TopicArn", ["*"])[0]
    else:
        operation = request.headers["X-Amz-Target"].split(".")[1].removesuffix("Batch")
        fields = json.loads(request.get_data())
        if "QueueUrl" in fields:
            account, name = urlsplit(fields["QueueUrl"]).path.split("/")[-2:]
            yield operation, f"arn:aws:sqs:{region}:{account}:{name}"
        else:
            yield operation, fields.get("SecretId", "*")


def _s3_needs(request: Request, missing: bool) -> Iterator[tuple[str, str]]:
    name, _, key = request.path.lstrip("/").partition("/")
    bucket = f"arn:aws:s3:::{name}"
    if request.method == "POST" and "delete" in request.args:
        for element in ElementTree.fromstring(request.get_data()).iterfind(".//{*}Key"):
            yield "DeleteObject", f"{bucket}/{element.text}"
    elif not key:
        lists = "list-type" in request.args or request.method == "HEAD"
        yield "ListBucket" if lists else f"{request.method} {sorted(request.args)}", bucket
    elif request.method == "DELETE" and "uploadId" in request.args:
        yield "AbortMultipartUpload", f"{bucket}/{key}"
    else:
        action = OBJECT_ACTIONS.get(request.method, "PutObject")
        yield ("GetObjectVersion" if "versionId" in request.args else action), f"{bucket}/{key}"
        if action == "PutObject" and "If-Match" in request.headers:
            yield "GetObject", f"{bucket}/{key}"
        if action == "GetObject" and missing:
            yield "ListBucket", bucket

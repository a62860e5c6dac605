"""An Open OnDemand app. It runs as the user, so it only passes requests on to jobstats-serve.

It keeps to Python 3.6, which Enterprise Linux 8 has.
"""

import http.client
import os
import socket
from typing import Any
from urllib.parse import quote

SOCKET = os.environ.get("JOBSTATS_SOCKET", "/run/jobstats-serve.socket")
OWN_HEADERS = ("connection", "date")


def plain(start_response: Any, status: str, text: str, *headers: Any) -> Any:
    start_response(status, [("Content-Type", "text/plain; charset=utf-8"), *headers])
    return [f"{text}\n".encode()]


def pieces(connection: http.client.HTTPConnection, answer: http.client.HTTPResponse) -> Any:
    try:
        yield from iter(lambda: answer.read(65536), b"")
    finally:
        connection.close()


def application(environ: Any, start_response: Any) -> Any:
    method, query = environ["REQUEST_METHOD"], environ.get("QUERY_STRING")
    query = "?" + quote(query, safe="%&=+", encoding="latin-1") if query else ""
    if method not in ("GET", "HEAD"):
        return plain(start_response, "405 Method Not Allowed", "Read only.", ("Allow", "GET, HEAD"))
    if not environ.get("PATH_INFO"):  # the portal's links are relative
        place = quote(environ["SCRIPT_NAME"], encoding="latin-1") + "/" + query
        return plain(start_response, "302 Found", place, ("Location", place))
    connection = http.client.HTTPConnection("localhost")
    connection.sock = socket.socket(socket.AF_UNIX)
    try:
        connection.sock.connect(SOCKET)
        connection.request(method, quote(environ["PATH_INFO"], encoding="latin-1") + query)
        answer = connection.getresponse()
    except (OSError, http.client.HTTPException) as error:
        connection.close()
        return plain(start_response, "502 Bad Gateway", f"Cannot ask jobstats-serve: {error}")
    headers = [pair for pair in answer.getheaders() if pair[0].lower() not in OWN_HEADERS]
    start_response(f"{answer.status} {answer.reason}", headers)
    return pieces(connection, answer)

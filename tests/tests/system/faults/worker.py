"""Passes each call on to the actions' server. The arguments are the API's URL, that server's and the concurrency."""

import json
import sys
from urllib.request import Request, urlopen

from casework import Worker

server, actions, concurrency = sys.argv[1:]
worker = Worker(server, concurrency=int(concurrency), lease="2s")


@worker.action("pulled")
def pulled(call):
    headers = {"idempotency-key": call.key, "casework-attempt": str(call.attempt)}
    body = json.dumps({"case": call.case, "input": call.input}).encode()
    with urlopen(Request(f"{actions}/pulled", body, headers)) as reply:
        return json.load(reply)


worker.run()

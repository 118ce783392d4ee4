"""Starts `ktrace ui`, and asks it what the web UI would, in plain HTTP."""

import http.client
import itertools
import json
import signal
from contextlib import closing, contextmanager
from urllib.parse import urlencode, urlsplit

import h5py
import numpy as np
from harness import TIMEOUT, hear_interrupts, wait_until
from recordings import recording_file
from samples import strict_json


class Server:
    def __init__(self, kt, process):
        self.kt, self.process, self.printed = kt, process, []
        while not (line := process.stdout.readline()).startswith("http://"):
            assert line, f"it ended with no URL:\n{process.stderr.read()}"
            self.printed.append(line)
        self.url = line.strip()
        self.port, self.root = urlsplit(self.url).port, urlsplit(self.url).path

    def request(self, path, method="GET", body=None, **headers):
        """Gives the response, with its bytes as `body`."""
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, TIMEOUT)) as connection:
            connection.request(method, path, body, headers)
            response = connection.getresponse()
            response.body = response.read()
        return response

    def call(self, method, route, status=200, **parameters):
        query = {k: json.dumps(v) if isinstance(v, bool) else v for k, v in parameters.items()}
        response = self.request(f"{self.root}api/{route}?{urlencode(query)}", method)
        assert response.status == status, response.body
        return response.body

    def get(self, route, **parameters):
        return strict_json(self.call("GET", route, **parameters))

    def post(self, route, **parameters):
        return strict_json(self.call("POST", route, **parameters))

    def refusal(self, method, route, status=400, **parameters):
        return self.call(method, route, status, **parameters).decode()

    def finish(self, started):
        """A task's command, last state and JSON output."""
        task = started["task"]
        wait_until(lambda: self.get("task", task=task)["state"] != "running", TIMEOUT)
        state = self.get("task", task=task)
        self.kt.note_warnings(state["log"])
        output = self.call("GET", "output", task=task)
        return started | state | {"output": strict_json(output) if output else None}

    def task(self, route, **parameters):
        return self.finish(self.post(route, **parameters))

    def search(self, query="", **parameters):
        """The answer once the whole trace has been searched."""
        total = self.get("process")["launches"]
        wait_until(lambda: self.get("launches", query=query, **parameters)["searched"] == total)
        return self.get("launches", query=query, **{"count": 256} | parameters)

    def timeline(self, **window):
        wait_until(lambda: (answer := self.get("timeline"))["read"] == answer["rows"])
        return self.get("timeline", **window)

    def note_warnings_of_tasks(self):
        """The server keeps each task's stderr, also of those that a browser started."""
        for task in itertools.count(1):
            response = self.request(f"{self.root}api/task?task={task}")
            if response.status != 200:
                return
            self.kt.note_warnings(strict_json(response.body)["log"])

    def stop(self, number=signal.SIGINT):
        """Gives its stderr."""
        self.note_warnings_of_tasks()
        self.process.send_signal(number)
        said = self.process.communicate(timeout=TIMEOUT)[1]
        assert self.process.returncode == 0, said
        return said


@contextmanager
def serving(kt, *arguments, **options):
    with kt.start(kt.program, "ui", *arguments, preexec_fn=hear_interrupts, **options) as process:
        try:
            server = Server(kt, process)
            yield server
            if process.returncode is None:
                server.stop()
        finally:
            process.kill()


def record_endless_replay(kt):
    """Launch 2 waits for a second in the application, and for an hour in a replay."""
    kt.record("overtaking", "--record")
    second, hour = (np.uint32(milliseconds).tobytes() for milliseconds in (1000, 3_600_000))
    with h5py.File(recording_file(kt), "r+") as file:
        arguments = file["arguments"][:].tobytes()
        assert arguments.count(second) == 1
        file["arguments"][:] = np.frombuffer(arguments.replace(second, hour), np.uint8)


def without_gpu():
    """Variables under which there is no driver or, where there is a real one, no device."""
    return {"LD_LIBRARY_PATH": "", "CUDA_VISIBLE_DEVICES": "", "KTRACE_SANITIZER": ""}

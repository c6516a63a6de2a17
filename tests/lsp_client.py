"""A small editor: it talks to a real server process over its standard streams."""

import itertools
import json
import subprocess
import threading
from pathlib import Path


class Client:
    def __init__(self, folders=(".",), capabilities=None, options=(), **process_options):
        self.process = subprocess.Popen(
            ["provenance-lsp", *options],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            **process_options,
        )
        self.messages = []
        self.versions = {}
        self._arrived = threading.Condition()
        self._writing = threading.Lock()
        self._ids = itertools.count(1)
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()
        listed = [{"uri": uri(folder), "name": str(folder)} for folder in folders]
        self.capabilities = self.request(
            "initialize",
            processId=None,
            rootUri=None,
            workspaceFolders=listed,
            capabilities=capabilities or {},
        )["capabilities"]
        self.notify("initialized")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.stdin.close()
        try:
            assert self.process.wait(10) == 0
        finally:
            self.process.kill()
            self._reader.join()
            self.process.stdout.close()

    def notify(self, method, **params):
        self._send(method=method, params=params)

    def request(self, method, **params):
        id = next(self._ids)
        self._send(id=id, method=method, params=params)
        reply = self._take(lambda message: message.get("id") == id and "method" not in message)
        assert "error" not in reply, reply
        return reply["result"]

    def ask(self, feature, name, **params):
        return self.request(f"textDocument/{feature}", textDocument={"uri": uri(name)}, **params)

    def execute(self, command, *arguments):
        return self.request("workspace/executeCommand", command=command, arguments=arguments)

    def open(self, name, text):
        self.versions[name] = 1
        item = {"uri": uri(name), "languageId": "python", "version": 1, "text": text}
        self.notify("textDocument/didOpen", textDocument=item)

    def change(self, name, text):
        self.versions[name] += 1
        item = {"uri": uri(name), "version": self.versions[name]}
        self.notify("textDocument/didChange", textDocument=item, contentChanges=[{"text": text}])

    def wait(self, method, wanted=lambda _: True, seconds=60):
        """Takes the first such notification out of `messages`."""
        found = self._take(lambda m: m.get("method") == method and wanted(m["params"]), seconds)
        return found["params"]

    def diagnostics(self, name, count=None):
        """The next ones for the latest version, or the next that are this many."""

        def wanted(params):
            is_latest = (params["uri"], params.get("version")) == (uri(name), self.versions[name])
            return is_latest and count in (None, len(params["diagnostics"]))

        return self.wait("textDocument/publishDiagnostics", wanted)["diagnostics"]

    def seen(self, method):
        return [message["params"] for message in self.messages if message.get("method") == method]

    def _take(self, wanted, seconds=60):
        with self._arrived:
            found = self._arrived.wait_for(
                lambda: next(filter(wanted, self.messages), None), seconds
            )
            assert found, self.messages[-10:]
            self.messages.remove(found)
        return found

    def _send(self, **message):
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        with self._writing:
            self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
            self.process.stdin.flush()

    def _read(self):
        while header := self.process.stdout.readline():
            length = int(header.removeprefix(b"Content-Length:"))
            while self.process.stdout.readline().strip():
                pass
            message = json.loads(self.process.stdout.read(length))
            if "id" in message and "method" in message:
                self._send(id=message["id"], result=None)
            with self._arrived:
                self.messages.append(message)
                self._arrived.notify_all()


def uri(name):
    return name if ":" in str(name) else Path(name).absolute().as_uri()

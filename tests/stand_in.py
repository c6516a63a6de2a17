"""A loopback server that gives a real model's log-probabilities, as vLLM or SGLang would."""

import functools
import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tokenizers import Tokenizer


@functools.cache
def _model(folder):
    import transformers

    return transformers.AutoModelForCausalLM.from_pretrained(folder).requires_grad_(False)


class StandIn:
    def __init__(self, folder, kind):
        self.folder, self.kind, self.source = folder, kind, f"/models/{folder.name}"
        self.context, self.most_candidates, self.token = 258, 20, None
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self.fault = lambda body, reply: None
        """Sees each text after the trial. It may change the reply, or return a status instead."""
        self.texts, self.received, self.url = [], [], ""
        self._model = _model(folder)

    def answer(self, path, body):
        if path == "/v1/models":
            root = self.source if self.kind == "vllm" else "alias"
            card = {"id": "alias", "root": root, "max_model_len": self.context}
            return 200, {"data": [card | {"owned_by": self.kind}]}
        if path == "/tokenize":
            return 200, {"tokens": self.tokenizer.encode(body["prompt"]).ids}
        if (path, self.kind) == ("/model_info", "sglang"):
            return 200, {"model_path": self.source}
        if path != {"vllm": "/v1/completions", "sglang": "/generate"}[self.kind]:
            return 404, {"detail": "Not Found"}
        ids = body.get("prompt") or body["input_ids"]
        top = body.get("prompt_logprobs") or body["top_logprobs_num"]
        if top > self.most_candidates:
            return 400, {"error": {"message": f"greater than max allowed: {self.most_candidates}"}}
        if len(ids) >= self.context:
            return 400, {"error": {"message": "the maximum context length is exceeded"}}
        reply = getattr(self, f"_as_{self.kind}")(body, ids, self._rows(ids, top))
        if len(ids) > 4:
            self.texts.append(ids)
            return self.fault(body, reply) or 200, reply
        return 200, reply

    def _rows(self, ids, top):
        import torch

        logs = self._model(torch.tensor([ids])).logits[0, :-1].log_softmax(-1)
        own = logs[range(len(logs)), ids[1:]].tolist()
        values, others = (it.tolist() for it in logs.topk(top))
        return list(zip(own, map(list, map(zip, values, others)), strict=True))

    def _as_vllm(self, body, ids, rows):
        entries = [
            {str(other): {"logprob": log} for log, other in [(own, id), *top]}
            for id, (own, top) in zip(ids[1:], rows, strict=True)
        ]
        return {"choices": [{"text": "", "prompt_logprobs": [None, *entries]}]}

    def _as_sglang(self, body, ids, rows):
        start = body["logprob_start_len"]
        own = [[row[0], id, None] for row, id in zip(rows[start:], ids[start + 1 :], strict=True)]
        top = [[[*pair, None] for pair in row[1]] for row in rows[start:]]
        about = {"input_token_logprobs": [[None, ids[start], None], *own]}
        return {"text": "", "meta_info": about | {"input_top_logprobs": [None, *top]}}


@contextmanager
def serving(folder, kind):
    stand_in = StandIn(folder, kind)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            raw = self.rfile.read(int(self.headers["Content-Length"] or 0))
            stand_in.received.append(f"{self.path} {self.headers} {raw}")
            if stand_in.token and self.headers["Authorization"] != f"Bearer {stand_in.token}":
                status, reply = 401, {}
            else:
                status, reply = stand_in.answer(self.path, json.loads(raw or "{}"))
            with suppress(OSError):  # The client may have given up.
                self.send_response(status)
                if status == 429:
                    self.send_header("Retry-After", "1")
                self.send_header("Location", f"{stand_in.url}/elsewhere")
                self.end_headers()
                self.wfile.write(json.dumps(reply if status in (200, 400) else {}).encode())

        def do_GET(self):
            self.do_POST()

        def log_message(self, *_):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 64

    with Server(("127.0.0.1", 0), Handler) as server:
        stand_in.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield stand_in
        finally:
            server.shutdown()

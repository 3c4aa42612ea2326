"""A model server with fixed latency and a number of slots, which answers as vLLM would under a grammar."""

import json
import re
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Lock, Semaphore, Thread

BASE = "HuggingFaceTB/SmolVLM-256M-Instruct"


class SlotServer(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, latency, slots):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.latency, self.slots = f"http://127.0.0.1:{self.server_port}/v1", latency, Semaphore(slots)
        self.requests, self.adapters, self.lock = [], [], Lock()
        self.busy = self.most_busy = self.status = 0
        self.box, self.loads_adapters = "55, 60, 90, 85", True

    def text_for(self, grammar):
        if "zqx" in grammar or "prose" not in grammar:
            return re.search(r'"([^"]+)"', grammar)[1]
        if "Differential" in grammar:
            return " A survey.</think><answer>Differential Diagnoses: [Effusion, Mass, Effusion, Nodule]</answer>"
        verdict = re.search(r'"([^"]+ ✅)"', grammar)
        box = f" (left lung [{self.box}])" if verdict else ""
        return f" It is plain{box}.</think>" + (f"<answer>{verdict[1]}</answer>" if verdict else "")

    def tokens_for(self, request):
        """Without a grammar, it goes on with a begun checkpoint as it would write it under one."""
        last = request["messages"][-1]
        _, tag, begun = last["content"].rpartition("<think>") if last["role"] == "assistant" else ("", "", "")
        if not tag:
            return ["Yes"]
        lead = begun.partition(":")[0]
        rest = f" It is plain (left lung [{self.box}]).</think><answer>{lead} ✅</answer>"
        listed = " A survey.</think><answer>Differential Diagnoses: [Effusion, Mass, Nodule]</answer>"
        whole = f"{lead}:" + {"Survey": listed, "Summary": " It is plain.</think>"}.get(lead, rest)
        return re.findall(r" ?[A-Za-z]+| ?.", whole.removeprefix(begun))[: request["max_tokens"]]


@contextmanager
def slot_server(latency=0.0, slots=16):
    with SlotServer(latency, slots) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def _begun_words(request):
    last = request["messages"][-1]
    return last["content"].count(" ") if last["role"] == "assistant" else 0


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        models = [{"id": BASE}, *({"id": name, "parent": BASE} for name in self.server.adapters)]
        self._answer(200, json.dumps({"data": [one | {"owned_by": "vllm"} for one in models]}))

    def do_POST(self):
        server, request = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if server.status or (self.path.endswith("load_lora_adapter") and not server.loads_adapters):
            return self._answer(server.status or 404, "{}")
        if self.path.endswith("load_lora_adapter"):
            server.adapters.append(request["lora_name"])
            return self._answer(200, "Success")
        with server.slots:
            with server.lock:
                server.requests.append(request)
                server.busy += 1
                server.most_busy = max(server.most_busy, server.busy)
            time.sleep(server.latency)
            with server.lock:
                server.busy -= 1
        grammar = request.get("structured_outputs", {}).get("grammar")
        tokens = [server.text_for(grammar)] if grammar else server.tokens_for(request)
        text = "".join(tokens)
        if request.get("stream"):
            pieces = (
                json.dumps({"choices": [{"delta": {"content": one}, "finish_reason": None if one else "stop"}]})
                for one in re.findall(r".{0,8}", text)
            )
            return self._answer(200, "".join(f"data: {one}\n\n" for one in (*pieces, "[DONE]")), "text/event-stream")
        tops = [[{"token": one, "logprob": -0.5}, {"token": "No", "logprob": -1.5}] for one in tokens]
        choice = {
            "message": {"content": text},
            "logprobs": {"content": [own[0] | {"top_logprobs": own} for own in tops]},
        }
        return self._answer(
            200,
            json.dumps(
                {"choices": [choice], "usage": {"prompt_tokens": 8 + len(request["messages"]) + _begun_words(request)}}
            ),
        )

    def _answer(self, status, text, kind="application/json"):
        with suppress(OSError):
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.send_header("Retry-After-Ms", "1")
            self.end_headers()
            self.wfile.write(text.encode())

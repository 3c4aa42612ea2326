"""The remote engine against a mock that can be made faulty."""

import json
import math
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from PIL import Image

from cxmind.errors import ModelError
from cxmind.imaging.rendering import Picture
from cxmind.models.engines import server
from cxmind.models.engines.engine import Limits, Prompt
from cxmind.models.opening import open_reasoner
from cxmind.models.options import ModelOptions
from tests.support.serving import free_port

PROMPT = Prompt((Picture("film", 1000, 500, lambda: Image.new("L", (1000, 500))),), "What is seen?")


class Mock(ThreadingHTTPServer):
    """`faults` are used up, one per completion. `says` maps the end of a begun answer to tokens, likeliest first."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.requests, self.faults, self.says = [], [], {}
        self.continues = self.has_logprobs = self.streams = True
        self.echoes, self.content, self.drops_middle = False, "", False
        self.models = [{"id": "Qwen/Qwen2.5-VL-7B"}]
        self.hung_up, self.released = threading.Event(), threading.Event()

    def open(self, **options):
        return open_reasoner(ModelOptions(server=f"http://127.0.0.1:{self.server_port}/v1", **options), None, print)


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        adapters = [{"id": 3, "path": "/adapters/ours.gguf"}]
        self.answer(200, {"data": self.server.models} if self.path == "/v1/models" else adapters)

    def do_POST(self):
        mock, request = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        mock.requests.append(request | {"key": self.headers["Authorization"]})
        fault = mock.faults.pop(0) if mock.faults else None
        if isinstance(fault, int):
            return self.answer(fault, {"message": "the mock says no"})
        if fault == "silence":
            return mock.released.wait(10)
        last = request["messages"][-1]
        begun = last["content"] if last["role"] == "assistant" else ""
        positions = next((said for end, said in mock.says.items() if begun.endswith(end)), [["Hi"], [" there"]])
        tokens = [position[0] for position in positions]
        if request.get("stream") and mock.streams:
            return self.stream([begun] * mock.echoes + tokens, fault)
        choice = {"message": {"content": mock.content or "".join(tokens)}}
        if request.get("logprobs") and mock.has_logprobs:
            tops = [
                [{"token": t, "logprob": -float(rank)} for rank, t in enumerate(position)] for position in positions
            ]
            choice["logprobs"] = {"content": [top[0] | {"top_logprobs": top} for top in tops]}
        added = bool(begun) * (1 if mock.continues and request.get("continue_final_message") else 6)
        added += 0 if mock.drops_middle and "reasoning_content" not in last else begun.count(" ")
        return self.answer(200, {"choices": [choice], "usage": {"prompt_tokens": 9 + added}})

    def answer(self, status, value):
        self.send_response(status)
        self.send_header("Retry-After-Ms", "1")
        self.end_headers()
        self.wfile.write(json.dumps(value).encode())

    def stream(self, tokens, fault):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        deltas = (token if isinstance(token, dict) else {"content": token} for token in tokens)
        events = [json.dumps({"choices": [{"delta": delta}]}) for delta in deltas]
        stop = json.dumps({"choices": [{"delta": {}, "finish_reason": "stop"}]})
        endings = {None: [stop, "[DONE]"], "cut": [], "junk": ["<html>"], "error": ['{"error": "out of memory"}']}
        endings["misshapen"] = ['{"choices": [{"delta": {"content": 7}}]}']
        try:
            for event in events * 10**6 if fault == "endless" else events + endings[fault]:
                self.wfile.write(f": ping\n\ndata: {event}\n\n".encode())
        except OSError:
            self.server.hung_up.set()


@pytest.fixture
def mock():
    with Mock() as running:
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.released.set()
        running.shutdown()


def written(engine, prefix="<think>"):
    return list(engine.write(PROMPT, prefix, Limits(9)))


@pytest.mark.parametrize("echoes", [False, True])
def test_a_corrected_prefix_is_continued_and_streamed(mock, echoes):
    mock.echoes = echoes
    model = mock.open(server_key="secret", send_notes=True)
    assert (model.notes, model.profile.name, model.runs_on) == ((), "qwen2_5-vl", f"127.0.0.1:{mock.server_port}")
    assert written(model.engine) == ["Hi", " there"]
    request = mock.requests[-1]
    assert request["messages"][-1] == {"role": "assistant", "content": "<think>"} and request["key"] == "Bearer secret"
    assert (request["continue_final_message"], request["add_generation_prompt"]) == (True, False)


def test_a_template_that_drops_the_middle_of_a_trace_is_made_to_keep_it(mock):
    mock.drops_middle = True
    model = mock.open(send_notes=True)
    assert written(model.engine) and model.notes == () and mock.requests[-1]["messages"][-1]["reasoning_content"] == ""


@pytest.mark.parametrize("field", ["reasoning", "reasoning_content"])
def test_reasoning_that_the_server_moves_to_another_field_is_put_back(mock, field):
    mock.says = {"<think>": [[{field: "Fluid."}], ["<answer>Yes"]]}
    assert "".join(written(mock.open().engine)) == "Fluid.</think><answer>Yes"


def test_a_choice_follows_the_likeliest_tokens_that_stay_on_an_option(mock):
    mock.says = {"[": [["The", "Pneumo", "Mass"]], "Pneumo": [["cystis", "thorax", "nia"]]}
    assert mock.open().engine.choose(PROMPT, "[", ["Mass,", "Pneumonia,", "Pneumothorax,"]) == "Pneumothorax,"
    assert mock.open().engine.choose(PROMPT, "[", ["Edema,", "Effusion,"]) is None


def test_a_probability_comes_from_the_log_probabilities(mock):
    mock.says = {"": [["No", "Maybe", "Yes"]]}
    assert mock.open().engine.affirm(PROMPT.pictures, ["Any?"]) == [pytest.approx(1 / (1 + math.exp(2)))]


def test_an_adapter_is_chosen_in_each_servers_own_way(mock):
    written(mock.open(model="ours").engine)
    assert mock.requests[-1]["lora"] == [{"id": 3, "scale": 1}]
    mock.models.append({"id": "tuned", "parent": "Qwen/Qwen2.5-VL-7B"})
    written(mock.open(model="tuned").engine)
    assert mock.requests[-1]["model"] == "tuned"
    with pytest.raises(ModelError, match=r"has no theirs\. It offers Qwen/Qwen2\.5-VL-7B, tuned, ours"):
        mock.open(model="theirs")


def test_what_a_server_lacks_is_said_and_the_rest_still_works(mock):
    mock.continues = mock.has_logprobs = mock.streams = False
    model = mock.open()
    assert [word in " ".join(model.notes) for word in ("stream", "cannot continue", "log-probabilities")] == [True] * 3
    assert written(model.engine, "<think>corrected") == ["Hi there"]
    assert mock.requests[-1]["messages"][-1]["content"][-1]["text"].endswith("<think>corrected")
    assert model.engine.affirm(PROMPT.pictures, ["Any?"]) == [None]
    assert model.engine.choose(PROMPT, "x", ["Hi,", "Ho,"]) == "Hi,"


@pytest.mark.parametrize(
    ("faults", "message", "tries"),
    [
        ([503] * 9, "answered 503", 3),
        ([400], "answered 400: .*the mock says no", 1),
        ([401], "refused the key", 1),
        (["cut"], "broke off", 1),
        (["junk"], "not answer in JSON", 1),
        (["error"], "out of memory", 1),
        (["misshapen"], "not in OpenAI's format", 1),
        (["endless"], "far more than it was asked", 1),
        (["silence"] * 3, "in time", 3),
    ],
)
def test_a_fault_is_named_after_a_bounded_number_of_tries(mock, monkeypatch, faults, message, tries):
    monkeypatch.setattr(server, "READ_SECONDS", 1)
    engine = mock.open().engine
    mock.faults, mock.requests = faults, []
    with pytest.raises(ModelError, match=message):
        written(engine)
    assert len(mock.requests) == tries


def test_a_passing_fault_is_retried_without_doubling_the_text(mock):
    engine = mock.open().engine
    mock.faults = [429, 503]
    assert written(engine) == ["Hi", " there"]


def test_closing_the_stream_hangs_up(mock):
    engine = mock.open().engine
    mock.faults = ["endless"]
    pieces = engine.write(PROMPT, "", Limits(9))
    next(pieces)
    pieces.close()
    assert mock.hung_up.wait(20)


@pytest.mark.parametrize(("address", "message"), [("localhost:8000", "must look like"), (None, "is running")])
def test_a_wrong_address_is_named(mock, address, message):
    with pytest.raises(ModelError, match=message):
        open_reasoner(ModelOptions(server=address or f"http://127.0.0.1:{free_port()}"), None, print)


def test_a_verdict_is_read_from_the_text_where_its_tokens_are_garbled(mock):
    engine = mock.open().engine
    mock.says, mock.content = {"Mass": [[" \ufffd"], ["\ufffd"]]}, " ❌</answer>"
    assert engine.choose(PROMPT, "", ["Mass ✅", "Mass ❌"]) == "Mass ❌"


def test_the_base_model_is_asked_for_without_the_adapters_that_llama_cpp_has_loaded(mock, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "another service's")
    written(mock.open().engine)
    assert mock.requests[-1]["lora"] == [{"id": 3, "scale": 0}] and "another" not in mock.requests[-1]["key"]

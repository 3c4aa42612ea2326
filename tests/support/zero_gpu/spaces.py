"""Stands in for ZeroGPU's `spaces`: a call runs in a fork, with pickled arguments and yields, on a visitor's quota."""

import multiprocessing
import os
import pickle
from pathlib import Path

import gradio as gr
from gradio.context import LocalContext


def GPU(duration):
    def decorate(task):
        def run(pipe, arguments):
            for value in task(*pickle.loads(arguments)):
                pipe.send([value])
            pipe.send(None)

        def call(*arguments):
            request = LocalContext.request.get(None)
            token = request and request.headers.get("x-ip-token")
            with Path(os.environ["GPU_CALLS"]).open("a") as calls:
                calls.write(f"{token}\n")
            if token == "spent":
                raise gr.Error("You have exceeded your <a href='x'>GPU quota</a>.")
            ours, theirs = multiprocessing.Pipe()
            fork = multiprocessing.get_context("fork").Process(target=run, args=(theirs, pickle.dumps(arguments)))
            fork.start()
            try:
                while ours.poll(duration) and (message := ours.recv()):
                    yield message[0]
            finally:
                fork.kill()
                fork.join()

        return call

    return decorate

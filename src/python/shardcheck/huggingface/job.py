"""A job of `shardcheck models`: each plan that one architecture ships."""

import fnmatch
import json
from collections.abc import Sequence
from pathlib import Path

import transformers

from shardcheck.functions.ranks import describe
from shardcheck.huggingface.architectures import architectures
from shardcheck.huggingface.plans import subjects
from shardcheck.huggingface.tiny import tiny_config
from shardcheck.parallel.verdict import Request, judge


def sources_for(patterns: Sequence[str]) -> list[str]:
    """Raises `InputError` for one that is neither a model type, a glob of them nor a config."""
    transformers.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    sources = [] if patterns else architectures()
    for pattern in patterns:
        for name in [pattern] if Path(pattern).exists() else pattern.split(","):
            matches = fnmatch.filter(architectures(), name.strip().lower())
            if not matches:
                tiny_config(name, 2)
            sources += matches or [name]
    return list(dict.fromkeys(sources))


def run(text: str) -> str:
    """The job's results as JSON."""
    job = json.loads(text)
    source, (ranks,), options = job["op"], job["mesh"], job["options"]
    transformers.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    try:
        built = subjects(source, ranks)
    except Exception as error:
        return json.dumps([{"op": source, "mesh": [ranks], "error": describe(error)}])
    requests = (
        Request(
            name=f"{source}/{subject.plan}",
            model=subject.model,
            parallelize=subject.parallelize,
            args=(),
            kwargs=subject.inputs,
            mesh=(ranks,),
            axes=("tp",),
            accumulate=int(options["accumulate"]),
            confirm="confirm" in options,
            settings=job["settings"],
        )
        for subject in built
    )
    return json.dumps(list(map(judge, requests)))

"""Other ways to get a probability from a chat model's GGUF file.

Both keep logits for every place in their context, and fastjev sweeps them all for each question.
So each gets a context no longer than the work needs.
"""

import math
from collections.abc import Sequence
from pathlib import Path

from benchmarks.speed.timing import Contender, Run
from benchmarks.speed.workloads import WARM_UP, Workload
from localjudge.engine import Prompt
from localjudge.engine.threads import thread_count
from localjudge.readout.patterns.prompts import YES_NO

SHORT_CONTEXT = 512
LONG_CONTEXT = 3072


def _cpu_options() -> dict[str, int]:
    return {"n_gpu_layers": 0, "n_threads": thread_count(), "n_threads_batch": thread_count()}


class FastJev(Contender):
    """One ``decide_many`` call with prefix reuse. It keeps nothing from one call to the next."""

    def __init__(self, path: Path, context: int) -> None:
        import fastjev

        backend = fastjev.LlamaCppBackend.from_pretrained(
            str(path), "local", max_input_tokens=context - 1, prefix_reuse=True, **_cpu_options()
        )
        self._client = fastjev.FastJev(backend)
        self.run(WARM_UP)

    def run(self, work: Workload) -> Run:
        from fastjev import Boolean

        parts = {"sources": work.sources, "user": work.given, "text": work.text}
        state = {name: part for name, part in parts.items() if part}
        # Shorter than its default descriptions, which it would read again for each criterion.
        questions = {criterion: Boolean(criterion, "Yes", "No") for criterion in work.criteria}
        decisions = self._client.decide_many(state if len(state) > 1 else work.text, questions)
        return Run(
            [decision.probabilities[True] for decision in decisions.values()],
            sum(decision.usage.input_tokens for decision in decisions.values()),
        )


class Logprobs(Contender):
    """llama-cpp-python's chat completion of one token. It reuses what matches its last prompt."""

    def __init__(self, path: Path) -> None:
        from llama_cpp import Llama

        self._model = Llama(
            str(path), n_ctx=SHORT_CONTEXT, logits_all=True, verbose=False, **_cpu_options()
        )

    def forget(self) -> None:
        # Not reset(): in ordinary use the template's opening is left from the call before.
        self.run([Prompt(WARM_UP.text, " Is this a greeting?", YES_NO)])

    def run(self, work: Sequence[Prompt]) -> Run:
        probabilities, tokens = [], 0
        for prompt in work:
            reply = self._model.create_chat_completion(
                [{"role": "user", "content": prompt.shared + prompt.question}],
                max_tokens=1,
                temperature=0,
                logprobs=True,
                top_logprobs=20,
            )
            likeliest = reply["choices"][0]["logprobs"]["content"][0]["top_logprobs"]
            first = [entry for entry in likeliest if entry["token"].strip() in prompt.labels[0]]
            probabilities.append(sum(math.exp(entry["logprob"]) for entry in first))
            tokens += reply["usage"]["prompt_tokens"]
        return Run(probabilities, tokens)

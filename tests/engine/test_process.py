"""What would abort or hang the process if it were not guarded. Standard error must stay empty."""

import os
import shutil

import gguf
import pytest

from tests.engine import tiny_models

posix = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork and signals")


def test_importing_loads_no_native_library(in_process_of_its_own):
    script = """
        import localjudge.engine.quantize
        print({"llama_cpp", "numpy"} & set(sys.modules))
    """
    assert in_process_of_its_own(script, "") == "set()"


@pytest.mark.parametrize(("chosen", "spins"), [("", "1000"), ("7", "7")])
def test_threads_spin_briefly_unless_the_user_chose(in_process_of_its_own, chosen, spins):
    script = """
        import ctypes
        os.environ.pop("OMP_WAIT_POLICY", None), os.environ.pop("GOMP_SPINCOUNT", None)
        os.environ.update({"GOMP_SPINCOUNT": path} if path else {})
        import localjudge.engine.native
        assert os.environ.get("GOMP_SPINCOUNT", "") == path
        if sys.platform == "linux" and "libgomp.so.1" in open("/proc/self/maps").read():
            os.dup2(1, 2)
            ctypes.CDLL("libgomp.so.1").omp_display_env(1)
    """
    if not (settings := in_process_of_its_own(script, chosen)):
        pytest.skip("This build of llama.cpp does not use GNU OpenMP.")
    assert f"GOMP_SPINCOUNT = '{spins}'" in settings


def test_huge_runs_are_too_long_and_nothing_worse(tiny, in_process_of_its_own):
    paths = [tiny("t5"), tiny("gemma3"), tiny(), tiny(pre_tokenizer="falcon")]
    script = """
        for engine in map(load, path.split(os.pathsep)):
            for unit in ["a", "7", "!", " a", "a\\n", "<think>"]:
                try:
                    engine.read(Prompt(unit * (200_000 // len(unit)), "", YES_NO))
                except InputTooLongError:
                    print("refused")
            for unit in [" ", "\\n", "\\0", "語"]:
                engine.tokenize(unit * (200_000 // len(unit.encode())))
    """
    printed = in_process_of_its_own(script, os.pathsep.join(map(str, paths)))
    assert printed.split() == ["refused"] * 24


def test_a_character_with_no_token_and_no_fallback_is_unreadable(tiny, in_process_of_its_own):
    script = """
        engine = load(path)
        try:
            engine.read(Prompt("語", "", YES_NO))
        except UnreadableInputError:
            print(engine.can_read("語"), engine.can_read("a"))
    """
    path = tiny(tokenizer="llama", byte_tokens=False)
    assert in_process_of_its_own(script, path) == "False True"


def test_a_file_cut_anywhere_gives_llama_cpps_reason(tiny, tmp_path, in_process_of_its_own):
    whole = tiny().read_bytes()
    sizes = [4, 8, 20, 24, *range(30, 8000, 211), len(whole) // 2, len(whole) - 1]
    for size in sizes:
        (tmp_path / f"{size}.gguf").write_bytes(whole[:size])
    script = """
        for name in os.listdir(path):
            try:
                load(os.path.join(path, name))
            except ModelError as error:
                print("download it again" in str(error) and "no reason" not in str(error))
    """
    assert in_process_of_its_own(script, tmp_path).split() == ["True"] * len(sizes)


def test_models_that_cannot_answer_say_why(tmp_path, in_process_of_its_own):
    models = [
        ("predicts no next token", {"architecture": "t5encoder"}),
        ("predicts no next token", {"edit": lambda w: w.add_causal_attention(False)}),
        ("predicts no next token", {"edit": lambda w: w.add_pooling_type(gguf.PoolingType.LAST)}),
        ("has no chat template", {"template": None}),
        ("chat template fails", {"template": "{% if %}"}),
        ("does not end the user's turn", {"template": "{{ messages[0].content }}"}),
        ("fills its 16 tokens", {"length": 16}),
        (
            "more shared-prefix layers than layers",
            {"architecture": "shared_prefix", "prefix_layers": 3},
        ),
        ("unknown pre-tokenizer", {"pre_tokenizer": "from-the-future"}),
    ]
    for number, (_, options) in enumerate(models):
        tiny_models.write(tmp_path / f"{number}.gguf", **options)
    script = """
        for name in sorted(os.listdir(path)):
            try:
                load(os.path.join(path, name))
            except ModelError as error:
                print(error)
    """
    lines = in_process_of_its_own(script, tmp_path).splitlines()
    for (reason, _), line in zip(models, lines, strict=True):
        assert reason in line


@posix
def test_a_file_overwritten_in_place_is_an_error(tiny, tmp_path, in_process_of_its_own):
    script = """
        engine = load(path)
        open(path, "wb").close()
        try:
            engine.read(prompt)
        except ModelError as error:
            print(error)
    """
    path = shutil.copy(tiny(), tmp_path / "model.gguf")
    assert "overwritten while in use" in in_process_of_its_own(script, path)


@posix
@pytest.mark.parametrize("architecture", ["t5", "shared_prefix", "qwen35"])
def test_a_child_forked_during_a_pass_gets_the_same_logits(
    tiny, architecture, in_process_of_its_own
):
    script = """
        engine = load(path, threads=2)
        expected, done = engine.read(prompt), threading.Event()

        def keep_busy():
            while not done.is_set():
                engine.read(Prompt("no refund " * 50, "", YES_NO))

        threading.Thread(target=keep_busy).start()
        children = []
        for _ in range(3):
            if not (child := os.fork()):
                signal.alarm(120)
                sys.exit(engine.read(prompt) != expected or load(path, threads=2) is not engine)
            children.append(child)
        done.set()
        print([os.waitpid(child, 0)[1] for child in children], engine.read(prompt) == expected)
    """
    assert in_process_of_its_own(script, tiny(architecture)) == "[0, 0, 0] True"


@posix
@pytest.mark.parametrize("architecture", ["t5", "llama", "qwen35"])
def test_ctrl_c_stops_the_pass_and_changes_no_later_answer(
    tiny, architecture, in_process_of_its_own
):
    script = """
        import llama_cpp
        from localjudge.engine import worker

        signal.signal(signal.SIGINT, signal.default_int_handler)
        engine = load(path, threads=1)
        expected, decode, statuses = engine.read(prompt), llama_cpp.llama_decode, []

        def interrupted(*arguments):
            llama_cpp.llama_decode = decode
            os.kill(os.getpid(), signal.SIGINT)
            while not worker.STOP.value:
                time.sleep(0.01)
            statuses.append(decode(*arguments))
            return statuses[0]

        llama_cpp.llama_decode = interrupted
        try:
            engine.read(prompt)
        except KeyboardInterrupt:
            print(engine.read(prompt) == expected, statuses)
    """
    aborted = 2
    assert in_process_of_its_own(script, tiny(architecture)) == f"True [{aborted}]"


def test_the_interpreter_exits_cleanly_while_daemon_threads_judge(tiny, in_process_of_its_own):
    script = """
        import atexit

        atexit.register(lambda: print(engine.read(prompt) == expected))
        engine = load(path, threads=2)
        # On a busy machine the exit may outlast the usual grace.
        sys.modules["localjudge.engine.worker"]._EXIT_GRACE_SECONDS = 600
        expected, started = engine.read(prompt), threading.Event()

        def keep_busy():
            while True:
                engine.read(Prompt("no refund " * 300, "", YES_NO))
                started.set()

        for _ in range(3):
            threading.Thread(target=keep_busy, daemon=True).start()
        started.wait()
    """
    assert in_process_of_its_own(script, tiny("t5")) == "True"

"""The only code that talks to the Hugging Face hub: choose files, and download them."""

import os
import re
import time
from collections.abc import Callable
from pathlib import Path, PurePosixPath

import tenacity
from huggingface_hub import (
    HfApi,
    constants,
    get_hf_file_metadata,
    get_session,
    hf_hub_url,
    try_to_load_from_cache,
)
from huggingface_hub.errors import HfHubHTTPError, HTTPError  # type: ignore[attr-defined]
from huggingface_hub.utils import (  # type: ignore[attr-defined]
    build_hf_headers,
    hf_raise_for_status,
)

from localjudge.store import hashes
from localjudge.store.progress import progress, say
from localjudge.store.records import SPLIT_GGUF, HubFile, HubSource, checkpoint_files
from localjudge.values.errors import ModelError

RETRY_WAITS = (0.5, 2.0, 5.0)
"""Seconds before each new attempt. An attempt that gains bytes starts the count again."""
LONGEST_WAIT = 600
"""The most seconds that the hub may ask for. It counts requests in windows of five minutes."""


def look_up(repo: str, revision: str | None, file: str | None) -> HubSource:
    """Pin a repository's files at the commit that ``revision`` names now."""

    def attempt() -> HubSource:
        info = HfApi(endpoint=_endpoint()).model_info(
            repo, revision=revision, timeout=constants.HF_HUB_DOWNLOAD_TIMEOUT
        )
        commit = info.sha or revision or "main"
        names = _choose(repo, [sibling.rfilename for sibling in info.siblings or []], file)
        files = {name: _describe(repo, commit, name) for name in names}
        return HubSource(repo=repo, revision=commit, files=files)

    try:
        return _retrying(HfHubHTTPError)(attempt)
    except (HTTPError, OSError, ValueError) as error:
        raise _unreachable(repo, error) from error


def already_cached(source: HubSource) -> dict[str, Path]:
    """The files that Hugging Face's own cache holds intact. They are read, never changed."""
    found = {}
    for name, file in source.files.items():
        cached = try_to_load_from_cache(
            source.repo, name, revision=source.revision, cache_dir=os.environ.get("HF_HUB_CACHE")
        )
        if isinstance(cached, str) and _intact(Path(cached), file):
            found[name] = Path(cached)
    return found


def download(source: HubSource, name: str, folder: Path) -> Path:
    """Download one file, continuing from whatever an earlier attempt left, and check it."""
    file = source.files[name]
    target = folder / PurePosixPath(name).name
    folder.mkdir(parents=True, exist_ok=True)
    if target.exists():
        # Without a hash, nothing shows that the bytes on disk belong to this revision.
        if file.sha256 is not None and target.stat().st_size <= file.size:
            if target.stat().st_size < file.size:
                say(f"Resuming the download of {name}.")
                _complete(source, name, target)
            if _intact(target, file):
                return target
            say(f"The earlier download of {name} was damaged. Starting it again.")
        target.unlink()
    _complete(source, name, target)
    if not _intact(target, file):
        target.unlink()
        raise ModelError(
            f"{name} from {source.repo} does not have the expected size and SHA-256 hash, so it "
            "was discarded. Try again; if it recurs, check the proxy or mirror (HF_ENDPOINT)."
        )
    return target


def _complete(source: HubSource, name: str, target: Path) -> None:
    size = source.files[name].size
    url = hf_hub_url(source.repo, name, revision=source.revision, endpoint=_endpoint())
    target.touch()
    with progress(f"Downloading {name}", size) as report:
        try:
            for attempt in _retrying(HTTPError, lambda: target.stat().st_size):
                with attempt:
                    if target.stat().st_size < size:
                        _append(url, target, size, report)
        except HTTPError as error:
            raise _unreachable(source.repo, error) from error


def _retrying(kind: type[Exception], received: Callable[[], int] = int) -> tenacity.Retrying:
    furthest, waits = received(), list(RETRY_WAITS)

    def may_pass(error: BaseException) -> bool:
        nonlocal furthest, waits
        if received() > furthest:
            furthest, waits = received(), list(RETRY_WAITS)
        if not isinstance(error, kind) or not waits or _asked_wait(error) > LONGEST_WAIT:
            return False
        return (status := _status(error) or 500) >= 500 or status in {408, 429}

    def pause(call: tenacity.RetryCallState) -> float:
        if asked := _asked_wait(call.outcome and call.outcome.exception()):
            say(f"The hub asks to wait {asked} seconds. Waiting.")
        return max(waits.pop(0), asked)

    return tenacity.Retrying(
        retry=tenacity.retry_if_exception(may_pass), wait=pause, sleep=time.sleep
    )


def _asked_wait(error: object) -> int:
    """The seconds in Retry-After, or in the hub's own ``RateLimit: "api";r=0;t=55``."""
    if not isinstance(error, HfHubHTTPError):
        return 0
    headers = error.response.headers
    found = re.fullmatch(r"([0-9]{1,9})", headers.get("Retry-After", "")) or re.search(
        r"\br=0;\s*t=([0-9]{1,9})", headers.get("RateLimit", "")
    )
    return int(found[1]) if found else 0


def _append(url: str, target: Path, size: int, report: Callable[[int], None]) -> None:
    # hf_hub_download drops a partial file when it is interrupted, and these files are gigabytes.
    headers = build_hf_headers(library_name="localjudge") | {"Accept-Encoding": "identity"}
    if start := target.stat().st_size:
        headers["Range"] = f"bytes={start}-"
    with get_session().stream(
        "GET",
        url,
        headers=headers,
        follow_redirects=True,
        timeout=constants.HF_HUB_DOWNLOAD_TIMEOUT,
    ) as response:
        hf_raise_for_status(response)
        with target.open("ab" if response.status_code == 206 else "wb") as file:
            for chunk in response.iter_bytes():
                file.write(chunk)
                file.flush()
                if file.tell() > size:
                    return
                report(file.tell())


def _choose(repo: str, names: list[str], file: str | None) -> list[str]:
    ready = [name for name in names if name.lower().endswith(".gguf")]
    choices = "".join(f"\n  hf:{repo}/{name}" for name in ready)
    if file is None:
        if any("/" not in name and name.endswith(".safetensors") for name in names):
            return checkpoint_files(names, f"hf:{repo}")
        if not ready:
            raise ModelError(
                f"hf:{repo} has neither safetensors nor a GGUF file. Name a repository that has."
            )
        if len(ready) > 1:
            raise ModelError(f"hf:{repo} has several GGUF files. Name one:{choices}")
        file = ready[0]
    if file not in ready:
        remedy = f"Name one of these:{choices}" if ready else f"Try hf:{repo} to convert it."
        raise ModelError(f"hf:{repo} has no file {file}. {remedy}")
    if SPLIT_GGUF.search(file):
        raise ModelError(
            f"{file} is one part of a split model. Download every part with `hf download {repo}` "
            "and give the path of the first."
        )
    return [file]


def _describe(repo: str, commit: str, name: str) -> HubFile:
    url = hf_hub_url(repo, name, revision=commit, endpoint=_endpoint())
    metadata = get_hf_file_metadata(url, endpoint=_endpoint())
    if metadata.size is None:
        raise ValueError(f"the hub gave no size for {name}")
    is_sha256 = re.fullmatch(r"[0-9a-f]{64}", metadata.etag or "")
    return HubFile(size=metadata.size, sha256=metadata.etag if is_sha256 else None)


def _intact(path: Path, file: HubFile) -> bool:
    if path.stat().st_size != file.size:
        return False
    return file.sha256 is None or hashes.sha256(path) == file.sha256


def _endpoint() -> str | None:
    return os.environ.get("HF_ENDPOINT", "").rstrip("/") or None


def _status(error: Exception) -> int | None:
    return error.response.status_code if isinstance(error, HfHubHTTPError) else None


def _unreachable(repo: str, error: Exception) -> ModelError:
    if (status := _status(error)) in {401, 403, 404}:
        return ModelError(
            f"The hub answered {status} for {repo}. Check the name and revision; for a private or "
            "gated repository, accept its terms and set HF_TOKEN."
        )
    if asked := _asked_wait(error):
        return ModelError(
            f"The hub answered {status} for {repo}, and asks to wait {asked:,} seconds. Try again "
            "then, and the download will resume. With HF_TOKEN set, its limits are higher."
        )
    reason = str(error).strip().partition("\n")[0] or type(error).__name__
    return ModelError(
        f"Cannot download {repo}: {reason}. Try again, and the download will resume; or bring the "
        "model from another machine with `localjudge models export` and `localjudge models import`."
    )
